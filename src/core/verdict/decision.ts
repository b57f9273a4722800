import { extend } from "../../util/extend.ts";
import type { Cause, Delay, Note, VerdictData } from "../model/causes.ts";
import { type Change, type Exposure, exposureOf, namesOf } from "../model/change.ts";
import { isUnsettled, type OutcomeName, type RolloutPhase } from "../model/outcome.ts";
import { rollsByItself, type StrategyTraits } from "../model/strategy.ts";
import type { Pod, Token } from "../model/workload.ts";
import type { ManagedWorkload } from "../selection/managed-workload.ts";
import { encodeStamp } from "../stamp/codec.ts";
import type { ChangeRecord, LastRestart } from "../stamp/schema.ts";
import { rolloutOf, type RolloutOrigin, staleAmong, type Stamp, type StartedRollout } from "../stamp/state.ts";
import { afterEvents, type StampEvent } from "./transition.ts";

/** What a pass means to do about one workload. A dry run prints these. */
export interface Decision {
  workload: ManagedWorkload;
  verdict: VerdictData;
  /** The stamp as the pass found it. It is left out for an unchanged workload, of which a pass holds thousands. */
  stamp?: Stamp;
  /** What the stamp should take up. Absent when the pass must not write to the workload. */
  events?: StampEvent[];
  restart?: Restart;
  /** An earlier restart that has not finished. */
  rollout?: ActiveRollout;
  /** The pod that its next step evicts or reloads. That goes through pacing as the restart did. */
  eviction?: Eviction;
  /** What this pass saw the workload run healthily with, for as long as it had to. */
  proved?: Exposure[];
  /** When it was last restarted, oldest first. */
  restarts?: number[];
  /** When the verdict may change without any write to a source. */
  requeueAt?: number;
  /** The next stamp, if it differs from the stored one. `nextState` sets it. A plain adoption keeps only the text. */
  write?: { stamp?: Stamp; text: string };
  /** This pass has written the stamp. */
  written?: boolean;
  /** An admission webhook would change its pod template, so even a write of the stamp alone starts a rollout. */
  rollsOnWrite?: boolean;
  /** When such a write was made. */
  rolledAt?: number;
  /** Its last restart, as this pass has written it to the stamp. */
  last?: LastRestart;
}

export interface Restart extends RolloutOrigin {
  /** The strategy that would apply without `--git-repo` or `--webhook-url`. */
  direct: StrategyTraits;
  token: Token;
  changes: Change[];
  /** When a pass first saw the need for it. */
  pendingSince: number;
  /** The events to record instead if the restart is deferred. They keep it pending, so the change is never lost. */
  ifDeferred: StampEvent[];
  pods?: Pod[];
  records: ChangeRecord[];
  /** Its commit or notification has gone out, and the write that was to record it conflicted. */
  isSent?: boolean;
}

export interface ActiveRollout {
  state: StartedRollout;
  phase: RolloutPhase;
  /** For a reload, the version that each pod gets noted on it. */
  token?: Token;
  /** What it was restarted for. A source whose keys have changed again since is left out. */
  sources: Exposure[];
  /** The workload could not be judged in this pass, so this is only what its stamp says. */
  unobserved?: boolean;
  /** Its new pods cannot start, for a reason that no config has a part in. */
  unplaced?: boolean;
  /** A rollback has taken its token off the pod template. */
  undone?: boolean;
  /** Both are absent where pods cannot be read. */
  pods?: Pod[];
  stalePods?: Pod[];
}

export interface Eviction {
  pod: Pod;
  /** The pod keeps its own controller from going on, so it has to go even though the strategy does not evict. */
  unblocks: boolean;
}

export const nothingChanged: VerdictData = { outcome: "current", cause: { type: "unchanged" }, changed: [] };

export const reloading: VerdictData = { outcome: "current", cause: { type: "reloading" }, changed: [] };

/** Leaves a restart or an eviction for a later pass. A decision with neither stays as it is. */
export function defer(decision: Decision, cause: Delay, requeueAt?: number): Decision {
  const { restart, verdict, eviction, rollout } = decision;
  const outcome = cause.type === "halted" || cause.type === "blank" ? "blocked" : "deferred";
  if (eviction && rollout) {
    const waiting: VerdictData = { outcome, cause, changed: namesOf(rollout.state.sources), since: rollout.state.at };
    return { ...decision, verdict: waiting, eviction: undefined, rollout: { ...rollout, phase: "held" }, requeueAt };
  }
  if (decision.rollsOnWrite && !restart) {
    const waiting: VerdictData = { outcome, cause, changed: [] };
    return { ...decision, verdict: waiting, events: undefined, rollsOnWrite: undefined, requeueAt };
  }
  if (!restart) return decision;
  return {
    ...decision,
    verdict: { ...verdict, outcome, cause },
    events: decision.rollsOnWrite ? undefined : restart.ifDeferred,
    rollsOnWrite: undefined,
    restart: undefined,
    requeueAt,
  };
}

