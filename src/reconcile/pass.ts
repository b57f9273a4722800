import { pace } from "../core/pacing/pace.ts";
import { type Decision, defer, uidOf } from "../core/verdict/decision.ts";
import { second } from "../util/duration.ts";
import { carryOut } from "./carry-out.ts";
import type { Context } from "./context.ts";
import type { Coverage } from "./coverage.ts";
import { type PassResult, summed } from "./result.ts";
import { type Survey, survey } from "./survey.ts";
import { withTurn } from "./turn.ts";

/** One pass, over the whole scope or some of its namespaces. A function chooses them once the pass has its turn. */
export function pass(context: Context, coverage?: Coverage | (() => Promise<Coverage>)): Promise<PassResult> {
  return withTurn(context, async (turn) => {
    const started = performance.now();
    const only = typeof coverage === "function" ? await coverage() : coverage;

    const found = await survey(context, turn, only);
    const { reach, circumstances, errors } = found;
    const isOurs = inFocus(found, context);
    const planned = found.judged.map((decision) => (isOurs(decision) ? decision : standBy(decision)));
    const done = context.dryRun
      ? pace(planned, circumstances())
      : await carryOut(planned, { context, reach, circumstances, isOurs, stopped: turn.stopped });

    const seconds = (performance.now() - started) / second;
    return { only, errors, seconds, ...summed({ planned, done }, isOurs, circumstances().now) };
  });
}

/** By UID, so that it holds for a workload that is read again. */
function inFocus({ judged, sources }: Survey, { focus }: Context): (decision: Decision) => boolean {
  const others = judged.filter(({ subject }) => focus?.(subject, sources.get(subject.workload.namespace)!) === false);
  const uids = new Set(others.map(uidOf));
  return (decision) => !uids.has(uidOf(decision));
}

/** So that a restart which this pass will not make takes no place in the budget. */
function standBy(decision: Decision): Decision {
  return defer(decision, { cause: "out-of-focus", why: "left to another pass" });
}
