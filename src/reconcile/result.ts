import { type Outcome, unchanged } from "../core/model/outcome.ts";
import { parseStamp } from "../core/stamp/schema.ts";
import { type Decision, outcomeOf, stampToWrite, uidOf } from "../core/verdict/decision.ts";
import { lowest, unique } from "../util/lists.ts";
import type { Coverage } from "./coverage.ts";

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
  requeueAt?: number;
  /** The namespaces with a rollout in flight or a restart owed. A narrower pass must cover them to count the budget. */
  busy: string[];
}

/** What a pass has to say of the decisions that it `planned`, now that they are `done`. */
export function summed(
  { planned, done }: { planned: Decision[]; done: Decision[] },
  isOurs: (decision: Decision) => boolean,
  now: number,
): Pick<PassResult, "outcomes" | "requeueAt" | "busy"> {
  const stamped = new Set(planned.filter(stampToWrite).map(uidOf));
  const withStamp = (decision: Decision): PassOutcome => {
    if (decision.verdict.cause === unchanged) return outcomeOf(decision);
    const { stampText, uid } = decision.subject.workload;
    return { ...outcomeOf(decision), count: parseStamp(stampText, now).stamp?.count ?? 0, stamped: stamped.has(uid) };
  };
  const ours = done.filter(isOurs);
  const times = ours.flatMap(({ requeueAt }) => requeueAt ?? []);
  const busy = done.filter(({ rollout, verdict }) => rollout ?? verdict.outcome === "deferred");
  return {
    outcomes: ours.map(withStamp),
    requeueAt: times.length > 0 ? lowest(times, 0) : undefined,
    busy: unique(busy.map(({ subject }) => subject.workload.namespace)),
  };
}
