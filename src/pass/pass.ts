import { parseStamp } from "../drift/stamp.ts";
import { second } from "../model/duration.ts";
import { lowest, unique } from "../model/lists.ts";
import { type Outcome, unchanged } from "../model/outcome.ts";
import type { Circumstances } from "../model/policy.ts";
import { counted } from "../model/words.ts";
import { pace } from "../pacing/pace.ts";
import { type Decision, outcomeOf, putOff, stampToWrite } from "../plan/decision.ts";
import { reachOf } from "../snapshot/reach.ts";
import { readSources } from "../snapshot/sources.ts";
import { readWorkloads } from "../snapshot/workloads.ts";
import { carryOut } from "./carry-out.ts";
import type { Context } from "./context.ts";
import type { Coverage } from "./coverage.ts";
import { judgeAll } from "./judge-all.ts";
import { withTurn } from "./turn.ts";

export interface PassOutcome extends Outcome {
  /** The count in the stamp that the pass found. It tells trouble that lasts from the same trouble come again. */
  count?: number;
  /** The pass had something to add to that stamp. */
  stamped?: boolean;
}

export interface PassResult {
  only: Coverage;
  /** How long it took, once it had its turn. */
  seconds: number;
  outcomes: PassOutcome[];
  /** Reads that failed before their workloads were known. */
  errors: string[];
  /** When a restart that was put off may be due, by the API server's clock. */
  lookAgainAt?: number;
  /** The namespaces with a rollout in flight or a restart owed. A narrower pass must cover them to count the budget. */
  busy: string[];
}

/** One pass, over the whole scope or some of its namespaces. A function chooses them once the pass has its turn. */
export function pass(context: Context, coverage?: Coverage | (() => Promise<Coverage>)): Promise<PassResult> {
  return withTurn(context, async (turn) => {
    const started = performance.now();
    const only = typeof coverage === "function" ? await coverage() : coverage;
    const reach = await reachOf(context, only);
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
    context.onSnapshot?.(subjects, sources, only);
    if (subjects.length === 0) return { only, seconds: secondsSince(started), outcomes: [], errors, busy: [] };
    const judged = await judgeAll(context, reach, subjects, sources, circumstances);

    const others = new Set(
      subjects.filter((each) => context.focus?.(each, sources.get(each.workload.namespace)!) === false).map(uidOf),
    );
    const isOurs = ({ subject }: Decision): boolean => !others.has(uidOf(subject));
    const plan = judged.map((decision) => (isOurs(decision) ? decision : standBy(decision)));

    const decisions = context.dryRun
      ? pace(plan, circumstances())
      : await carryOut(plan, { context, reach, circumstances, isOurs, stopped: turn.stopped });
    const stamped = new Set(plan.filter(stampToWrite).map(({ subject }) => uidOf(subject)));
    return { only, errors, ...summed(decisions, isOurs, stamped, context.api.now()), seconds: secondsSince(started) };
  });
}

function uidOf({ workload }: Decision["subject"]): string {
  return workload.uid;
}

/** So that a restart which this pass will not make takes no place in the budget. */
function standBy(decision: Decision): Decision {
  return putOff(decision, { cause: "out-of-focus", why: "left to another pass" });
}

function secondsSince(started: number): number {
  return (performance.now() - started) / second;
}

function summed(
  decisions: Decision[],
  isOurs: (decision: Decision) => boolean,
  stamped: Set<string>,
  now: number,
): Pick<PassResult, "outcomes" | "lookAgainAt" | "busy"> {
  const withStamp = (decision: Decision): PassOutcome => {
    if (decision.verdict.cause === unchanged) return outcomeOf(decision);
    const { stampText, uid } = decision.subject.workload;
    return { ...outcomeOf(decision), count: parseStamp(stampText, now).stamp?.count ?? 0, stamped: stamped.has(uid) };
  };
  const ours = decisions.filter(isOurs);
  const times = ours.flatMap(({ lookAgainAt }) => lookAgainAt ?? []);
  const busy = decisions.filter(({ rollout, verdict }) => rollout ?? verdict.outcome === "deferred");
  return {
    outcomes: ours.map(withStamp),
    lookAgainAt: times.length > 0 ? lowest(times, 0) : undefined,
    busy: unique(busy.map(({ subject }) => subject.workload.namespace)),
  };
}
