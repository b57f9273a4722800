import { stateConfigMapName } from "../core/model/names.ts";
import type { KubeObject, SourceObject, Strings } from "../core/model/objects.ts";
import { sourceKinds } from "../core/model/source.ts";
import type { Address, Api } from "../kube/api.ts";
import { isConflict, isNotFound } from "../kube/errors.ts";
import type { StateEntry } from "./entry.ts";

export const mostStateConflicts = 10;

/** One of the state namespace's ConfigMaps, as it was last read. Writes are guarded by its resourceVersion. */
export class StateStore {
  private constructor(
    private readonly api: Api,
    readonly namespace: string,
    private readonly name: string,
    private object: SourceObject | undefined,
  ) {}

  /** An absent ConfigMap is an empty one. */
  static async open(api: Api, namespace: string, name = stateConfigMapName): Promise<StateStore> {
    return new StateStore(api, namespace, name, await api.get<SourceObject>(addressIn(namespace, name)));
  }

  /** Brings it up to date, and reads the data only if that has changed. */
  async refreshed(): Promise<this> {
    const address = addressIn(this.namespace, this.name);
    const head = await this.api.get<KubeObject>(address, { metadataOnly: true });
    if (head?.metadata.resourceVersion !== this.version) this.object = await this.api.get(address);
    return this;
  }

  get exists(): boolean {
    return this.object !== undefined;
  }

  get version(): string | undefined {
    return this.object?.metadata.resourceVersion;
  }

  read<T>(entry: StateEntry<T>): T {
    return entry.read(this.object?.data ?? {}, { namespace: this.namespace, name: this.name });
  }

  holds<T>(entry: StateEntry<T>, value: T): boolean {
    return Object.keys(entry.changes(this.object?.data ?? {}, value)).length === 0;
  }

  /** Writes only if that makes a difference. After a conflict it returns false, and has the ConfigMap as it is now. */
  async save<T>(entry: StateEntry<T>, value: T): Promise<boolean> {
    const changes = entry.changes(this.object?.data ?? {}, value);
    try {
      if (Object.keys(changes).length > 0) this.object = await this.#write(changes);
      return true;
    } catch (error) {
      if (!isConflict(error) && !(this.exists && isNotFound(error))) throw error;
      this.object = await this.api.get<SourceObject>(addressIn(this.namespace, this.name));
      return false;
    }
  }

  /** The object goes back as it was read, so that Helm and Argo CD still find their labels on it. */
  async #write(changes: Strings): Promise<SourceObject> {
    const { api, namespace, name, object } = this;
    const data = { ...object?.data, ...changes };
    if (!object) return api.create(sourceKinds.ConfigMap, namespace, { metadata: { name }, data });
    const { metadata } = await api.replace<KubeObject>(
      addressIn(namespace, name),
      { ...object, data },
      { metadataOnly: true },
    );
    return { ...object, metadata, data };
  }
}

export type SaveState = <T>(store: StateStore, entry: StateEntry<T>, value: T) => Promise<boolean>;

/** Applies `change` to the stored value, and again after a conflict. */
export async function changeState<T>(
  save: SaveState,
  store: StateStore,
  entry: StateEntry<T>,
  change: (value: T) => T,
): Promise<T> {
  for (let attempt = 0; attempt < mostStateConflicts; attempt++) {
    const value = change(store.read(entry));
    if (await save(store, entry, value)) return value;
  }
  throw new Error(`the state in ${store.namespace} was changed by others ${mostStateConflicts} times in a row`);
}

export const saveState: SaveState = (store, entry, value) => store.save(entry, value);

function addressIn(namespace: string, name: string): Address {
  return { resource: sourceKinds.ConfigMap, namespace, name };
}
