import pMap from "p-map";
import {
  controllerUidOf,
  isLive,
  type PodObject,
  revisionFor,
  revisionHashLabel,
  type RevisionObject,
  toPod,
  toRevision,
} from "../../core/kinds/pods.ts";
import type { KubeObject, Resource } from "../../core/model/objects.ts";
import type { PodFacts, Pod, Revision, Workload } from "../../core/model/workload.ts";
import { entryOf, groupBy } from "../../util/lists.ts";
import { podResource, selectorOf } from "../pods.ts";
import { parallelGets } from "../reader.ts";
import { type CacheContext, watchedNamespaces } from "./events.ts";
import { Informers } from "./informer.ts";
import type { Watcher } from "./watcher.ts";

interface OwnedPod {
  owner: string;
  /** The label by which a StatefulSet's or DaemonSet's pod names its revision. */
  revisionLabel?: string;
  pod: Pod;
}

interface OwnedRevision {
  owner: string;
  revision: Revision;
}

/** Pods and revisions, reduced to what a verdict needs. They let the loop follow rollouts without a request. */
export class PodCache {
  readonly #revisions = new Map<string, Informers<OwnedRevision>>();
  readonly #pods: Informers<OwnedPod>;

  constructor(private readonly context: CacheContext) {
    this.#pods = this.#watch(podResource, (object: PodObject) => (isLive(object) ? toOwnedPod(object) : undefined));
    // The other kinds' revisions may not be served, and are read live.
    for (const { revisions } of context.policy.kinds) {
      if (revisions?.resource.apiVersion !== "apps/v1") continue;
      entryOf(this.#revisions, revisions.resource.plural, () =>
        this.#watch(revisions.resource, (object: RevisionObject) => {
          const owner = controllerUidOf(object);
          return owner ? { owner, revision: toRevision(object) } : undefined;
        }),
      );
    }
  }

  get watchers(): Watcher[] {
    return [this.#pods, ...this.#revisions.values()].flatMap(({ all }) => all.map(({ watcher }) => watcher));
  }

  /** The pods and revisions of those among these workloads that the cache can speak for. */
  factsOf(workloads: Workload[]): Map<string, PodFacts> {
    const facts = new Map<string, PodFacts>();
    for (const [namespace, some] of groupBy(workloads, (workload) => workload.namespace)) {
      const pods = this.#pods.open(namespace)?.items(namespace);
      const podsByOwner = groupBy(pods ?? [], ({ owner }) => owner);
      for (const [workload, revisions] of pods ? this.#revisionsOf(namespace, some) : []) {
        const owned = [workload, ...revisions].flatMap(({ uid }) => podsByOwner.get(uid) ?? []);
        facts.set(workload.uid, { revisions, pods: owned.map((each) => withRevision(each, revisions)) });
      }
    }
    return facts;
  }

  /**
   * The same with pods that are read live. Revisions are many and rarely change, so the cached ones serve where they
   * account for the present template and for every pod.
   */
  async withLivePods(workloads: Workload[]): Promise<Map<string, PodFacts>> {
    const facts = new Map<string, PodFacts>();
    const read = async ([workload, revisions]: [Workload, Revision[]]): Promise<void> => {
      const { uid, namespace, kind, stampText, stampWoundBack } = workload;
      const labelSelector = selectorOf(workload);
      if (!labelSelector || stampText === undefined || stampWoundBack || !kind.revisions!.newest(workload, revisions))
        return;
      const pods = await this.context.api
        .list({ resource: podResource, namespace, labelSelector }, (object: PodObject) =>
          isLive(object) ? toOwnedPod(object) : undefined,
        )
        .catch(() => undefined);
      const isKnown = ({ owner }: OwnedPod): boolean =>
        owner === uid || revisions.some((revision) => revision.uid === owner);
      if (pods?.every(isKnown)) facts.set(uid, { revisions, pods: pods.map((each) => withRevision(each, revisions)) });
    };
    const byNamespace = [...groupBy(workloads, ({ namespace }) => namespace)];
    await pMap(
      byNamespace.flatMap(([namespace, some]) => this.#revisionsOf(namespace, some)),
      read,
      { concurrency: parallelGets },
    );
    return facts;
  }

  #revisionsOf(namespace: string, workloads: Workload[]): [Workload, Revision[]][] {
    return [...groupBy(workloads, ({ kind }) => kind.revisions?.resource.plural ?? "")].flatMap(([plural, some]) => {
      const all = this.#revisions.get(plural)?.open(namespace)?.items(namespace);
      const byOwner = groupBy(all ?? [], ({ owner }) => owner);
      return all
        ? some.map((workload): [Workload, Revision[]] => [
            workload,
            (byOwner.get(workload.uid) ?? []).map(({ revision }) => revision),
          ])
        : [];
    });
  }

  #watch<T>(resource: Resource, reduce: (object: KubeObject) => T | undefined): Informers<T> {
    const { scope, listener } = this.context;
    return new Informers<T>(this.context, { resource }, watchedNamespaces(scope), {
      reduce: (object) => (scope.ignoredNamespaces.includes(object.metadata.namespace!) ? undefined : reduce(object)),
      onChange: (namespace) => listener.onProgress(namespace),
      onRepaired: (count) => listener.onRepaired(resource.plural, count),
      onResumed: () => undefined,
    });
  }
}

function toOwnedPod(object: PodObject): OwnedPod | undefined {
  const owner = controllerUidOf(object);
  return owner
    ? { owner, revisionLabel: object.metadata.labels?.[revisionHashLabel], pod: toPod(object, []) }
    : undefined;
}

function withRevision({ owner, revisionLabel, pod }: OwnedPod, revisions: Revision[]): Pod {
  return { ...pod, revision: revisionFor(owner, revisionLabel, revisions)?.name };
}
