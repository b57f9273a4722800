import type { Change } from "../model/change.ts";
import { contentOf, type Write } from "../model/source.ts";
import { rollsByItself } from "../model/strategy.ts";
import type { Pod } from "../model/workload.ts";
import { unmountedOf, type UsedDependency } from "../selection/dependencies.ts";
import { whyNotRerun } from "../selection/settings.ts";
import { decodeStamp, encodeStamp, stampIn } from "../stamp/codec.ts";
import { rolloutOf } from "../stamp/state.ts";
import { underKey } from "./drift.ts";
import { directStrategyFor, podsOfNewest, type VerdictInput } from "./input.ts";
import { hasByPin, isPinnedElsewhere } from "./pinned.ts";
import { deployCame, startedAfterWatchedWrite, wasEditedOnCreation, watchedWrite } from "./watched.ts";

// What a pod's age proves. Times have whole seconds and `managedFields` is a hint, so each test says yes only when it is sure.

/** Some pods, and the changes that they lack. */
export interface PodsBehind {
  pods: Pod[];
  changes: Change[];
}

/** A container that restarts in place reads its variables again. */
export function lastReadConfigAt({ createdAt, restartedAt = 0 }: Pod): number {
  return Math.max(createdAt, restartedAt);
}

/** The pods that may lack one of the changes. */
export function podsWithout(changes: Change[], input: VerdictInput): Pod[] {
  const trusted = input.policy.trustPodAge;
  return (input.pods ?? []).filter((pod) => !trusted || !changes.every((change) => has(pod, change, input)));
}

/** This test keeps a sync that changes image and config together at one rollout. */
export function podsAlreadyHave(changes: Change[], input: VerdictInput): boolean {
  if (!input.pods || !input.policy.trustPodAge) return false;
  // Whatever the present pods have, the next one would get what the revision is pinned to.
  if (rolloutOf(input.stamp)?.isRollback && rolloutOf(input.stamp)!.type === "progressing") return false;
  if (changes.some((change) => isPinnedElsewhere(change, input))) return false;
  if (input.pods.length === 0) return input.workload.progress.wanted === 0;
  const lacking = podsWithout(changes, input);
  const newest = podsOfNewest(input);
  return lacking.length === 0 || (newest.length > 0 && !newest.some((pod) => lacking.includes(pod)));
}

/** A deploy is about to create its first pod, whose age will show that it has the changes. */
export function awaitsFirstPod(changes: Change[], input: VerdictInput): boolean {
  const { pods, policy, workload } = input;
  const provable =
    pods !== undefined &&
    policy.trustPodAge &&
    changes.every((change) => change.writtenAt ?? watchedWrite(change, input));
  return provable && !workload.progress.held && deployedSinceStamp(input) && podsOfNewest(input).length === 0;
}

/** The pods that no rollout is going to replace. Those of older revisions get today's config when they are replaced. */
export function lastingPods(input: VerdictInput): Pod[] {
  const { workload, policy, pods = [] } = input;
  const { state, held, retiresOldPods } = workload.progress;
  const evicts = rollsByItself(directStrategyFor(workload, policy), workload);
  return (state === "done" && !retiresOldPods) || (held && evicts) ? pods : podsOfNewest(input);
}

/** At first sight: the sources that were written after one of these pods started, and those pods. */
export function writtenAfter(pods: Pod[], input: VerdictInput): PodsBehind {
  const mayPrecede = ({ createdAt }: Pod, change: Change): boolean =>
    createdAt < change.writtenAt!.at || (createdAt === change.writtenAt!.at && wasEditedOnCreation(change, input));
  const isOlder = (pod: Pod, change: Change): boolean =>
    !(hasByPin(pod, change, input) ?? (!mayPrecede(pod, change) || waitedFor(pod, change) || startedWith(pod, change)));

  const changes = input.drift.firstSight
    .filter((dependency) => isMounted(unmountedOf(dependency), pods))
    .map(lastWriteTo)
    .filter((change) => change.writtenAt && pods.some((pod) => isOlder(pod, change)));
  return { changes, pods: pods.filter((pod) => changes.some((change) => isOlder(pod, change))) };
}

/**
 * At first sight of a task that has asked to run again, or where pods cannot be read: the sources that were written after
 * a new workload was created. Its first pods followed within moments, so its own age stands for theirs.
 */
