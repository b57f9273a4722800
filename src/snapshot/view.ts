import type { Source, SourceId, Sources } from "../core/model/source.ts";
import type { History, Workload } from "../core/model/workload.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import type { Drifted } from "../core/verdict/drift.ts";
import { counted } from "../util/text.ts";
import { addNeighbours, readHistories } from "./history.ts";
import { listScopeOf, type Reader } from "./reader.ts";
import { readSource, readSources } from "./sources.ts";
import { readWorkloads, rereadWorkload, type Workloads } from "./workloads.ts";

/** How a pass reads the cluster. */
export interface ClusterView {
  /** The workloads that opted in. */
  workloads(): Promise<Workloads>;
  /** One of them as it is now. `undefined` when it is gone or has opted out. */
  reread(workload: Workload): Promise<ManagedWorkload | undefined>;
  /** The sources that these workloads need, by namespace. */
  sources(workloads: ManagedWorkload[]): Promise<Map<string, Sources>>;
  /** The pods and revisions of these workloads, by workload UID. */
  histories(
    drifted: Pick<Drifted, "workload" | "drift">[],
    options?: { live?: boolean },
  ): Promise<Map<string, History>>;
  /** One source, whether or not a workload uses it. `undefined` for a kind that is out of scope or is not read by name. */
  source(namespace: string, id: SourceId): Promise<Source | "absent" | undefined>;
  covers(namespace: string): boolean;
}

/** Opens a view of the whole scope, or of these namespaces in it. */
export type OpenView = (reader: Reader, namespaces?: readonly string[]) => Promise<ClusterView>;

export interface Snapshot {
  workloads: ManagedWorkload[];
  /** By namespace. */
  sources: Map<string, Sources>;
}

/** Asks the API server for everything. */
export const openLiveView: OpenView = async (reader, namespaces) => {
  const scope = await listScopeOf(reader, namespaces);
  return {
    workloads() {
      reader.progress("reading workloads");
      return readWorkloads(reader, scope);
    },
    reread: (workload) => rereadWorkload(reader, workload),
    sources(workloads) {
      if (workloads.length > 0) reader.progress(`reading the config of ${counted(workloads.length, "workload")}`);
      return readSources(reader, scope, workloads);
    },
    async histories(drifted) {
      if (drifted.length > 0) reader.progress("reading pods");
      const histories = await readHistories(
        reader,
        scope,
        drifted.map(({ workload }) => workload),
      );
      await addNeighbours(reader, drifted, histories);
      return histories;
    },
    source: (namespace, id) => readSource(reader, namespace, id),
    covers: (namespace) => scope.includes(namespace),
  };
};

/** Workloads are read before their sources, so that a slow pass cannot stamp older config over newer. */
export async function takeSnapshot(view: ClusterView): Promise<Snapshot & Pick<Workloads, "errors" | "lists">> {
  const { workloads, errors, lists } = await view.workloads();
  return { workloads, errors, lists, sources: await view.sources(workloads) };
}
