import { minute } from "../../util/duration.ts";
import { compareText, groupBy, mapValues } from "../../util/lists.ts";
import { own } from "../model/objects.ts";
import {
  currentPins,
  type Pin,
  type PinnedWorkload,
  type PinTable,
  sourceOfVersion,
  versionId,
  type VersionRecord,
} from "../model/pins.ts";
import type { DecisionContext } from "../model/policy.ts";
import { type Source, type SourceId, sourceId, splitSourceId } from "../model/source.ts";
import { refOf } from "../model/workload.ts";
import type { Freeze } from "../pacing/freeze.ts";
import { type Halt, isInForce } from "../pacing/halts.ts";
import { isFinished, type Promotion, Promotions } from "../pacing/promotions.ts";
import type { Decision } from "../verdict/decision.ts";
import { type EntryContext, nextEntry } from "./entry.ts";
import { goodVersions, haltOn, isAskedFor, sharesFate } from "./rollback.ts";

// One namespace's PinTable, from one pass to the next.

export interface TableContext extends DecisionContext {
  /** The ids of the versions that exist in the namespace. */
  existing: ReadonlySet<SourceId>;
  /** The pass has seen every workload here, so one that is not among the decisions is gone or has opted out. */
  isComplete: boolean;
  halts: Halt[];
  promotions: Promotions;
  freezes: Freeze[];
}

/** A version that is not there yet, and the source as it must still be when it is copied. */
export interface WantedVersion {
  name: string;
  source: Source;
}

/** Beside those in use, this many versions of a source are kept for going back. */
const versionsKept = 3;

/** A template also recurs by other means than `kubectl rollout undo`, such as a replace, and old config may be dead by then. */
const undoneWithin = 24 * 60 * minute;

/** etcd takes objects of 1.5 MiB, and the table also holds its versions and what the policy reads. */
const roomForPins = 700_000;

/** A version outlasts its last pin by this long, since the policy may go on using an earlier table for a moment. */
export const unusedFor = 5 * minute;

/** The entries that these decisions call for, and the versions that those need. */
export function planEntries(
  table: PinTable,
  decisions: Decision[],
  context: TableContext,
): { workloads: PinTable["workloads"]; wanted: WantedVersion[] } {
  const { existing, isComplete, install } = context;
  const judged = new Set(decisions.map(({ workload }) => refOf(workload)));
  const workloads = Object.fromEntries(
    Object.entries(table.workloads).filter(
      ([ref, entry]) => judged.has(ref) || !isComplete || entry.install !== install,
    ),
  );
  const wanted = new Map<SourceId, WantedVersion>();
  const entryContext: EntryContext = {
    ...context,
    exists: (id) => existing.has(id),
    insteadOf: (source, pin) => untilProven(source, pin, table, context),
  };

  for (const decision of decisions.filter(({ seen }) => seen.pinning)) {
    const ref = refOf(decision.workload);
    const entry = nextEntry(decision, own(table.workloads, ref), entryContext);
    if (entry) workloads[ref] = entry;
    else delete workloads[ref];
    const named = new Set(entry ? versionsOf(entry) : []);
    for (const { id, source, version: name } of decision.seen.pinning!.sources) {
      if (named.has(versionId(id, name)) && !existing.has(versionId(id, name)))
        wanted.set(versionId(id, name), { name, source });
    }
  }
  return { workloads, wanted: [...wanted.values()] };
}

/** A CronJob's runs keep the version that they have while others are trying a new one, and leave one that is halted. */
function untilProven(
  source: Source,
  pin: Pin | undefined,
  table: PinTable,
  { halts, promotions, key, now }: TableContext,
): Pin | undefined {
  const id = sourceId(source.kind, source.name);
  const halt = haltOn(source, halts, key);
  const mayGoBack = halt && pin && (isAskedFor(halt, source) || source.kind !== "Secret");
  if (mayGoBack && pin.by !== "rollback" && sharesFate(halt, source, pin)) {
    const [version] = goodVersions(table, source, halt, key);
    if (version && version !== pin.version) return { version, digest: "", since: now, by: "rollback" };
  }
  const isUnproven = (promotion: Promotion): boolean =>
    !isFinished(promotion) && !promotion.consumers.some(({ standing }) => standing === "proven");
  return halt || promotions.of({ id, source }, source.namespace).some(isUnproven) ? pin : undefined;
}

/** The table to store, once it is known which versions exist. */
export function nextTable(
  table: PinTable,
  planned: PinTable["workloads"],
  decisions: Decision[],
  context: TableContext,
): PinTable {
  const workloads = mapValues(planned, (entry) => {
    const revisions = mapValues(entry.revisions, (pins) =>
      Object.fromEntries(
        Object.entries(pins).filter(([id, { version }]) => context.existing.has(versionId(id, version))),
      ),
    );
    const isWhole = versionsOf({ revisions }).length === versionsOf(entry).length;
    return isWhole ? entry : { ...entry, revisions, settled: undefined };
  });
  const isFull = JSON.stringify(workloads).length > roomForPins;
  const kept = mapValues(workloads, (entry) =>
    isFull || context.now - (entry.newestSince ?? 0) > undoneWithin ? withoutEarlierRevisions(entry) : entry,
  );
  return { ...table, workloads: kept, sources: nextRecords(table.sources, kept, decisions, context) };
}

