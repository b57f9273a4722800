import { isDeepStrictEqual } from "node:util";
import * as v from "valibot";
import { storedTime } from "../core/history/entries.ts";
import type { KubeObject } from "../core/model/objects.ts";
import { emptyPinTable, type PinTable, pinTableName, pinTables } from "../core/model/pins.ts";
import type { Api } from "../kube/api.ts";
import { mapValues } from "../util/lists.ts";

// A PinTable as it is stored. The policy reads `revisions`, which is made from the rest.

const pin = v.object({
  version: v.string(),
  digest: v.string(),
  since: storedTime,
  by: v.picklist(["restart", "rollback", "deploy"]),
});

const pinnedWorkload = v.object({
  uid: v.string(),
  install: v.string(),
  revisions: v.record(v.string(), v.record(v.string(), pin)),
  newest: v.optional(v.string()),
  newestSince: v.optional(storedTime),
  template: v.optional(v.string()),
  next: v.optional(v.object({ key: v.string(), count: v.number(), template: v.string() })),
  settled: v.optional(v.string()),
});

const versionRecord = v.object({
  name: v.string(),
  at: storedTime,
  changed: v.optional(v.array(v.string())),
  writer: v.optional(v.string()),
  verdict: v.optional(v.picklist(["good", "halted"])),
  unusedSince: v.optional(storedTime),
});

const pinTable = v.object({
  workloads: v.optional(v.record(v.string(), pinnedWorkload), {}),
  sources: v.optional(v.record(v.string(), v.array(versionRecord)), {}),
  keeper: v.optional(v.string()),
});

export interface StoredPinTable {
  namespace: string;
  table: PinTable;
  /** Absent where the namespace has none yet. */
  resourceVersion?: string;
}

/** A table that is damaged counts as empty. The next write replaces it, and pods then get the live sources at worst. */
export function toStoredPinTable(object: KubeObject): StoredPinTable {
  const { success, output } = v.safeParse(pinTable, object);
  return {
    namespace: object.metadata.namespace!,
    table: success ? output : emptyPinTable,
    resourceVersion: object.metadata.resourceVersion,
  };
}

export function isSameTable(a: PinTable, b: PinTable): boolean {
  const bare = (table: PinTable): unknown => JSON.parse(JSON.stringify(table));
  return isDeepStrictEqual(bare(a), bare(b));
}

export async function readPinTable(api: Api, namespace: string): Promise<PinTable | undefined> {
  const object = await api.get<KubeObject>({ resource: pinTables, namespace, name: pinTableName });
  return object && toStoredPinTable(object).table;
}

export async function writePinTable(
  api: Api,
  { namespace, table, resourceVersion }: StoredPinTable,
): Promise<StoredPinTable> {
  const revisions = Object.values(table.workloads).flatMap((entry) =>
    Object.entries(mapValues(entry.revisions, (pins) => mapValues(pins, ({ version }) => version))),
  );
  const metadata = { name: pinTableName, resourceVersion };
  const body = {
    apiVersion: pinTables.apiVersion,
    kind: "PinTable",
    metadata,
    revisions: Object.fromEntries(revisions),
    ...table,
  };
  const written = resourceVersion
    ? await api.replace<KubeObject>({ resource: pinTables, namespace, name: pinTableName }, body, {
        metadataOnly: true,
      })
    : await api.create<KubeObject>(pinTables, namespace, body);
  return { namespace, table, resourceVersion: written.metadata.resourceVersion };
}
