import type { KubeObject } from "../../core/model/objects.ts";
import type { Query } from "../../kube/api.ts";
import { ApiError, isForbidden } from "../../kube/errors.ts";
import { entryOf } from "../../util/lists.ts";
import { type WatchContext, Watcher, type WatchHandlers } from "./watcher.ts";

export interface InformerHandlers<T> {
  /** `undefined` drops the object. */
  reduce(object: KubeObject): T | undefined;
  onChange(namespace: string, before: T | undefined, after: T | undefined): void;
  /** The same for what the watch itself brought. A live read may have skipped versions. */
  onWatched?(before: T | undefined, after: T | undefined): void;
  /** A full read found this many objects that the watch had not brought up to date. */
  onRepaired(count: number): void;
  onResumed(): void;
}

interface Held<T> {
  version: number;
  item: T;
}

/** The objects of one collection, each reduced as it arrives, kept up to date by a watch. */
export class Informer<T> {
  readonly watcher: Watcher;
  /** Set while the collection may not even be listed. */
  listError: ApiError | undefined;
  #byNamespace = new Map<string, Map<string, Held<T>>>();
  #hasListed = false;

  constructor(
    private readonly context: WatchContext,
    private readonly query: Query,
    private readonly handlers: InformerHandlers<T>,
  ) {
    const watchHandlers: WatchHandlers = {
      sync: () => this.#list(),
      onEvent: (type, object) => {
        const { namespace = "", name } = object.metadata;
        const held = (): T | undefined => this.#byNamespace.get(namespace)?.get(name)?.item;
        const before = held();
        this.put(object, type === "DELETED");
        handlers.onWatched?.(before, held());
      },
      onResumed: () => {
        this.listError = undefined;
        handlers.onResumed();
      },
      onDenied: (error) => {
        [this.#byNamespace, this.#hasListed] = [new Map<string, Map<string, Held<T>>>(), false];
        this.listError = isForbidden(error) && error.message.startsWith("cannot list") ? error : undefined;
      },
    };
    this.watcher = new Watcher(context, query, watchHandlers, true);
  }

  /** Those of one namespace, or all. */
  items(namespace?: string): T[] {
    const maps = namespace === undefined ? [...this.#byNamespace.values()] : [this.#byNamespace.get(namespace) ?? []];
    return maps.flatMap((map) => Array.from<Held<T>, T>(map.values(), ({ item }) => item));
  }

  versionOf(namespace: string, name: string): number | undefined {
    return this.#byNamespace.get(namespace)?.get(name)?.version;
  }

  /** A live read may be ahead of the watch, so an event that is older than what is held is left out. */
  put(object: KubeObject, isDeleted = false): void {
    const { namespace = "", name, resourceVersion } = object.metadata;
    const held = this.#byNamespace.get(namespace)?.get(name);
    const version = Number(resourceVersion);
    if (held && (version < held.version || (version === held.version && !isDeleted))) return;
    const item = isDeleted ? undefined : this.handlers.reduce(object);
    if (item !== undefined)
      entryOf(this.#byNamespace, namespace, () => new Map<string, Held<T>>()).set(name, { version, item });
    else this.remove(namespace, name);
    if (held || item !== undefined) this.handlers.onChange(namespace, held?.item, item);
  }

  remove(namespace: string, name: string): void {
    const map = this.#byNamespace.get(namespace);
    map?.delete(name);
    if (map?.size === 0) this.#byNamespace.delete(namespace);
  }

  async #list(): Promise<string> {
    let listVersion = "";
    const reduce = (object: KubeObject): [string, string, Held<T>] | undefined => {
      const { namespace = "", name, resourceVersion } = object.metadata;
      const version = Number(resourceVersion);
      const earlier = this.#byNamespace.get(namespace)?.get(name);
      const item = earlier?.version === version ? earlier.item : this.handlers.reduce(object);
      return item === undefined
        ? undefined
        : [namespace, name, earlier?.version === version ? earlier : { version, item }];
    };
    const listed = await this.context.api.list(
      { ...this.query, onVersion: (version) => (listVersion = version) },
      reduce,
    );

    const before = this.#byNamespace;
    this.#byNamespace = new Map();
    let repaired = 0;
    for (const [namespace, name, held] of listed) {
      if (before.get(namespace)?.get(name) !== held) repaired++;
      before.get(namespace)?.delete(name);
      entryOf(this.#byNamespace, namespace, () => new Map<string, Held<T>>()).set(name, held);
    }
    for (const gone of before.values()) repaired += gone.size;
    if (this.#hasListed) this.handlers.onRepaired(repaired);
    this.#hasListed = true;
    return listVersion;
  }
}

/** The informers of one resource: one for the cluster, or one for each namespace of the scope. */
export class Informers<T> {
  readonly #byNamespace: Map<string | undefined, Informer<T>>;

  constructor(context: WatchContext, query: Query, namespaces: string[] | undefined, handlers: InformerHandlers<T>) {
    const each = namespaces ?? [undefined];
    this.#byNamespace = new Map(
      each.map((namespace) => [namespace, new Informer(context, { ...query, namespace }, handlers)]),
    );
  }

  get all(): Informer<T>[] {
    return [...this.#byNamespace.values()];
  }

  over(namespace: string | undefined): Informer<T> | undefined {
    return this.#byNamespace.get(undefined) ?? this.#byNamespace.get(namespace);
  }

  /** `undefined` where the watch is not open, so that the caller has to ask the API server. */
  open(namespace: string | undefined): Informer<T> | undefined {
    const informer = this.over(namespace);
    return informer?.watcher.isOpen ? informer : undefined;
  }
}