function withoutEarlierRevisions(entry: PinnedWorkload): PinnedWorkload {
  return entry.settled && entry.newest ? { ...entry, revisions: { [entry.newest]: currentPins(entry) } } : entry;
}

function nextRecords(
  stored: PinTable["sources"],
  workloads: PinTable["workloads"],
  decisions: Decision[],
  { existing, halts, key, now }: TableContext,
): PinTable["sources"] {
  const records = new Map<SourceId, VersionRecord>();
  for (const [id, list] of Object.entries(stored))
    for (const record of list) records.set(versionId(id, record.name), { ...record });
  for (const id of existing) if (!records.has(id)) records.set(id, { name: splitSourceId(id).name, at: 0 });

  const halted = new Set<SourceId>();
  for (const { seen, verdict } of decisions) {
    for (const { id, source, version } of seen.pinning?.sources ?? []) {
      const record = records.get(versionId(id, version));
      if (!record) continue;
      const { written } = source.whole;
      record.at = written?.at ?? (record.at || now);
      record.writer ??= written?.by;
      if (!own(stored, id)?.some(({ name }) => name === version))
        record.changed ??= verdict.changes?.find((change) => change.id === id && change.how === "edited")?.keys;
      if (haltOn(source, halts, key)) halted.add(versionId(id, version));
    }
  }
  for (const { namespace, source, rollback } of halts.filter(isInForce)) {
    if (rollback && namespace === decisions[0]?.workload.namespace) halted.add(versionId(source, rollback.from));
  }
  for (const { workload, seen, action } of decisions) {
    const runsWell =
      action.type !== "restart" &&
      (seen.rollout?.phase ?? "watching") === "watching" &&
      workload.progress.available > 0;
    for (const [id, { version }] of Object.entries(runsWell ? currentPins(own(workloads, refOf(workload))) : {})) {
      const record = records.get(versionId(id, version));
      // A version that was halted is good again only once it has been proven anew.
      if (record && (record.verdict !== "halted" || seen.proved?.some((each) => each.id === id)))
        record.verdict = "good";
    }
  }
  for (const id of halted) if (records.has(id)) records.get(id)!.verdict = "halted";

  const pinned = new Set(Object.values(workloads).flatMap(versionsOf));
  const bySource = groupBy(
    [...records].filter(([id]) => existing.has(id)),
    ([id]) => sourceId(splitSourceId(id).kind, sourceOfVersion(splitSourceId(id).name)!),
  );
  return Object.fromEntries(
    [...bySource]
      .sort(([a], [b]) => compareText(a, b))
      .map(([source, some]) => {
        const list = some.map(([, record]) => record).sort((a, b) => a.at - b.at || compareText(a.name, b.name));
        const isPinned = ({ name }: VersionRecord): boolean => pinned.has(versionId(source, name));
        const spared = list.some(isPinned)
          ? [...list.slice(-versionsKept), ...list.filter(({ verdict }) => verdict === "good").slice(-2)]
          : [];
        return [
          source,
          list.map((record) => ({
            ...record,
            unusedSince: isPinned(record) || spared.includes(record) ? undefined : (record.unusedSince ?? now),
          })),
        ];
      }),
  );
}

/** The versions that no pin has reached for a while. Whoever removes one must first see that no pod names it. */
export function unusedVersions({ sources }: PinTable, now: number): SourceId[] {
  return Object.entries(sources).flatMap(([id, list]) =>
    list.filter(({ unusedSince = now }) => now - unusedSince >= unusedFor).map(({ name }) => versionId(id, name)),
  );
}

/** The table after a look at its unused versions: those that are gone leave it, and the others get more time. */
export function afterCollecting(table: PinTable, looked: SourceId[], removed: SourceId[], now: number): PinTable {
  const sources = mapValues(table.sources, (list, id) =>
    list
      .filter(({ name }) => !removed.includes(versionId(id, name)))
      .map((record) => (looked.includes(versionId(id, record.name)) ? { ...record, unusedSince: now } : record)),
  );
  return { ...table, sources: Object.fromEntries(Object.entries(sources).filter(([, list]) => list.length > 0)) };
}

export function versionsOf({ revisions }: Pick<PinnedWorkload, "revisions">): SourceId[] {
  return Object.values(revisions).flatMap((pins) =>
    Object.entries(pins).map(([id, { version }]) => versionId(id, version)),
  );
}
