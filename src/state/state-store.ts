import * as v from "valibot";
import { stateConfigMapName } from "../core/model/names.ts";
import type { KubeObject, SourceObject } from "../core/model/objects.ts";
import { sourceKinds } from "../core/model/source.ts";
import type { Address, Api } from "../kube/api.ts";
import { isConflict, isNotFound } from "../kube/errors.ts";

/** One key of a ConfigMap in the state namespace. Its text is `{"v": 1, "value": …}`. */
export interface StateEntry<T> {
  name: string;
  schema: v.GenericSchema<T>;
  empty: T;
  /** Cuts a value down to what may be stored. */
  bounded(value: T): T;
}

export class DamagedStateError extends Error {
  constructor(
    readonly problem: string,
    readonly remedy: string,
  ) {
    super(`${problem}. ${remedy}`);
  }
}

const formatVersion = 1;
const mostAttempts = 10;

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
    if (head?.metadata.resourceVersion !== this.object?.metadata.resourceVersion)
      this.object = await this.api.get(address);
    return this;
  }

  has({ name }: Pick<StateEntry<unknown>, "name">): boolean {
    return Boolean(this.object?.data?.[name]);
  }

  get exists(): boolean {
    return this.object !== undefined;
  }

  /** Throws if the entry is damaged or from a later release. Taking it for empty would lift what it holds. */
  read<T>({ name, schema, empty }: StateEntry<T>): T {
    const text = this.object?.data?.[name];
    if (!text) return empty;
    const where = `the key ${name} of the ConfigMap ${this.namespace}/${this.name}`;
    const stored = v.safeParse(
      v.pipe(v.string(), v.parseJson(), v.object({ v: v.number(), value: v.unknown() })),
      text,
    );
    if (stored.success && stored.output.v > formatVersion) {
      throw new Error(`${where} has format version ${stored.output.v}, which takes a newer Restamp`);
    }
    const value = stored.success ? v.safeParse(schema, stored.output.value) : undefined;
    if (value?.success) return value.output;
    const removal = `kubectl -n ${this.namespace} patch configmap ${this.name} --type merge -p '{"data":{"${name}":null}}'`;
    throw new DamagedStateError(`${where} is damaged`, `Repair it, or give up what it holds: ${removal}`);
  }

  /** Applies `change` to the stored value, again after a conflict, and writes only if that makes a difference. */
  async update<T>(entry: StateEntry<T>, change: (value: T) => T): Promise<T> {
    const encode = (value: T): string =>
      JSON.stringify({ v: formatVersion, value: v.parse(entry.schema, entry.bounded(value)) });
    for (let attempt = 1; ; attempt++) {
      const before = this.read(entry);
      const after = change(before);
      const text = encode(after);
      if (text === encode(before)) return after;
      try {
        this.object = await this.#write(entry.name, text);
        return after;
      } catch (error) {
        if (!(isConflict(error) || (this.exists && isNotFound(error))) || attempt === mostAttempts) throw error;
        this.object = await this.api.get<SourceObject>(addressIn(this.namespace, this.name));
      }
    }
  }

  /** The object goes back as it was read, so that Helm and Argo CD still find their labels on it. */
  async #write(key: string, text: string): Promise<SourceObject> {
    const { api, namespace, name, object } = this;
    const data = { ...object?.data, [key]: text };
    if (!object) return api.create(sourceKinds.ConfigMap, namespace, { metadata: { name }, data });
    const { metadata } = await api.replace<KubeObject>(
      addressIn(namespace, name),
      { ...object, data },
      { metadataOnly: true },
    );
    return { ...object, metadata, data };
  }
}

/** What a person's command does to the state. A dry run returns the value that it would have stored. */
export async function changeState<T>(
  { api, stateNamespace, dryRun }: { api: Api; stateNamespace: string; dryRun: boolean },
  entry: StateEntry<T>,
  change: (value: T) => T,
): Promise<T> {
  const store = await StateStore.open(api, stateNamespace);
  return dryRun ? change(store.read(entry)) : store.update(entry, change);
}

function addressIn(namespace: string, name: string): Address {
  return { resource: sourceKinds.ConfigMap, namespace, name };
}