/** Gives up on the workload for this pass. Nothing is written. */
export function abandon(decision: Decision, outcome: OutcomeName, cause: Cause): Decision {
  const verdict = { ...decision.verdict, outcome, cause, notes: undefined, afterwards: undefined };
  return { ...decision, verdict, events: undefined, restart: undefined, eviction: undefined, write: undefined };
}

/** For a first stamp whose write, as a dry run has shown, would change the pod template. */
export function rollingOnWrite(decision: Decision): Decision {
  if (decision.restart) return { ...decision, rollsOnWrite: true };
  const verdict: VerdictData = { outcome: "adopted", cause: { type: "admission-rolls" }, changed: [] };
  // The rollout replaces any pods that were suspected.
  const recorded = decision.events!.filter(({ type }) => type === "sources-recorded");
  return { ...decision, verdict, events: [...recorded, { type: "admission-rolled" }], rollsOnWrite: true };
}

export function withNote(decision: Decision, note: Note): Decision {
  const { verdict } = decision;
  return { ...decision, verdict: { ...verdict, notes: [...(verdict.notes ?? []), note] } };
}

/** Works out the stamp that follows from a paced decision, and encodes it. */
export function nextState(decision: Decision): Decision {
  const stamp = nextStamp(decision);
  if (!stamp) return decision;
  const text = encodeStamp(stamp);
  return extend(decision, { write: text === decision.workload.stampText ? undefined : { stamp, text } });
}

/**
 * Reduces a plain adoption to the text of its stamp, which takes a quarter of the memory. No gate defers one, and the
 * first pass over a cluster holds one for every workload.
 */
export function compacted(decision: Decision): Decision {
  const { workload, verdict, stamp, events, restart, rollout, rollsOnWrite, requeueAt } = decision;
  if (verdict.outcome !== "adopted" || !events || (stamp ?? restart ?? rollout ?? rollsOnWrite)) return decision;
  return { workload, verdict, requeueAt, write: { text: encodeStamp(nextStamp(decision)!) } };
}

function nextStamp({ stamp, events, restart }: Decision): Stamp | undefined {
  return events && afterEvents(stamp, restart ? restartEvents(events, restart) : events);
}

/** A commit changes no pod yet, so the stamp goes on describing the old config until the token arrives. */
function restartEvents(events: StampEvent[], restart: Restart): StampEvent[] {
  const { at, strategy, sources, wasHealthy, keys, soak, byPods, supersedes, good, fixes, token, ifDeferred } = restart;
  const origin = { at, strategy, sources, wasHealthy, keys, soak, byPods, supersedes, good, fixes };
  const started: StampEvent = { type: "restart-started", origin, records: restart.records };
  return strategy.outcome === "committed"
    ? [...ifDeferred, { type: "commit-pushed", commit: { ...token, at } }, started]
    : [...events, { type: "token-counted", count: token.count }, started];
}

/** A decision once its patch is in: nothing is left to write, and a restart has become a rollout. */
export function asWritten(decision: Decision): Decision {
  const { workload, restart, write, requeueAt } = decision;
  if (!write?.stamp) return { workload, verdict: decision.verdict, requeueAt, written: true };
  const done = extend(decision, {
    events: undefined,
    restart: undefined,
    write: undefined,
    written: true,
    last: write.stamp.last,
    rollsOnWrite: undefined,
    rolledAt: write.stamp.rolled ? write.stamp.recordedAt : undefined,
  });
  const state = rolloutOf(write.stamp);
  if (!restart || !state) return done;

  const rollout: ActiveRollout = {
    state,
    phase: rollsByItself(restart.strategy, workload) ? "rolling" : "held",
    sources: [...restart.changes.map(exposureOf), ...(state.supersedes ? (decision.rollout?.sources ?? []) : [])],
    token: restart.token,
    pods: restart.pods,
    stalePods: restart.pods && staleAmong(restart.pods, write.stamp.stalePods),
  };
  // No pod has reloaded yet, and `reloaded` is reported only once all have.
  const verdict = restart.strategy.inPlace ? reloading : decision.verdict;
  return { ...done, verdict, rollout, restarts: write.stamp.restarts };
}

/** Whether carrying out this decision takes a write. */
export function isDue({ restart, write, eviction, rollout, verdict }: Decision): boolean {
  return Boolean(restart ?? write ?? eviction) || (rollout?.state.type === "requested" && !isUnsettled(verdict));
}
