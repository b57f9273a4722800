import { lowest, unique } from "../model/lists.ts";
import type { Outcome } from "../model/outcome.ts";
import type { Circumstances } from "../model/policy.ts";
import { counted } from "../model/words.ts";
import { pace } from "../pacing/pace.ts";
import { type Decision, outcomeOf, putOff } from "../plan/decision.ts";
import { reachOf } from "../snapshot/reach.ts";
import { readSources } from "../snapshot/sources.ts";
import { readWorkloads } from "../snapshot/workloads.ts";
import { carryOut } from "./carry-out.ts";
import type { Context } from "./context.ts";
import { judgeAll } from "./judge-all.ts";
import { withTurn } from "./turn.ts";

export interface PassResult {
  outcomes: Outcome[];
  /** Reads that failed before their workloads were known. */
  errors: string[];
  /** When a restart that was put off may be due, by the API server's clock. */
  lookAgainAt?: number;
  /** The namespaces with a rollout in flight or a restart owed. A narrower pass must cover them to count the budget. */
  busy: string[];
}

/** One pass, over the whole scope or `only` some of its namespaces. */
export function pass(context: Context, only?: readonly string[]): Promise<PassResult> {
  return withTurn(context, async (turn) => {
    const [reach, inFocus] = await Promise.all([reachOf(context, only), context.focus?.()]);
    const circumstances = (): Circumstances => ({
      ...turn,
      policy: context.policy,
      now: Math.floor(context.api.now()),
    });

    // Workloads before their sources, so that a slow pass cannot stamp older config over newer.
    context.progress("reading workloads");
    const { subjects, errors } = await readWorkloads(context, reach);
    context.progress(`reading the config of ${counted(subjects.length, "workload")}`);
    const sources = await readSources(context, reach, subjects);
    if (subjects.length === 0) return { outcomes: [], errors, busy: [] };
    const judged = await judgeAll(context, reach, subjects, sources, circumstances);

    const others = new Set(
      subjects.filter((each) => inFocus?.(each, sources.get(each.workload.namespace)!) === false).map(uidOf),
    );
    const isOurs = ({ subject }: Decision): boolean => !others.has(uidOf(subject));
    const plan = judged.map((decision) => (isOurs(decision) ? decision : standBy(decision)));

    const decisions = context.dryRun
      ? pace(plan, circumstances())
      : await carryOut(plan, { context, reach, circumstances, isOurs, stopped: turn.stopped });
    return resultOf(decisions, isOurs, errors);
  });
}

function uidOf({ workload }: Decision["subject"]): string {
  return workload.uid;
}

/** So that a restart which this pass will not make takes no place in the budget. */
function standBy(decision: Decision): Decision {
  return putOff(decision, { cause: "out-of-focus", why: "left to another pass" });
}

function resultOf(decisions: Decision[], isOurs: (decision: Decision) => boolean, errors: string[]): PassResult {
  const ours = decisions.filter(isOurs);
  const times = ours.flatMap(({ lookAgainAt }) => lookAgainAt ?? []);
  const busy = decisions.filter(({ rollout, verdict }) => rollout ?? verdict.outcome === "deferred");
  return {
    outcomes: ours.map(outcomeOf),
    errors,
    lookAgainAt: times.length > 0 ? lowest(times, 0) : undefined,
    busy: unique(busy.map(({ subject }) => subject.workload.namespace)),
  };
}