export function writtenAfterCreation(input: VerdictInput): Change[] {
  const { workload, stamp, pods, drift, policy, now, installedAt = Infinity } = input;
  const { createdAt, progress } = workload;
  const isNew = !stamp && createdAt >= installedAt && now - createdAt < policy.firstSightWindow;
  if (pods || !isNew || whyNotRerun(workload, policy) || progress.wanted === 0) return [];
  return drift.firstSight.map(lastWriteTo).filter((change) => {
    const { writtenAt, source, reference } = change;
    if (hasRunSince(change, input)) return false;
    if (wasEditedOnCreation(change, input)) return true;
    if (!writtenAt || writtenAt.at <= createdAt) return false;
    // No pod starts before a source that it requires.
    return writtenAt.at > source!.createdAt || (!reference?.required && policy.reloadOnCreate);
  });
}

/** For a CronJob: one of its runs began after the change. */
export function hasRunSince(
  { writtenAt }: Pick<Change, "writtenAt">,
  { workload, policy, lastRunAt = 0 }: VerdictInput,
): boolean {
  return (
    policy.trustPodAge && (writtenAt?.at ?? Infinity) < Math.max(lastRunAt, workload.progress.lastScheduledAt ?? 0)
  );
}

function lastWriteTo({ id, source, keys, reference }: UsedDependency): Change {
  return { id, how: "unseen", writtenAt: contentOf(source, keys).written, source, reference, inUse: keys };
}

/** Whether a pod mounts one of these volumes, which its template does not. Where pods cannot be read, one may. */
export function isMounted(volumes: string[] | undefined, pods: Pod[] | undefined): boolean {
  return !volumes || !pods || pods.some((pod) => pod.volumes?.some((name) => volumes.includes(name)));
}

function has(pod: Pod, change: Change, input: VerdictInput): boolean {
  const { writtenAt } = change;
  const byPin = hasByPin(pod, change, input);
  if (byPin !== undefined) return byPin;
  if (startedWith(pod, change) || startedAfterWatchedWrite(pod, change, input)) return true;
  if (!writtenAt) return false;
  if (pod.createdAt > writtenAt.at || waitedFor(pod, change)) return true;
  const isTie = pod.createdAt === writtenAt.at && pod.revision === input.newest?.name;
  return isTie && deployCame(change, input) !== "before" && deployFollowed(writtenAt, input);
}

function startedWith({ name }: Pod, { how, source }: Change): boolean {
  return how !== "returned" && source?.reported?.startedWith.has(name) === true;
}

/** A pod that is older than a source that it requires cannot have started without that source. */
function waitedFor(pod: Pod, { how, writtenAt, source, reference }: Change): boolean {
  if (!writtenAt || !source || !reference?.required || pod.createdAt >= source.createdAt) return false;
  // An edited source had earlier content, which a container may have read in the very second of the write.
  const earliest = how === "edited" ? writtenAt.at + 1 : writtenAt.at;
  return reference.required.containers.every((container) => (pod.starts.get(container) ?? Infinity) >= earliest);
}

/** The field manager that wrote the source then changed the template. Argo CD, Flux and Helm apply config first. */
function deployFollowed({ at, by }: Write, input: VerdictInput): boolean {
  const { newest, revisions = [], workload } = input;
  if (!newest || !deployedSinceStamp(input)) return false;
  // After `kubectl replace` no `managedFields` entry shows the deploy, so accept a pod from the same second.
  if (wasReplaced(input)) return true;
  // A manager's time also moves when it writes a label, so check the revision too. A rollback reuses an old revision.
  const revisionIsRecent =
    newest.createdAt >= at || revisions.some((other) => other !== newest && other.createdAt >= newest.createdAt);
  return revisionIsRecent && workload.templateWrites.some((write) => write.by === by && write.at >= at);
}

function deployedSinceStamp(input: VerdictInput): boolean {
  const { stamp, workload } = input;
  return stamp !== undefined && (stamp.template !== workload.template.fingerprint || wasReplaced(input));
}

/** `kubectl replace` wiped the stamp and the token, which moved the workload off the revision that has the stamp's copy. */
function wasReplaced(input: VerdictInput): boolean {
  const { stamp, workload, newest } = input;
  const isWiped = workload.stampText === undefined && workload.kind.revisions?.copyStamp;
  if (!stamp || !isWiped || stamp.template !== workload.template.fingerprint) return false;
  const copy = underKey(stampIn(decodeStamp(newest?.stampText, input)), input);
  return !copy || encodeStamp(copy) !== encodeStamp(stamp);
}
