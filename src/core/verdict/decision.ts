import { type Change, describeChanges } from "../model/change.ts";
import type { Outcome, OutcomeName, RolloutState, Verdict } from "../model/outcome.ts";
import type { Source, SourceId } from "../model/source.ts";
import type { Pod, Token } from "../model/workload.ts";
import type { ManagedWorkload } from "../selection/managed-workload.ts";
import { formatStamp, type Rollout, type Stamp } from "../stamp/schema.ts";

/** What a pass means to do about one workload. A plan is a list of these, and a dry run prints it. */
export interface Decision {
  subject: ManagedWorkload;
  verdict: Verdict;
  /** The stamp that the workload should have. */
  stamp?: Stamp;
  restart?: Restart;
  /** An earlier restart that has not finished. */
  rollout?: InFlight;
  /** When it was last restarted, oldest first. */
  restarts?: number[];
  /** When the verdict may change without any write to a source. */
  requeueAt?: number;
}

export interface Restart {
  /** A row of the table of ways. */
  via: string;
  token: Token;
  changes: Change[];
  /** The stamp to write instead if the restart is put off. It owes the restart, so the change is never lost. */
  postponed: Stamp;
  pods?: Pod[];
}

export interface InFlight extends Omit<Rollout, "sources"> {
  state: RolloutState;
  /** What it was restarted for, as far as that still stands. */
  sources: { id: SourceId; source?: Source }[];
  pods?: Pod[];
  oldPods?: Pod[];
}

export interface Delay {
  /** `deferred` when absent. */
  outcome?: "blocked";
  cause: string;
  why: string;
  until?: number;
}

/** Leaves a restart for a later pass. */
export function defer(decision: Decision, { outcome, cause, why, until }: Delay): Decision {
  const { restart, verdict } = decision;
  if (!restart) return decision;
  const reason = `${describeChanges(restart.changes)}; ${why}`;
  return {
    ...decision,
    verdict: { ...verdict, outcome: outcome ?? "deferred", cause, reason },
    stamp: restart.postponed,
    restart: undefined,
    requeueAt: until,
  };
}

/** Gives up on the workload for this pass. Nothing is written. */
export function abandon(decision: Decision, outcome: OutcomeName, cause: string, reason: string): Decision {
  return {
    ...decision,
    verdict: { ...decision.verdict, outcome, cause, reason },
    stamp: undefined,
    restart: undefined,
  };
}

/** The text to write, unless the workload has it already. */
export function stampToWrite({ stamp, subject }: Decision): string | undefined {
  const text = stamp && formatStamp(stamp);
  return text === subject.workload.stampText ? undefined : text;
}

export function outcomeOf({ subject: { workload }, verdict, rollout, requeueAt }: Decision): Outcome {
  const { uid, kind, namespace, name } = workload;
  return {
    kind: kind.name,
    namespace,
    name,
    uid,
    apiVersion: kind.resource.apiVersion,
    ...verdict,
    rollout: rollout?.state,
    requeueAt,
  };
}

export function uidOf({ subject }: Decision): string {
  return subject.workload.uid;
}
