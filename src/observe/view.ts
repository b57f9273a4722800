import type { Inspection } from "../core/model/inspection.ts";
import type { Source, SourceId, Sources } from "../core/model/source.ts";
import type { PodFacts, Workload } from "../core/model/workload.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import type { Unchanged } from "../core/verdict/drift.ts";
import type { Position, Written } from "../core/verdict/mark.ts";
import type { Freshness, Needs } from "../core/verdict/needs.ts";
import { StateStore } from "../state/state-store.ts";
import { counted } from "../util/text.ts";
import { readPosition, readWritten } from "./changes.ts";
import { inspectSources } from "./inspect.ts";
import { type PinsRead, readPins, readVersion, readVersionsInUse } from "./pins.ts";
import { addNeighbours, readPodFacts } from "./pods.ts";
import { listScopeOf, type Reader } from "./reader.ts";
import { readSource, readSources } from "./sources.ts";
import { readWorkloads, rereadWorkload, type Workloads } from "./workloads.ts";

/** How a pass reads the cluster. */
export interface ClusterView {
  /** The ConfigMap restamp-state. */
  state(): Promise<StateStore>;
  /** Where the sources stand now, and which of them were written between two such positions. Both throw if in doubt. */
  position(): Promise<Position>;
  written(from: Position, to: Position): Promise<Written>;
  /** The workloads that opted in. */
  workloads(): Promise<Workloads>;
  /** One of them as it is now. `undefined` when it is gone or has opted out. */
  reread(workload: Workload): Promise<ManagedWorkload | undefined>;
  /** The sources that these workloads need, by namespace. */
  sources(workloads: ManagedWorkload[]): Promise<Map<string, Sources>>;
  /** What the rules have asked for, by workload UID. */
  gather(needs: Needs[]): Promise<Map<string, PodFacts>>;
  inspect(sources: Source[]): Promise<Map<Source, Inspection>>;
  /** Whether the workload's sources were read live, and its pods at least this recently. */
  isFresh(workload: ManagedWorkload, pods: Freshness): boolean;
  /** The sources of these workloads as the API server has them. From now on their pods are read live too. */
  confirm(workloads: ManagedWorkload[]): Promise<Map<string, Sources>>;
  /** One source, whether or not a workload uses it. `undefined` for a kind that is out of scope or is not read by name. */
  source(namespace: string, id: SourceId): Promise<Source | "absent" | undefined>;
  /** Of all that the view covers, or of these namespaces in it. */
  pins: (namespaces?: readonly string[]) => Promise<PinsRead>;
  /** An earlier version, in place of its source. */
  version(source: Source, name: string): Promise<Source | undefined>;
  versionsInUse(namespace: string): Promise<Set<SourceId>>;
  covers(namespace: string): boolean;
  /** A cache's memory of the workloads that matched their stamps, by UID. It drops one when any of its sources changes. */
  unchanged?: Map<string, Unchanged>;
}

/** Opens a view of the whole scope, or of these namespaces in it. */
export type OpenView = (reader: Reader, namespaces?: readonly string[]) => Promise<ClusterView>;

export interface Snapshot {
  workloads: ManagedWorkload[];
  /** By namespace. */
  sources: Map<string, Sources>;
  /** The workloads that a mark shows to be unchanged, by UID. Their sources were not read. */
  vouched?: Map<string, Unchanged>;
}

export type FullSnapshot = Snapshot & Pick<Workloads, "errors" | "lists">;

/** Past this many restarts in one pass, most will be queued, and their pods are read only when their turn comes. */
const longQueue = 20;

/** Asks the API server for everything. */
export const openLiveView: OpenView = async (reader, namespaces) => {
  const scope = await listScopeOf(reader, namespaces);
  const sizes = new Map<string, number>();
  const [unread, confirmed] = [new Set<string>(), new Set<string>()];
  /** The sources of the workloads whose pods were left unread. */
  const waitingSources = new Map<string, Sources>();
  return {
    state: () => StateStore.open(reader.api, reader.stateNamespace),
    position: () => readPosition(reader, scope),
    written: (from, to) => readWritten(reader, scope, from, to),
    async workloads() {
      reader.progress("reading workloads");
      const found = await readWorkloads(reader, scope);
      for (const { namespace } of found.workloads) sizes.set(namespace, (sizes.get(namespace) ?? 0) + 1);
      return found;
    },
    reread(workload) {
      confirmed.add(workload.uid);
      return rereadWorkload(reader, workload);
    },
    sources(workloads) {
      if (workloads.length > 0) reader.progress(`reading the config of ${counted(workloads.length, "workload")}`);
      return readSources(reader, scope, workloads);
    },
    async gather(needs) {
      const waiting = needs.filter(({ workload, canWait }) => canWait && !confirmed.has(workload.uid));
      const skipped = new Set(waiting.length > longQueue && !reader.readsAllPods ? waiting : []);
      const due = needs.filter((each) => !skipped.has(each));
      if (due.length > 0) reader.progress("reading pods");
      const facts = await readPodFacts(
        reader,
        scope,
        due.map(({ workload }) => workload),
        sizes,
      );
      await addNeighbours(reader, due, facts);
      for (const { workload, sources } of skipped) {
        waitingSources.set(workload.namespace, sources);
        unread.add(workload.uid);
        facts.set(workload.uid, { unread: true });
      }
      return facts;
    },
    inspect: (sources) => inspectSources(reader.api, sources),
    isFresh: ({ uid }, pods) => pods === "any" || !unread.has(uid) || confirmed.has(uid),
    confirm(workloads) {
      for (const { uid } of workloads) confirmed.add(uid);
      return Promise.resolve(waitingSources);
    },
    source: (namespace, id) => readSource(reader, namespace, id),
    pins: async (some) => readPins(reader, some ? await listScopeOf(reader, some) : scope),
    version: (source, name) => readVersion(reader, source, name),
    versionsInUse: (namespace) => readVersionsInUse(reader, namespace),
    covers: (namespace) => scope.includes(namespace),
  };
};

/** Workloads are read before their sources, so that a slow pass cannot stamp older config over newer. */
export async function takeSnapshot(
  view: ClusterView,
  vouchFor?: (found: Workloads) => Promise<Map<string, Unchanged>>,
): Promise<FullSnapshot> {
  const found = await view.workloads();
  const vouched = await vouchFor?.(found);
  return { ...found, vouched, sources: await view.sources(found.workloads.filter(({ uid }) => !vouched?.has(uid))) };
}
