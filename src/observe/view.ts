import type { Policy } from "../core/model/policy.ts";
import type { Source, SourceId, Sources } from "../core/model/source.ts";
import type { History, Workload } from "../core/model/workload.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import type { Decision } from "../core/verdict/decision.ts";
import type { Drifted } from "../core/verdict/drift.ts";
import { directStrategyFor, strategyFor } from "../core/verdict/input.ts";
import { counted } from "../util/text.ts";
import { addNeighbours, readHistories } from "./pods.ts";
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
  histories(drifted: Drifted[]): Promise<Map<string, History>>;
  /** Whether the decision rests on live reads wherever older ones could make it wrong. Only then is it carried out. */
  isConfirmed(decision: Decision): boolean;
  /** The sources of these workloads as the API server has them. From now on their histories are read live too. */
  confirm(workloads: ManagedWorkload[]): Promise<Map<string, Sources>>;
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
    async histories(drifted) {
      const waiting = reader.dryRun
        ? []
        : drifted.filter((each) => !confirmed.has(each.workload.uid) && canWait(each, reader.policy));
      const skipped = new Set(waiting.length > longQueue ? waiting : []);
      const needed = drifted.filter((each) => !skipped.has(each));
      if (needed.length > 0) reader.progress("reading pods");
      const histories = await readHistories(
        reader,
        scope,
        needed.map(({ workload }) => workload),
        sizes,
      );
      await addNeighbours(reader, needed, histories);
      for (const { workload, sources } of skipped) {
        waitingSources.set(workload.namespace, sources);
        unread.add(workload.uid);
        histories.set(workload.uid, { unread: true });
      }
      return histories;
    },
    // Noting that a restart waits takes no pods.
    isConfirmed: ({ workload: { uid }, restart }) => !restart || !unread.has(uid) || confirmed.has(uid),
    confirm(workloads) {
      for (const { uid } of workloads) confirmed.add(uid);
      return Promise.resolve(waitingSources);
    },
    source: (namespace, id) => readSource(reader, namespace, id),
    covers: (namespace) => scope.includes(namespace),
  };
};

/** Its sources changed and nothing else has happened to it, so without its pods the verdict is a plain restart. */
function canWait({ workload, stamp, drift }: Drifted, policy: Policy): boolean {
  return (
    drift.changes.length > 0 &&
    drift.changes.every(({ unmounted }) => !unmounted) &&
    stamp?.template === workload.template.fingerprint &&
    stamp.rollout.type === "none" &&
    stamp.stalePods.type === "none" &&
    (workload.template.token?.count ?? 0) === stamp.count &&
    !workload.stampWoundBack &&
    !workload.reload &&
    workload.progress.wanted > 0 &&
    strategyFor(workload, policy).name === directStrategyFor(workload, policy).name &&
    directStrategyFor(workload, policy).changesTemplate === true
  );
}

/** Workloads are read before their sources, so that a slow pass cannot stamp older config over newer. */
export async function takeSnapshot(view: ClusterView): Promise<FullSnapshot> {
  const { workloads, errors, lists } = await view.workloads();
  return { workloads, errors, lists, sources: await view.sources(workloads) };
}
