import { second } from "../../util/duration.ts";
import { type Cause, describeFailure, type Note, type Stall, type VerdictData } from "../model/causes.ts";
import { namesOf } from "../model/change.ts";
import { fieldManager } from "../model/names.ts";
import { own } from "../model/objects.ts";
import type { Failing } from "../model/outcome.ts";
import { whyHeld } from "../model/strategy.ts";
import type { Workload } from "../model/workload.ts";
import { type Failure, ownRolloutOf, rolloutOf, staleAmong, stalePodsOf, type StartedRollout } from "../stamp/state.ts";
import { whyUnproven } from "./checks.ts";
import { type Decision, nothingChanged, reloading, restartOf, withNote } from "./decision.ts";
import { whyUnplaced } from "./health.ts";
import { cachedStall } from "./kubelet-cache.ts";
import {
  areRetiring,
  isReverted,
  podsOtherThan,
  type RolloutInput,
  type RolloutStatus,
  skippedRestart,
} from "./rollout.ts";

/** A pod that has not started in this time is worth a word. */
const slowStart = 30 * second;

/** The verdict on a workload whose sources match its stamp. */
export function verdictOnRollout(status: RolloutStatus, input: RolloutInput): VerdictData {
  const [stale, rollout] = [stalePodsOf(status.stamp), ownRolloutOf(status.stamp)];
  const { held, closed } = input.workload.progress;
  if (rollout?.type === "requested") {
    const changed = namesOf(rollout.sources);
    return closed ? { outcome: "deferred", cause: { type: "suspended", why: closed }, changed } : resumed(rollout);
  }

  const stall = stale && stallOf(status, input);
  if (stale && stall && !(stale.type === "suspected" && stale.cache && rollout?.type === "failed")) {
    const cached = stall.type === "cached" ? stall : undefined;
    const cause = stale.type === "suspected" ? ({ type: "suspected", cached } as const) : stall;
    const { sources, since } = stale;
    return { outcome: "stale", cause, changed: namesOf(sources), since, stalePods: status.stalePods?.length };
  }

  const current = (cause: Cause): VerdictData => ({ outcome: "current", cause, changed: [] });
  if (rollout?.type === "failed") return current(failed(rollout));
  const before = rolloutOf(input.stamp);
  if (stale && rollout?.strategy.inPlace && rollout.type === "progressing") return reloading;
  // Where checks judge a reload, it is reported only once they have passed.
  const isDone = before?.checks ? status.proved : before?.type === "progressing" && !stale && stalePodsOf(input.stamp);
  if (before?.strategy.inPlace && isDone && before.type !== "watching" && before.type !== "failed") {
    const isChecked = before.checks?.some((check) => check.before !== "fail");
    const by = isChecked ? "checks" : before.strategy.name === "signal" ? "signal" : "answer";
    return { outcome: "reloaded", cause: { type: "reloaded", by }, changed: namesOf(before.sources) };
  }
  const why = whyUnproven(rolloutOf(status.stamp), input.workload);
  if (why && status.phase === "timed-out") return current({ type: "check-unknown", why });
  if (!rollout) return stale ? current({ type: "rolling" }) : nothingChanged;
  if (status.phase === "watching") return nothingChanged;
  if (status.phase === "soaking") return current({ type: "soaking", period: rollout.soak ?? 0 });
  if (status.phase === "held" && held) return current({ type: "held", why: held });
  if (status.phase === "timed-out") return current(late(status, input));
  // A quota or a missing disk keeps the rollout waiting for a person, so the row says so long before its time is up.
  const unready = podsOtherThan(status.pods, status.stalePods).filter(({ ready }) => !ready);
  const isUnplaced =
    unready.length > 0 && unready.every((pod) => pod.unplaced && input.now - pod.createdAt > slowStart);
  return input.workload.progress.refused || isUnplaced ? current(late(status, input)) : current({ type: "rolling" });
}

/** The verdict on a restart whose second step an earlier pass did not get to. */
export function resumed({ sources }: StartedRollout): VerdictData {
  return { outcome: "restarted", cause: { type: "resumed" }, changed: namesOf(sources) };
}

