import { shortHash } from "../../util/hash.ts";
import { groupBy, highest, unique } from "../../util/lists.ts";
import type { Stall } from "../model/causes.ts";
import type { Change } from "../model/change.ts";
import type { Pod, Workload } from "../model/workload.ts";
import type { KubeletCache, StalePodSet } from "../stamp/state.ts";
import { directStrategyFor, type VerdictInput } from "./input.ts";
import type { StalePodsFound } from "./transition.ts";

/*
 * A kubelet stops watching an immutable source, and keeps its copy for as long as any pod on the node uses it. So after
 * `kubectl replace --force`, a new pod that overlaps with an old one on the same node starts with the old content.
 */

const mostNodes = 50;

/** The kubelets that will still have their old copy when the workload's new pods start. */
export function cachedOn(changes: Change[], input: VerdictInput): KubeletCache | undefined {
  const { workload, policy, pods = [], neighbours = [] } = input;
  const replacedAt = changes.flatMap(({ replacedImmutable, source }) =>
    replacedImmutable && source ? source.createdAt : [],
  );
  if (replacedAt.length === 0) return undefined;

  // A Deployment makes up for an evicted pod at once. With Recreate it ends all of its pods before it starts any.
  const { overlaps } = workload.progress;
  const evicts = directStrategyFor(workload, policy).replacedBy === "restamp";
  const hasReplicaSets = workload.kind.revisions?.resource.plural === "replicasets";
  const isRecreated = hasReplicaSets && overlaps === false && !evicts;
  const alwaysOverlaps = hasReplicaSets ? !isRecreated : overlaps;
  const nodes = [...groupBy([...pods, ...neighbours], ({ node }) => node)].flatMap(([node, users]) => {
    const hasOldCopy = users.some(({ createdAt }) => createdAt <= highest(replacedAt, 0));
    const isKept =
      users.some((user) => neighbours.includes(user)) || alwaysOverlaps || (users.length > 1 && !isRecreated);
    return node && hasOldCopy && isKept ? shortHash(node) : [];
  });
  return nodes.length > 0 ? { nodes: nodes.slice(0, mostNodes) } : undefined;
}

/**
 * Once the stale pods are gone: the event that makes their successors on those nodes the stale ones. Successors of the
 * same revision come from scaling to zero and back, which lets the kubelet drop its copy.
 */
export function inheritedCopies(
  { cache, sources, since }: StalePodSet,
  { pods = [], newest, now }: Pick<VerdictInput, "pods" | "newest" | "now">,
): StalePodsFound | undefined {
  const inherited = shortHash(newest?.name ?? "");
  const stale = pods.filter(({ node }) => node && cache?.nodes.includes(shortHash(node)));
  if (!cache || cache.inherited === inherited || stale.length === 0) return undefined;
  const found = { sources, since, pods: { stale, all: pods }, at: now, cache: { nodes: cache.nodes, inherited } };
  return { type: "stale-pods-found", certainty: "known", ...found };
}

export function cachedStall({ kind, namespace, name, progress }: Workload, stalePods: Pod[]): Stall {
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
