import { isDeepStrictEqual } from "node:util";
import pMap from "p-map";
import type { KubeObject } from "../../core/model/objects.ts";
import { formatSelector, selects } from "../../core/model/selector.ts";
import type { Kind } from "../../core/model/workload.ts";
import { namespacesResource } from "../../kube/access.ts";
import { addressOf } from "../../kube/api.ts";
import { entryOf } from "../../util/lists.ts";
import { converter } from "../convert.ts";
import { type ListCache, type ListedWorkload, parallelGets } from "../reader.ts";
import { toListed, type WorkloadAddress } from "../workloads.ts";
import { type CacheContext, watchedNamespaces } from "./events.ts";
import { Informer, Informers } from "./informer.ts";
import type { Watcher } from "./watcher.ts";
import type { WriteLog } from "./write-log.ts";

type Namespace = { name: string; selected: boolean };

/** The workloads that opted in, the kinds that are served, and the namespaces that a selector takes. */
export class WorkloadCache implements ListCache {
  readonly #informers = new Map<string, Informers<ListedWorkload>>();
  readonly #served = new Map<Kind, Kind | undefined>();
  /** The workloads that are known to have moved on from the version noted here, by kind, namespace and name. */
  readonly #outdated = new Map<string, WorkloadAddress & { version: number }>();
  readonly #namespaces: Informer<Namespace> | undefined;

  constructor(
    private readonly context: CacheContext,
    private readonly writes: WriteLog,
  ) {
    const { scope, listener } = context;
    const { namespaceSelector: selector } = scope;
    this.#namespaces =
      selector &&
      new Informer<Namespace>(
        context,
        { resource: namespacesResource, metadataOnly: true },
        {
          reduce: ({ metadata }) => ({ name: metadata.name, selected: selects(selector, metadata.labels) }),
          onChange: (_, before, after) => {
            if (Boolean(before?.selected) !== Boolean(after?.selected)) listener.onGap();
          },
          onRepaired: (count) => listener.onRepaired("namespaces", count),
          onResumed: () => listener.onGap(),
        },
      );
  }

  get watchers(): Watcher[] {
    const informers = [...this.#informers.values()].flatMap(({ all }) => all);
    return [...informers, this.#namespaces].flatMap((informer) => informer?.watcher ?? []);
  }

  /** Whether a new workload here would be known at once. */
  isWatched(namespace: string): boolean {
    const all = [...this.#informers.values()];
    return all.every((informers) => informers.open(namespace) ?? informers.over(namespace)?.listError);
  }

  namespaces(): Namespace[] | undefined {
    return this.#namespaces?.watcher.isOpen ? this.#namespaces.items() : undefined;
  }

  async served(kind: Kind, discover: () => Promise<Kind | undefined>): Promise<Kind | undefined> {
    if (!this.#served.has(kind)) this.#served.set(kind, await discover());
    return this.#served.get(kind);
  }

  /** So that a CRD which was installed since is found. */
  forgetServed(): void {
    this.#served.clear();
  }

  async workloads(kind: Kind, namespace: string | undefined): Promise<ListedWorkload[] | undefined> {
    const informers = entryOf(this.#informers, keyOf(kind), () => this.#watch(kind));
    await informers.over(namespace)?.watcher.started;
    const denied = informers.over(namespace)?.listError;
    if (denied && kind.optional) throw denied;
    const informer = informers.open(namespace);
    if (!informer) return undefined;

    // The budget must count a rollout that was started a moment ago, however far the watch lags.
    const behind = [...this.#outdated].filter(
      ([, each]) => keyOf(each.kind) === keyOf(kind) && each.namespace === (namespace ?? each.namespace),
    );
    await pMap(behind, ([key, workload]) => this.#catchUp(informer, key, workload), { concurrency: parallelGets });
    return informer.items(namespace);
  }

  /** After a write, whether it went in or conflicted. */
  noteOutdated({
    kind,
    namespace,
    name,
    resourceVersion,
  }: WorkloadAddress & { resourceVersion: string | undefined }): void {
    const version = Number(resourceVersion ?? Infinity);
    this.#outdated.set(`${keyOf(kind)} ${namespace}/${name}`, { kind, namespace, name, version });
  }

  async #catchUp(
    informer: Informer<ListedWorkload>,
    key: string,
    workload: WorkloadAddress & { version: number },
  ): Promise<void> {
    const { namespace, name, version } = workload;
    const held = (): number => informer.versionOf(namespace, name) ?? Infinity;
    if (held() <= version) {
      const object = await this.context.api.get<KubeObject>(addressOf(workload));
      if (!object) informer.remove(namespace, name);
      else if (held() < Infinity) informer.put(object);
    }
    this.#outdated.delete(key);
  }

  #watch(kind: Kind): Informers<ListedWorkload> {
    const { scope, listener } = this.context;
    const convert = converter(this.context);
    const labelSelector = scope.workloadSelector && formatSelector(scope.workloadSelector);
    return new Informers<ListedWorkload>(
      this.context,
      { resource: kind.resource, labelSelector },
      watchedNamespaces(scope),
      {
        reduce: (object) =>
          scope.ignoredNamespaces.includes(object.metadata.namespace!) ? undefined : toListed(kind, object, convert),
        onChange: (namespace, before, after) =>
          before && after && differsOnlyInStatus(before, after)
            ? listener.onProgress(namespace)
            : listener.onWorkloadChange(namespace),
        onWatched: (before, after) => {
          if (after && "uid" in after) this.writes.noteWorkload(before && "uid" in before ? before : undefined, after);
        },
        onRepaired: (count) => listener.onRepaired(kind.resource.plural, count),
        onResumed: () => listener.onGap(),
      },
    );
  }
}

function keyOf({ resource }: Kind): string {
  return `${resource.apiVersion}/${resource.plural}`;
}

function differsOnlyInStatus(before: ListedWorkload, after: ListedWorkload): boolean {
  if ("target" in before || "target" in after) return false;
  // The parser gives workloads with the same annotations the same rules.
  return (
    before.uid === after.uid &&
    before.rules === after.rules &&
    before.stampText === after.stampText &&
    isDeepStrictEqual(before.template, after.template)
  );
}
