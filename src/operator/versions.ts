import { haltEntries, timeAfter } from "../core/history/entries.ts";
import { own, type SourceObject, without } from "../core/model/objects.ts";
import { currentPins, versionInfix, type VersionRecord } from "../core/model/pins.ts";
import { type SourceId, sourceKinds, splitSourceId } from "../core/model/source.ts";
import type { Halt } from "../core/pacing/halts.ts";
import { valueHashOf } from "../core/stamp/values.ts";
import { versionNameOf } from "../core/stamp/versions.ts";
import { whoAmI } from "../kube/access.ts";
import { isForbidden } from "../kube/errors.ts";
import { whyPinsAreNotEnforced } from "../observe/pins.ts";
import type { Context } from "../pass/context.ts";
import { readPinTable } from "../state/pin-table.ts";
import { haltsEntry } from "../state/state.ts";
import { quote } from "../util/errors.ts";
import { compareText } from "../util/lists.ts";
import { changeStored } from "./state.ts";

export interface Version extends VersionRecord {
  /** It is the source's content now. For a user who may not read the source, that is as the last pass saw it. */
  isPresent: boolean;
  /** The workloads whose new pods get it, as `Kind/name`. */
  runBy: string[];
}

/** The versions of a source, newest first. Throws if there are none. */
export async function versionsOfSource(context: Context, namespace: string, id: SourceId): Promise<Version[]> {
  const table = await readPinTable(context.api, namespace);
  const records = own(table?.sources, id)?.toReversed();
  if (!records) {
    const why = context.policy.pin ? `restamp explain says why, for a workload that uses it` : "--pin is off";
    throw new Error(`no version of ${namespace}/${id} is kept: ${why}`);
  }
  const present = await presentVersion(context, namespace, id, records);
  const consumers = Object.entries(table!.workloads).sort(([a], [b]) => compareText(a, b));
  return records.map((record) => ({
    ...record,
    isPresent: record.name === present,
    runBy: consumers.filter(([, entry]) => own(currentPins(entry), id)?.version === record.name).map(([ref]) => ref),
  }));
}

/** The latest version stands for a source that cannot be read, or that has since changed only in keys which nobody uses. */
async function presentVersion(
  context: Context,
  namespace: string,
  id: SourceId,
  records: VersionRecord[],
): Promise<string | undefined> {
  const { name: latest, changed } = records[0]!;
  // A Secret is not read: its versions are named with Restamp's key.
  if (splitSourceId(id).kind !== "ConfigMap") return latest;
  const view = await context.openView(context, [namespace]);
  const source = await view.source(namespace, id).catch((error: unknown) => {
    if (!isForbidden(error)) throw error;
  });
  if (typeof source !== "object") return source ? undefined : latest;
  const exact = versionNameOf(source, undefined);
  if (records.some(({ name }) => name === exact)) return exact;
  const kept = await view.version(source, latest);
  return kept && changed?.every((key) => valueHashOf(kept, key) === valueHashOf(source, key)) ? latest : undefined;
}

/** People may give a version's name or only its end. */
export function versionCalled(versions: Version[], name: string): Version {
  const found = versions.find((each) => each.name === name || each.name.endsWith(`${versionInfix}${name}`));
  if (!found)
    throw new Error(`there is no version ${quote(name)}; there are ${versions.map((each) => each.name).join(", ")}`);
  return found;
}

/** The source with the content of one of its versions, as a manifest. It is read with the caller's own rights. */
export async function manifestOf({ api }: Context, namespace: string, id: SourceId, version: Version): Promise<object> {
  const { kind, name } = splitSourceId(id);
  const read = (name: string): Promise<SourceObject | undefined> =>
    api.get({ resource: sourceKinds[kind], namespace, name });
  const [kept, live] = await Promise.all([read(version.name), read(name)]);
  if (!kept) throw new Error(`${namespace}/${kind}/${version.name} has been deleted`);
  // `kubectl apply` would remove the labels and annotations that the manifest lacks.
  const annotations = without(
    live?.metadata.annotations,
    (key) => key === "kubectl.kubernetes.io/last-applied-configuration",
  );
  const metadata = { name, namespace, labels: live?.metadata.labels, annotations };
  return { apiVersion: "v1", kind, metadata, type: live?.type, data: kept.data, binaryData: kept.binaryData };
}

export interface Rollback {
  from: Version;
  to: Version;
}

/** Halts the source's present version, and names the one that its consumers go back to. The next pass takes them there. */
export async function rollBack(
  context: Context,
  namespace: string,
  id: SourceId,
  target: string | undefined,
): Promise<Rollback> {
  const { api, policy, effects } = context;
  const versions = await versionsOfSource(context, namespace, id);
  const obstacle = !policy.pin
    ? "--pin is off"
    : !policy.haltOnFailure
      ? "--halt-on-failure is off"
      : await whyPinsAreNotEnforced(api);
  if (obstacle)
    throw new Error(
      `nothing can be rolled back: ${obstacle}. Apply what this prints: restamp versions ${id} -n ${namespace} --print VERSION`,
    );

  const from = versions.find(({ isPresent }) => isPresent);
  if (!from)
    throw new Error(`no workload has taken ${id} as it is now. To keep them from it: restamp freeze -n ${namespace}`);
  const to =
    target === undefined
      ? versions.find((each) => each !== from && each.verdict === "good")
      : versionCalled(versions, target);
  if (!to)
    throw new Error(`${id} has no earlier version that is known to be good. To go back to another, name it with --to`);
  if (to === from)
    throw new Error(`${to.name} is what ${id} has now. To go forward to it: restamp resume ${id} -n ${namespace}`);

  const by = await whoAmI(api);
  const isEarlier = (halt: Halt): boolean => halt.namespace === namespace && halt.source === id && halt.workload === "";
  const halts = await changeStored(context, haltsEntry, (stored) => [
    ...stored.filter((halt) => !isEarlier(halt)),
    {
      namespace,
      source: id,
      workload: "",
      rollback: { from: from.name, to: to.name, by },
      keys: from.changed,
      values: [],
      failure: "reported" as const,
      detail: by,
      at: timeAfter(stored.filter(isEarlier), api.now()),
      coversCopies: true,
    },
  ]);
  await effects.recordHistory(halts.filter(isEarlier).flatMap(haltEntries));
  return { from, to };
}
