import * as v from "valibot";
import { stateConfigMapName } from "../core/model/names.ts";
import type { SourceObject } from "../core/model/objects.ts";
import { sourceKinds } from "../core/model/source.ts";
import type { Address, Api } from "../kube/api.ts";
import { isConflict, isNotFound } from "../kube/errors.ts";

/** One key of the ConfigMap `restamp-state`. Its text is `{"v": 1, "value": …}`. */
export interface StateEntry<T> {
  name: string;
  schema: v.GenericSchema<T>;
  empty: T;
  /** Cuts a value down to what may be stored. */
  bounded(value: T): T;
}

const formatVersion = 1;
const mostAttempts = 5;

/** The state namespace's ConfigMap, as one pass read it. Writes are guarded by its resourceVersion. */
export class StateStore {
  private constructor(
    private readonly api: Api,
    readonly namespace: string,
    private object: SourceObject | undefined,
  ) {}

  /** An absent ConfigMap is an empty one. */
  static async open(api: Api, namespace: string): Promise<StateStore> {
    return new StateStore(api, namespace, await api.get<SourceObject>(addressIn(namespace)));
  }

  get exists(): boolean {
    return this.object !== undefined;
  }

  /** Throws if the entry is damaged or from a later release. Taking it for empty would lift what it holds. */
  read<T>({ name, schema, empty }: StateEntry<T>): T {
    const text = this.object?.data?.[name];
    if (!text) return empty;
    const where = `the key ${name} of the ConfigMap ${this.namespace}/${stateConfigMapName}`;
    const stored = v.safeParse(
      v.pipe(v.string(), v.parseJson(), v.object({ v: v.number(), value: v.unknown() })),
      text,
    );
    if (stored.success && stored.output.v > formatVersion) {
      throw new Error(`${where} has format version ${stored.output.v}, which takes a newer Restamp`);
    }
    const value = stored.success ? v.safeParse(schema, stored.output.value) : undefined;
    if (!value?.success) throw new Error(`${where} is damaged; repair or remove that key`);
    return value.output;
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
        this.object = await this.api.get<SourceObject>(addressIn(this.namespace));
      }
    }
  }

  /** The object goes back as it was read, so that Helm and Argo CD still find their labels on it. */
  #write(name: string, text: string): Promise<SourceObject> {
    const { api, namespace, object } = this;
    const data = { ...object?.data, [name]: text };
    return object
      ? api.replace(addressIn(namespace), { ...object, data })
      : api.create(sourceKinds.ConfigMap, namespace, { metadata: { name: stateConfigMapName }, data });
  }
}

function addressIn(namespace: string): Address {
  return { resource: sourceKinds.ConfigMap, namespace, name: stateConfigMapName };
}