/** An outage that followed a restart by Restamp, or that a halted version caused, unless this pass is about to end it. */
export function failingOf({ seen: { rollout }, action, verdict }: Decision): Failing | undefined {
  if (action.type === "restart") return undefined;
  if (rollout?.state.type !== "failed" || !rollout.state.wasHealthy) return verdict.failing;
  const { state } = rollout;
  return {
    sources: namesOf(state.sources).map((id) => ({ id, keys: own(state.keys, id) })),
    how: describeFailure(state),
  };
}

/** The verdict with what a person must know about the last rollout, whatever else this pass has to say. */
export function withRolloutNotes(decision: Decision): VerdictData {
  const [{ rollout }, restart] = [decision.seen, restartOf(decision)];
  const failing = failingOf(decision);
  const isRestored = decision.verdict.cause.type === "pinned-back";
  const sources = restart || isRestored || !rollout?.undone ? [] : rollout.sources.map(({ id }) => id);
  const soaking = rollout?.phase === "soaking" && !restart ? rollout.state : undefined;
  const why = whyUnproven(soaking, decision.workload);
  const checks = soaking?.checks?.filter(({ before }) => before === "fail").map(({ name }) => name) ?? [];
  const notes: Note[] = [
    ...(why ? [{ type: "check-holds", why } as const] : []),
    ...(checks.length > 0 ? [{ type: "failed-before", checks } as const] : []),
    ...(failing ? [{ type: "failing", ...failing, isToldHow: isToldHow(decision.verdict) } as const] : []),
    ...(sources.length > 0 ? [{ type: "undo-keeps-source", sources } as const] : []),
  ];
  return notes.reduce(withNote, decision).verdict;
}

function isToldHow({ cause, afterwards }: VerdictData): boolean {
  return [cause.type, afterwards?.cause.type].some((type) => type === "rollout-failed" || type === "halted");
}

/** Why nothing is replacing the stale pods, if that is so. */
function stallOf(status: RolloutStatus, input: RolloutInput): Stall | undefined {
  const { stamp, phase, stalePods = [] } = status;
  const { progress } = input.workload;
  const rollout = ownRolloutOf(stamp);
  if (stalePodsOf(stamp)?.cache?.inherited)
    return cachedStall(input.workload, staleAmong(status.pods ?? [], stamp!.stalePods));
  if (areRetiring(stalePods, input) && rollout?.type !== "failed") return undefined;
  if (rollout?.type === "progressing" && rollout.undelivered) return { type: "not-reloaded", why: rollout.undelivered };
  if (!rollout && input.workload.reload && input.workload.settings.reloadFallback === "stale") {
    return { type: "not-reloaded", why: "the change could not be reloaded" };
  }
  if (!rollout || rollout.strategy.replacedBy === "controller") {
    const held = rollout ? whyHeld(rollout.strategy, input.workload) : progress.held;
    if (held) return { type: "held", why: held };
    if (skippedRestart(input)) return { type: "not-restarted" };
    if (isReverted(stalePods, input)) return { type: "reverted", by: whoReverted(input.workload) };
  }
  if (rollout?.type === "failed") return failed(rollout);
  if (!rollout && progress.state === "failed") return failed({ failure: "deadline", detail: progress.failure });

  const deployedAt = Math.max(stamp!.recordedAt, input.newest?.createdAt ?? 0);
  const isLate = rollout ? phase === "timed-out" : input.now - deployedAt > input.policy.rolloutTimeout;
  return isLate ? late(status, input) : undefined;
}

/** The object that owns the workload or, if the stamp is gone too, the field manager that last wrote its template. */
function whoReverted({ owner, stampText, templateWrites }: Workload): string | undefined {
  const writes = templateWrites.filter(({ by }) => by !== fieldManager).toSorted((a, b) => a.at - b.at);
  const manager = stampText === undefined ? writes.at(-1)?.by : undefined;
  return owner && manager ? `${manager}, for ${owner}` : (owner ?? manager);
}

function failed({ failure, detail }: Failure): Stall {
  return { type: "rollout-failed", failure, detail };
}

function late({ pods, stalePods }: RolloutStatus, input: RolloutInput): Stall {
  const why = whyUnplaced(podsOtherThan(pods, stalePods), input);
  return why ? { type: "unplaced", why } : { type: "rollout-timed-out", timeout: input.policy.rolloutTimeout };
}
