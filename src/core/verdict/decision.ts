import type { Cause, Delay, Note, VerdictData } from "../model/causes.ts";
import { type Change, type Exposure, namesOf } from "../model/change.ts";
import type { OutcomeName, RolloutPhase } from "../model/outcome.ts";
import type { Source, SourceId } from "../model/source.ts";
import type { StrategyTraits } from "../model/strategy.ts";
import type { Pod, Revision, Token } from "../model/workload.ts";
import type { ManagedWorkload } from "../selection/managed-workload.ts";
import type { ChangeRecord } from "../stamp/schema.ts";
import type { RolloutOrigin, Stamp, StartedRollout } from "../stamp/state.ts";
import type { StampEvent } from "./transition.ts";

/** What a pass saw of one workload, and what it means to do about it. A dry run prints these. */
export interface Decision {
  workload: ManagedWorkload;
  seen: Observation;
  verdict: VerdictData;
  action: Action;
  /** When the verdict may change without any write to a source. */
  requeueAt?: number;
}

/** The part of the evidence that pacing and the reports need. No gate changes it. */
export interface Observation {
  /** It is left out for an unchanged workload, of which a pass holds thousands. */
  stamp?: Stamp;
  /** When it was last restarted, oldest first. */
  restarts: number[];
  /** Absent where they were not read. */
  pods?: Pod[];
  /** An earlier restart that has not finished. */
  rollout?: ActiveRollout;
  /** What this pass saw the workload run healthily with, for as long as it had to. */
  proved?: Exposure[];
  /** The restart that it needs, whether or not pacing lets that go ahead. */
  needs?: Restart;
  /** Those of its sources that are halted somewhere. */
  halted?: Exposure[];
  /** What its pins are made from. Absent where they need no work. */
  pinning?: Pinning;
  /** An admission webhook started a rollout when its stamp was written, and that is still under way. */
  isRolledByAdmission?: boolean;
  /** Its sources match its stamp, and there is no more to say. */
  isUnchanged?: boolean;
  /** It could not be judged, so all of this is only what its stamp says. */
  isUnjudged?: boolean;
}

export interface Pinning {
  /** The sources that its pods can be pinned to, as its stamp will describe them. One that `waits` is not yet. */
  sources: { id: SourceId; source: Source; digest: string; version: string; waits: boolean }[];
  revisions?: Revision[];
  /** What `PinnedWorkload.settled` would be. */
  signature: string;
}

export type Action =
  | { type: "none" }
  | { type: "record"; events: StampEvent[] }
  /** A first stamp and nothing else. It is kept as text, since the first pass over a cluster holds one for every workload. */
  | { type: "adopt"; text: string }
  /** A first stamp that starts a rollout, because an admission webhook changes the pod template on every write. */
  | { type: "roll-by-admission"; events: StampEvent[] }
  | Restart
  | Step;

export interface Restart {
  type: "restart";
  /** What the stamp will say of it. */
  origin: RolloutOrigin;
  /** The strategy that would apply without `--git-repo` or `--webhook-url`. */
  direct: StrategyTraits;
  token: Token;
  /** The other composite hashes that stand for the same config. */
  aliases: string[];
  /** Where the old pods already run this config: the token of their revision, if it has one, to put back. */
  restores?: { token: Token | undefined; revision: Revision };
  changes: Change[];
  records: ChangeRecord[];
  /** When a pass first saw the need for it. */
  pendingSince: number;
  /** The workload lately ran this very config well. */
  isKnownGood: boolean;
  /** The composite hash of the config that the workload leaves, if it ran that well. */
  leavesGood?: string;
  events: StampEvent[];
  /** The events to record instead if the restart is deferred. They keep it pending, so the change is never lost. */
  ifDeferred: StampEvent[];
  /** Even recording those would start a rollout, through an admission webhook. */
  rollsOnWrite?: boolean;
  /** Its commit or notification has gone out, and the write that was to record it conflicted. */
  isSent?: boolean;
}

/** The next step of a restart that takes several. `events` are recorded before it is made. */
export type Step = { events?: StampEvent[] } & (
  | { type: "second-step" }
  /** The pod is evicted or reloaded. With `unblocks` it is evicted whatever the strategy, since its controller waits for it. */
  | { type: "evict"; pod: Pod; unblocks: boolean }
);

