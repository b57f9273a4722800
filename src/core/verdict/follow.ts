import { formatDuration } from "../../util/duration.ts";
import { abridged, counted } from "../../util/text.ts";
import type { Change } from "../model/change.ts";
import { type RolloutState, suspected, unchanged, type Verdict } from "../model/outcome.ts";
import type { Pod } from "../model/workload.ts";
import type { Dependency } from "../selection/dependencies.ts";
import type { OldPods, Rollout } from "../stamp/schema.ts";
import { type Case, podsOfNewest } from "./case.ts";
import type { InFlight } from "./decision.ts";
import { oldAmong } from "./old-pods.ts";
import { isPending, rollsByItself, wayCalled } from "./ways.ts";

type Known = Pick<Case, "subject" | "stamp" | "pods" | "newest" | "policy" | "now">;

/** What has become of the old pods and the rollout that a stamp speaks of. Each is absent once it is over. */
export interface Aftermath {
  old?: OldPods;
  rollout?: Rollout;
  state?: RolloutState;
  /** Both are absent where pods cannot be read. */
  pods?: Pod[];
  oldPods?: Pod[];
}

export const failures = {
  deadline: "the rollout passed its progress deadline",
  "crash-loop": "its new pods crash-loop",
} as const;

export const nothingChanged: Verdict = { outcome: "current", cause: unchanged, reason: "nothing changed", changed: [] };

export function follow(known: Known): Aftermath {
  const { stamp, pods, subject } = known;
  const oldPods = pods && oldAmong(pods, stamp?.old);
  const oldRemain = oldPods ? oldPods.length > 0 : subject.workload.progress.state !== "done";
  const old = oldRemain ? stamp?.old : undefined;
  if (!stamp?.rollout) return { old, oldPods };

  if (isPending(stamp.rollout)) {
    return { old: stamp.old, pods, oldPods, rollout: stamp.rollout, state: pendingState(stamp.rollout, known) };
  }

  // What goes wrong after a later deploy is that deploy's doing.
  const overtaken = stamp.template !== subject.workload.template.fingerprint && !stamp.rollout.failed;
  if (!old && overtaken) return { oldPods };

  const failedNow = failureOf(stamp.rollout, known, oldPods ?? []);
  if (!old && !failedNow && isServing(stamp.rollout, known)) return { oldPods };

  // A failure is remembered, so that a rollback of this workload does not let the same config go on to the others.
  const rollout = { ...stamp.rollout, failed: stamp.rollout.failed ?? failedNow };
  return { old, pods, oldPods, rollout, state: stateOf(rollout, known, oldPods) };
}

/** The unfinished rollout, for pacing. A source that has changed again no longer counts as its cause. */
export function inFlight(aftermath: Aftermath, dependencies: Dependency[], changes: Change[]): InFlight | undefined {
  const { rollout, state, pods, oldPods } = aftermath;
  if (!rollout || !state) return undefined;
  const sources = rollout.sources
    .filter((id) => !changes.some((change) => change.id === id))
    .map((id) => ({ id, source: dependencies.find((each) => each.id === id)?.source }));
  return { ...rollout, state, sources, pods, oldPods };
}

/** Rules 6 and 7 of the verdict. */
export function verdictAfter(aftermath: Aftermath, known: Known): Verdict {
  const { old, oldPods, rollout, state } = aftermath;
  if (rollout && isPending(rollout)) return stillToBegin(rollout, known);
  const stuck = old && whyStuck(aftermath, known);
  if (old && stuck) {
    if (old.suspected) return suspectedStale(old, oldPods);
    const reason = `${podCount(oldPods)} still on the old ${abridged(old.sources)}: ${stuck.why}`;
    return { outcome: "stale", cause: stuck.cause, reason, changed: old.sources, since: old.since };
  }

  const current = (cause: string, reason: string): Verdict => ({ outcome: "current", cause, reason, changed: [] });
  if (rollout?.failed) return current("rollout-failed", `it has the new config, but ${failures[rollout.failed]}`);
  if (state === "held") return current("held", `it has the new config, but ${known.subject.workload.progress.held}`);
  if (state === "timed-out") return current("rollout-timed-out", `it has the new config, but ${tooSlow(known)}`);
  return old || rollout ? current("rolling", "its pods are being replaced") : nothingChanged;
}

