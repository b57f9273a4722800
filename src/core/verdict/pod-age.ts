import type { Change } from "../model/change.ts";
import { contentOf, type Write } from "../model/source.ts";
import type { Pod } from "../model/workload.ts";
import { formatStamp } from "../stamp/schema.ts";
import { type Case, podsOfNewest } from "./case.ts";
import { wayCalled, wayFor } from "./ways.ts";

// Times have whole seconds and `managedFields` is only a hint, so each test here says yes only when it is sure.

/** The pods that may lack one of the changes. */
export function podsWithout(changes: Change[], known: Case): Pod[] {
  const trusted = known.policy.trustPodAge;
  return (known.pods ?? []).filter((pod) => !trusted || !changes.every((change) => has(pod, change, known)));
}

/** This keeps a sync that changes image and config together at one rollout. */
export function podsAlreadyHave(changes: Change[], known: Case): boolean {
  if (!known.pods || !known.policy.trustPodAge) return false;
  if (known.pods.length === 0) return known.subject.workload.progress.wanted === 0;
  const lacking = podsWithout(changes, known);
  const newest = podsOfNewest(known);
  return lacking.length === 0 || (newest.length > 0 && !newest.some((pod) => lacking.includes(pod)));
}

/** A deploy is about to bring the changes with its first pod, which will prove it. */
export function awaitsFirstPod(changes: Change[], known: Case): boolean {
  const { pods, policy, subject } = known;
  const provable = pods !== undefined && policy.trustPodAge && changes.every(({ proof }) => proof);
  return provable && !subject.workload.progress.held && deployedSinceStamp(known) && podsOfNewest(known).length === 0;
}

/** Pods of older revisions get today's config whenever they are replaced, and only an eviction hastens that. */
export function lastingPods(known: Case): Pod[] {
  const { subject, policy, pods = [] } = known;
  const { state, held } = subject.workload.progress;
  const evicts = wayCalled(wayFor(subject, policy)).replacedBy === "restamp";
  return state === "done" || (held && evicts) ? pods : podsOfNewest(known);
}

/** At first sight: the sources that were written after one of these pods started, and those pods. */
export function writtenAfterPods(known: Case, judged = known.pods ?? []): { changes: Change[]; pods: Pod[] } {
  const isOlder = (pod: Pod, change: Change): boolean =>
    pod.createdAt < change.proof!.at && !waitedFor(pod, change) && !startedWith(pod, change);

  const changes = known.drift.firstSight
    .map(({ id, source, keys, reference }): Change => {
      return { id, how: "unseen", proof: contentOf(source, keys).written, source, reference };
    })
    .filter((change) => change.proof && judged.some((pod) => isOlder(pod, change)));
  return { changes, pods: judged.filter((pod) => changes.some((change) => isOlder(pod, change))) };
}

function has(pod: Pod, change: Change, known: Case): boolean {
  const { proof } = change;
  if (startedWith(pod, change)) return true;
  if (!proof) return false;
  if (pod.createdAt > proof.at || waitedFor(pod, change)) return true;
  return pod.createdAt === proof.at && pod.revision === known.newest?.name && deployFollowed(proof, known);
}

function startedWith({ name }: Pod, { how, source }: Change): boolean {
  return how !== "returned" && source?.reported?.startedWith.has(name) === true;
}

/** A pod that was there before a source that it requires cannot have started without it. */
function waitedFor(pod: Pod, { how, proof, source, reference }: Change): boolean {
  if (!proof || !source || !reference?.required || pod.createdAt >= source.createdAt) return false;
  // An edited source had earlier content, which a container may have read in the very second of the write.
  const earliest = how === "edited" ? proof.at + 1 : proof.at;
  return reference.required.containers.every((container) => (pod.starts.get(container) ?? Infinity) >= earliest);
}

/** The one manager that made the write then changed the template. Argo CD, Flux and Helm apply config first. */
function deployFollowed({ at, by }: Write, known: Case): boolean {
  const { newest, revisions = [], subject } = known;
  if (!newest || !deployedSinceStamp(known)) return false;
  // Taking a token away leaves no manager's name, so this goes as at first sight: the same second is not older.
  if (wasReplaced(known)) return true;
  // A manager's time also moves with a label, so ask the revision too. A rollback reuses one, which keeps its age.
  const revisionIsRecent =
    newest.createdAt >= at || revisions.some((other) => other !== newest && other.createdAt >= newest.createdAt);
  return revisionIsRecent && subject.workload.templateWrites.some((write) => write.by === by && write.at >= at);
}

function deployedSinceStamp(known: Case): boolean {
  const { stamp, subject } = known;
  return stamp !== undefined && (stamp.template !== subject.workload.template.fingerprint || wasReplaced(known));
}

/** A replace wiped stamp and token, which moved the workload off the revision that has the stamp's copy. */
function wasReplaced({ stamp, subject, newest }: Case): boolean {
  if (!stamp || subject.workload.stampText !== undefined) return false;
  return stamp.template === subject.workload.template.fingerprint && newest?.stampText !== formatStamp(stamp);
}