export interface ActiveRollout {
  state: StartedRollout;
  phase: RolloutPhase;
  /** For a reload, the version that each pod gets noted on it. */
  token?: Token;
  /** What it brought to the pods, and the sources still hold. */
  sources: Exposure[];
  /** What it brought, and has changed again since. */
  outdated: Exposure[];
  /** Since when a new pod has been unable to start, for a reason that no config has a part in. */
  unplacedSince?: number;
  /** A rollback has taken its token off the pod template. */
  undone?: boolean;
  /** Absent where pods cannot be read. */
  stalePods?: Pod[];
}

export const noAction: Action = { type: "none" };
export const nothingChanged: VerdictData = { outcome: "current", cause: { type: "unchanged" }, changed: [] };
export const reloading: VerdictData = { outcome: "current", cause: { type: "reloading" }, changed: [] };

export function restartOf({ action }: Decision): Restart | undefined {
  return action.type === "restart" ? action : undefined;
}

export function eventsOf({ action }: Decision): StampEvent[] | undefined {
  return "events" in action ? action.events : undefined;
}

export function recording(events: StampEvent[] | undefined): Action {
  return events ? { type: "record", events } : noAction;
}

/** Leaves whatever would replace pods for a later pass. Any other decision stays as it is. */
export function defer(decision: Decision, cause: Delay, requeueAt?: number): Decision {
  const { action, seen, verdict } = decision;
  const outcome = ["halted", "blank", "malformed"].includes(cause.type) ? "blocked" : "deferred";
  const waiting = (about: Omit<VerdictData, "outcome" | "cause">, events?: StampEvent[]): Decision => ({
    ...decision,
    verdict: { ...about, outcome, cause },
    action: recording(events),
    requeueAt,
  });
  switch (action.type) {
    case "restart":
      return waiting(verdict, action.rollsOnWrite ? undefined : action.ifDeferred);
    case "roll-by-admission":
      return waiting({ changed: [] });
    case "second-step":
      return waiting(verdict, action.events);
    case "evict": {
      const { sources, at } = seen.rollout!.state;
      return withPhase(waiting({ changed: namesOf(sources), since: at }, action.events), "held");
    }
    default:
      return decision;
  }
}

/** Gives up on the workload for this pass. Nothing is written. */
export function abandon(decision: Decision, outcome: OutcomeName, cause: Cause): Decision {
  const verdict = { ...decision.verdict, outcome, cause, notes: undefined, afterwards: undefined };
  return { ...decision, verdict, action: noAction };
}

/** For a first stamp whose write, as a dry run has shown, would change the pod template. */
export function rollingOnWrite(decision: Decision): Decision {
  const restart = restartOf(decision);
  if (restart) return { ...decision, action: { ...restart, rollsOnWrite: true } };
  const verdict: VerdictData = { outcome: "adopted", cause: { type: "admission-rolls" }, changed: [] };
  // The rollout replaces any pods that were suspected.
  const recorded = eventsOf(decision)!.filter(({ type }) => type === "sources-recorded");
  return {
    ...decision,
    verdict,
    action: { type: "roll-by-admission", events: [...recorded, { type: "admission-rolled" }] },
  };
}

export function withNote(decision: Decision, note: Note): Decision {
  const { verdict } = decision;
  return { ...decision, verdict: { ...verdict, notes: [...(verdict.notes ?? []), note] } };
}

export function withRollout(decision: Decision, rollout: ActiveRollout | undefined): Decision {
  return { ...decision, seen: { ...decision.seen, rollout } };
}

/** For a decision with a rollout, which what is done or withheld moves on or holds. */
export function withPhase(decision: Decision, phase: RolloutPhase): Decision {
  return withRollout(decision, { ...decision.seen.rollout!, phase });
}

/** Whether the hash stands for the config that this restart brings. */
export function bringsHash({ token, aliases }: Restart, hash: string): boolean {
  return token.hash === hash || aliases.includes(hash);
}

/** It takes the workload back from a halted version, or is a step of that. */
export function isRollback({ action, seen }: Decision): boolean {
  return (
    (action.type === "restart" ? action.origin : action.type === "evict" ? seen.rollout?.state : undefined)
      ?.isRollback === true
  );
}
