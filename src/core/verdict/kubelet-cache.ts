import { shortHash } from "../../util/hash.ts";
import { groupBy, highest, unique } from "../../util/lists.ts";
import type { Stall } from "../model/causes.ts";
import { type Change, namesOf, sourcesOf } from "../model/change.ts";
import { own } from "../model/objects.ts";
import type { Pod, Workload } from "../model/workload.ts";
import type { KubeletCache, StalePodSet } from "../stamp/state.ts";
import { directStrategyFor, type VerdictInput } from "./input.ts";
import { lastReadConfigAt } from "./pod-age.ts";
import type { StalePodsFound } from "./transition.ts";
import { watchedWrite } from "./watched.ts";

/*
 * A kubelet stops watching an immutable source, and keeps its copy for as long as any pod on the node uses it. So after
 * `kubectl replace --force`, a new pod that overlaps with an old one on the same node starts with the old content.
 */

const mostNodes = 50;

/** The kubelets that will still have their old copy when the workload's new pods start. */
export function cachedOn(changes: Change[], input: VerdictInput): KubeletCache | undefined {
  const replaced = changes.filter(({ replacedImmutable }) => replacedImmutable);
  const doubtful = changes.filter((change) => mayHaveBeenImmutable(change, input));
  const replacedAt = (replaced.length > 0 ? replaced : doubtful).flatMap(({ source }) => source?.createdAt ?? []);
  if (replacedAt.length === 0) return undefined;

  const nodes = keepersAmong(input, ({ createdAt }) => createdAt <= highest(replacedAt, 0));
  return nodes.length > 0 ? { nodes, isDoubtful: replaced.length === 0 || undefined } : undefined;
}

/** A kubelet notices that a source has turned immutable when a container starts, which may be before any pass does. */
function mayHaveBeenImmutable(change: Change, input: VerdictInput): boolean {
  const { stamp, workload, policy, pods = [], lastPassAt = 0 } = input;
  const { how, source } = change;
  if (how !== "edited" || !source || !stamp || watchedWrite(change, input)) return false;
  // Passes follow Restamp's own rollouts, so they saw the source while those pods started.
  const restartedAt = stamp.template === workload.template.fingerprint ? stamp.restarts.at(-1) : undefined;
  const seenUntil = Math.max(stamp.recordedAt, lastPassAt, (restartedAt ?? -Infinity) + policy.rolloutTimeout);
  return pods.map(lastReadConfigAt).some((startedAt) => startedAt > seenUntil && startedAt <= source.createdAt);
}

/** The hashes of the nodes on which such a pod runs, and on which some pod uses the source all through a rollout. */
function keepersAmong(input: VerdictInput, hasOldCopy: (user: Pick<Pod, "createdAt">) => boolean): string[] {
  const { workload, policy, pods = [], neighbours = [] } = input;
  // A Deployment makes up for an evicted pod at once. With Recreate it ends all of its pods before it starts any.
  const { overlaps } = workload.progress;
  const evicts = directStrategyFor(workload, policy).replacedBy === "restamp";
  const hasReplicaSets = workload.kind.revisions?.resource.plural === "replicasets";
  const isRecreated = hasReplicaSets && overlaps === false && !evicts;
  const alwaysOverlaps = hasReplicaSets ? !isRecreated : overlaps;
  const nodes = [...groupBy([...pods, ...neighbours], ({ node }) => node)].flatMap(([node, users]) => {
    const isKept =
      users.some((user) => neighbours.includes(user)) || alwaysOverlaps || (users.length > 1 && !isRecreated);
    return node && users.some(hasOldCopy) && isKept ? shortHash(node) : [];
  });
  return nodes.slice(0, mostNodes);
}

/** For pods that are all newer than the replacement. Those before them are gone, and may have been on the same nodes. */
export function mayHaveInherited(changes: Change[], input: VerdictInput): StalePodsFound | undefined {
  const replaced = changes.filter(({ replacedImmutable, source }) => replacedImmutable && source);
  const since = highest(
    replaced.map(({ source }) => source!.createdAt),
    0,
  );
  // A workload that was created since has had no earlier pods.
  if (replaced.length === 0 || input.workload.createdAt >= since) return undefined;
  const cache = { nodes: keepersAmong(input, () => true), isDoubtful: true };
  return inheritedCopies({ cache, sources: sourcesOf(replaced), since }, input);
}

/**
 * Once the stale pods are gone: the event that makes their successors on those nodes the stale ones. Scaling to zero and
 * back lets the kubelet drop its copy, and so does deleting a pod that has no successor until it is gone.
 */
export function inheritedCopies(
  { cache, sources, since, expiresAt }: Pick<StalePodSet, "cache" | "sources" | "since" | "expiresAt">,
  { pods = [], newest, now }: Pick<VerdictInput, "pods" | "newest" | "now">,
): StalePodsFound | undefined {
  const [inherited, scaled] = [shortHash(newest?.name ?? ""), newest?.scaled];
  // A pinned pod reads a version, which has a name of its own.
  const readsSource = ({ versions }: Pod): boolean => namesOf(sources).some((id) => own(versions, id) === undefined);
  const stale = pods.filter((pod) => pod.node && cache?.nodes.includes(shortHash(pod.node)) && readsSource(pod));
  const isSameRevision = cache?.inherited === inherited;
  // A ReplicaSet that was not scaled makes up for a deleted pod while that is still ending, which may keep the copy.
  const mayHaveOverlapped = scaled !== undefined && scaled === cache?.scaled;
  const isDropped = isSameRevision ? !mayHaveOverlapped : cache?.isDoubtful && cache.inherited;
  if (!cache || isDropped || stale.length === 0) return undefined;

  const isDoubtful = cache.isDoubtful === true || isSameRevision;
  return {
    type: "stale-pods-found",
    certainty: isDoubtful ? "suspected" : "known",
    sources,
    since,
    expiresAt,
    pods: { stale, all: pods },
    at: now,
    cache: { nodes: cache.nodes, isDoubtful: cache.isDoubtful, inherited, scaled },
  };
}

export function cachedStall(
  { kind, namespace, name, progress }: Workload,
  stalePods: Pod[],
): Stall & { type: "cached" } {
  const scale = `kubectl -n ${namespace} scale ${kind.name.toLowerCase()}/${name} --replicas=`;
  return {
    type: "cached",
    nodes: unique(stalePods.flatMap(({ node }) => node ?? [])),
    command:
      kind.name === "DaemonSet"
        ? `kubectl -n ${namespace} delete pod ${stalePods[0]?.name}`
        : `${scale}0, and once they are gone ${scale}${progress.wanted}`,
  };
}
