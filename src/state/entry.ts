import * as v from "valibot";
import type { Strings } from "../core/model/objects.ts";
import { entryFromVersion1 } from "./version-1.ts";

/** One or more keys of a ConfigMap in the state namespace. The text of each is `{"v": 2, "value": …}`. */
export interface StateEntry<T> {
  /** Throws if it is damaged or of a newer format. Taking it for empty would lift what it holds. */
  read(data: Strings, configMap: ConfigMapName): T;
  /** The keys that have to be written for the data to hold this value. */
  changes(data: Strings, value: T): Strings;
}

export interface ConfigMapName {
  namespace: string;
  name: string;
}

export class DamagedStateError extends Error {
  constructor(
    readonly problem: string,
    readonly remedy: string,
  ) {
    super(`${problem}. ${remedy}`);
  }
}

const formatVersion = 2;
const envelope = v.pipe(v.string(), v.parseJson(), v.object({ v: v.number(), value: v.unknown() }));

export function stateEntry<T>(key: string, schema: v.GenericSchema<T>, empty: T): StateEntry<T> {
  const encode = (value: T): string => JSON.stringify({ v: formatVersion, value: v.parse(schema, value) });
  return {
    read(data, { namespace, name }) {
      if (!data[key]) return empty;
      const where = `the key ${key} of the ConfigMap ${namespace}/${name}`;
      const { success, output } = v.safeParse(envelope, data[key]);
      if (success && output.v > formatVersion)
        throw new Error(`${where} has format version ${output.v}, which takes a newer Restamp`);
      const value =
        success && v.safeParse(schema, output.v === 1 ? entryFromVersion1(key, output.value) : output.value);
      if (value && value.success) return value.output;
      const removal = `kubectl -n ${namespace} patch configmap ${name} --type merge -p '{"data":{"${key}":null}}'`;
      throw new DamagedStateError(`${where} is damaged`, `Repair it, or give up what it holds: ${removal}`);
    },
    changes(data, value) {
      const text = encode(value);
      return text === (data[key] || encode(empty)) ? {} : { [key]: text };
    },
  };
}

/**
 * For a long list that every pass reads and writes, and of which it changes little. An item is validated and encoded
 * once, and a list that was just written is not parsed again. So its items must never be modified.
 */
export function listEntry<T extends object>(key: string, item: v.GenericSchema<T>): StateEntry<T[]> {
  const plain = stateEntry<T[]>(key, v.array(item), []);
  const encoded = new WeakMap<T, { item: T; text: string }>();
  const encode = (given: T): { item: T; text: string } => {
    if (!encoded.has(given)) {
      const valid = v.parse(item, given);
      const both = { item: valid, text: JSON.stringify(valid) };
      encoded.set(given, both).set(valid, both);
    }
    return encoded.get(given)!;
  };
  const textOf = (items: string[]): string => `{"v":${formatVersion},"value":[${items.join()}]}`;
  let last: { text: string | undefined; value: T[] } = { text: undefined, value: [] };
  return {
    read(data, configMap) {
      if (data[key] !== last.text) last = { text: data[key], value: plain.read(data, configMap) };
      return last.value;
    },
    changes(data, value) {
      const items = value.map(encode);
      const text = textOf(items.map((each) => each.text));
      if (text === (data[key] || textOf([]))) return {};
      last = { text, value: items.map((each) => each.item) };
      return { [key]: text };
    },
  };
}

export function combinedEntry<T extends object>(entries: { [Field in keyof T]: StateEntry<T[Field]> }): StateEntry<T> {
  const fields = Object.keys(entries) as (keyof T)[];
  return {
    read: (data, configMap) =>
      Object.fromEntries(fields.map((field) => [field, entries[field].read(data, configMap)])) as T,
    changes: (data, value) =>
      Object.fromEntries(fields.flatMap((field) => Object.entries(entries[field].changes(data, value[field])))),
  };
}