export function suspectedStale({ sources, since }: Pick<OldPods, "sources" | "since">, pods?: Pod[]): Verdict {
  const reason = `suspected: ${podCount(pods)} started before the last write to ${abridged(sources)}`;
  return { outcome: "stale", cause: suspected, reason, changed: sources, since };
}

export function takenUp({ sources }: Rollout): Verdict {
  const reason = `${abridged(sources)} changed, and an earlier pass left the restart unfinished`;
  return { outcome: "restarted", cause: "changed", reason, changed: sources };
}

function stillToBegin(rollout: Rollout, { subject }: Known): Verdict {
  const { closed } = subject.workload.progress;
  if (!closed) return takenUp(rollout);
  const reason = `${abridged(rollout.sources)} changed; ${closed}`;
  return { outcome: "deferred", cause: "suspended", reason, changed: rollout.sources };
}

function pendingState({ at, via }: Rollout, { subject, now, policy }: Known): RolloutState {
  if (!rollsByItself(via, subject.workload)) return "held";
  return now - at > policy.rolloutTimeout ? "timed-out" : "rolling";
}

function podCount(pods: Pod[] | undefined): string {
  return pods ? counted(pods.length, "pod") : "pods";
}

function failureOf(rollout: Rollout, { subject, pods = [] }: Known, oldPods: Pod[]): Rollout["failed"] {
  if (rollout.healthy && pods.some((pod) => pod.crashLooping && !oldPods.includes(pod))) return "crash-loop";
  return subject.workload.progress.state === "failed" ? "deadline" : undefined;
}

function isServing({ via }: Rollout, { subject, pods = [] }: Known): boolean {
  const { state, held, wanted, available } = subject.workload.progress;
  // The workload's status may not show an eviction yet.
  if (wayCalled(via).replacedBy === "restamp") return pods.length >= wanted && pods.every(({ ready }) => ready);
  return state === "done" || (held !== undefined && available >= wanted);
}

function stateOf({ at, via, failed }: Rollout, known: Known, oldPods: Pod[] = []): RolloutState {
  const byController = wayCalled(via).replacedBy === "controller";
  if (byController && known.subject.workload.progress.held) return "held";
  if (failed) return "failed";
  if (byController && isReverted(oldPods, known)) return "held";
  return known.now - at > known.policy.rolloutTimeout ? "timed-out" : "rolling";
}

/** Why nothing is replacing the old pods, if that is so. */
function whyStuck(
  { rollout, state, oldPods = [] }: Aftermath,
  known: Known,
): { cause: string; why: string } | undefined {
  const { progress } = known.subject.workload;
  if (!rollout || wayCalled(rollout.via).replacedBy === "controller") {
    if (progress.held) return { cause: "held", why: progress.held };
    if (isReverted(oldPods, known)) return { cause: "reverted", why: "its pod template was put back" };
  }
  const failed = rollout?.failed ?? (progress.state === "failed" ? "deadline" : undefined);
  if (failed) return { cause: "rollout-failed", why: failures[failed] };

  const deployedAt = Math.max(known.stamp!.at, known.newest?.createdAt ?? 0);
  const late = rollout ? state === "timed-out" : known.now - deployedAt > known.policy.rolloutTimeout;
  return late ? { cause: "rollout-timed-out", why: tooSlow(known) } : undefined;
}

/** An old pod has the present template, so its controller sees nothing to replace. */
function isReverted(oldPods: Pod[], known: Known): boolean {
  if (wayCalled(known.stamp?.rollout?.via ?? "").keepsTemplate) return false;
  const settled = known.subject.workload.progress.state === "done";
  return oldPods.length > 0 && (settled || podsOfNewest(known).some((pod) => oldPods.includes(pod)));
}

function tooSlow({ policy }: Known): string {
  return `the rollout has not finished in ${formatDuration(policy.rolloutTimeout)}`;
}
