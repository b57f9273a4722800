import { type CauseLabel, labelOf, reasonOf } from "../core/model/causes.ts";
import type { Outcome } from "../core/model/outcome.ts";
import type { Freeze } from "../core/pacing/freeze.ts";
import type { Halt } from "../core/pacing/halts.ts";
import { type Decision, nothingChanged } from "../core/verdict/decision.ts";
import { failingOf, withRolloutNotes } from "../core/verdict/rollout-verdict.ts";
import { lowest, unique } from "../util/lists.ts";
import type { Coverage } from "./coverage.ts";

export interface PassOutcome extends Outcome {
  cause: CauseLabel;
  /** The count in the stamp that the pass found. It is part of the key that de-duplicates Events. */
  count?: number;
  /** The pass had something to add to that stamp. */
  stamped?: boolean;
  /** Only write times say that its pods run old config. */
  byTimesAlone?: boolean;
}

export interface PassResult {
  only: Coverage;
  /** How long it took, once it had the Lease. */
  seconds: number;
  outcomes: PassOutcome[];
  /** Reads that failed before their workloads were known. */
  errors: string[];
  /** The halts in force in the namespaces that it covered, and where they are kept. */
  halts: Halt[];
  /** All that are in force. */
  freezes: Freeze[];
  stateNamespace: string;
  /** Under a dry run: a real pass would write something. */
  hasWork: boolean;
  /** It was made from a cache, without the Lease, and found nothing to write. */
  tentative?: boolean;
  /** When a restart that was deferred may be due, by the API server's clock. */
  requeueAt?: number;
  /** The namespaces with a rollout in flight or a restart pending. A narrower pass must cover them to count the budget. */
  busy: string[];
}

export function toPassResult(
  decisions: Decision[],
  isInFilter: (decision: Decision) => boolean,
): Pick<PassResult, "outcomes" | "requeueAt" | "busy"> {
  const reported = decisions.filter(isInFilter);
  const times = reported.flatMap(({ requeueAt }) => requeueAt ?? []);
  const busy = decisions.filter(({ rollout, verdict }) => rollout ?? verdict.outcome === "deferred");
  return {
    outcomes: reported.map(toOutcome),
    requeueAt: times.length > 0 ? lowest(times, 0) : undefined,
    busy: unique(busy.map(({ workload }) => workload.namespace)),
  };
}

const unchangedReason = reasonOf(nothingChanged);

export function toOutcome(decision: Decision): PassOutcome {
  const { workload, stamp, write, written, rollout, requeueAt } = decision;
  const verdict = rollout ? withRolloutNotes(decision) : decision.verdict;
  const { kind, namespace, name, uid } = workload;
  const { outcome, cause, changed, changes, since } = verdict;
  return {
    kind: kind.name,
    namespace,
    name,
    uid,
    apiVersion: kind.resource.apiVersion,
    outcome,
    cause: labelOf(cause),
    reason: verdict === nothingChanged ? unchangedReason : reasonOf(verdict),
    changed,
    since,
    rollout: rollout?.phase,
    requeueAt,
    failing: failingOf(decision),
    count: stamp?.count ?? 0,
    stamped: written ?? write !== undefined,
    byTimesAlone: cause.type === "suspected" || changes?.every(({ how }) => how === "unseen"),
  };
}

/** It waits for a rollout, and not for a person or for a time that may be days away. */
export function isQueued({ cause, requeueAt }: Outcome): boolean {
  return ["settling", "budget", "canary", "after", "deploy-starting"].includes(cause) && requeueAt !== undefined;
}

export function isRolling({ rollout }: Outcome): boolean {
  return rollout === "rolling";
}

export function isSoaking({ rollout }: Outcome): boolean {
  return rollout === "soaking";
}
