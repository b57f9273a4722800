import type { History } from "../../core/model/workload.ts";
import { isAtRest } from "../../core/stamp/state.ts";
import type { Decision } from "../../core/verdict/decision.ts";
import type { Unchanged } from "../../core/verdict/drift.ts";
import { second } from "../../util/duration.ts";
import { unique } from "../../util/lists.ts";
import { listScopeOf, type Reader } from "../reader.ts";
import { openLiveView, type OpenView } from "../view.ts";
import type { WorkloadAddress } from "../workloads.ts";
import type { CacheContext } from "./events.ts";
import { PodCache } from "./pods.ts";
import { SourceCache } from "./sources.ts";
import type { Watcher } from "./watcher.ts";
import { WorkloadCache } from "./workloads.ts";

/** Up to this many consumers of a changed source get all their sources read at once, which saves a round trip. */
const fewConsumers = 8;
/** No pod can have been replaced since a write that is this recent, given that its time is rounded down. */
const justWritten = 2 * second;

/**
 * The cluster as watches keep it. It is trusted only for "nothing to do": before a write, the pass has the view
 * confirm the decision with live reads, and the guarded patch vouches for the workload itself.
 */
export class ClusterCache {
  readonly #workloads: WorkloadCache;
  readonly #sources: SourceCache;
  readonly #pods: PodCache | undefined;
  /** The workloads whose sources matched their stamps when they were last judged, by UID. */
  readonly unchanged = new Map<string, Unchanged>();

  constructor(given: CacheContext, onStateChange: () => void) {
    const onGap = (namespace?: string): void => {
      this.#sources.forgetShared();
      given.listener.onGap(namespace);
    };
    const context = { ...given, listener: { ...given.listener, onGap } };
    this.#workloads = new WorkloadCache(context);
    this.#sources = new SourceCache(context, {
      invalidate: (uids) => {
        for (const uid of uids) this.unchanged.delete(uid);
      },
      areWorkloadsWatched: (namespace) => this.#workloads.isWatched(namespace),
      onStateChange,
    });
    // A sidecar may read its own workload and no other.
    this.#pods = context.scope.workloads ? undefined : new PodCache(context);
  }

  /** Resolves once each watch is open or has failed, so that nothing falls between the first pass and the watches. */
  async started(): Promise<void> {
    await Promise.all(this.#watchers.map(({ started }) => started));
  }

  /** Before a pass: from now on, nothing that was read earlier counts as live. */
  beginPass({ judgesAll }: { judgesAll: boolean }): void {
    this.#sources.beginPass();
    if (!judgesAll) return;
    this.unchanged.clear();
    this.#workloads.forgetServed();
  }

  /** Reads everything again, one collection at a time so that only one is in memory twice. */
  async resync(): Promise<void> {
    this.#sources.beginResync();
    for (const watcher of this.#watchers) await watcher.resync();
  }

  /** Keeps the cache from showing a workload as it was before a write. */
  noteWrite(target: WorkloadAddress & { resourceVersion: string | undefined }): void {
    this.#workloads.noteOutdated(target);
  }

  /** Reads the changed sources of these namespaces, which a pass would do only once it has its Lease. */
  async prefetch(reader: Reader, namespaces: readonly string[]): Promise<void> {
    const view = await this.open(reader, namespaces);
    if (namespaces.every((namespace) => this.#workloads.isWatched(namespace)))
      await view.sources((await view.workloads()).workloads);
  }

  readonly open: OpenView = async (given, namespaces) => {
    const reader = { ...given, cache: this.#workloads };
    const listScope = await listScopeOf(reader, namespaces);
    const live = await openLiveView(reader, namespaces);
    const confirmed = new Set<string>();
    const withLivePods = new Set<string>();

    return {
      ...live,
      sources: (workloads) => {
        const consumers = this.#sources.consumersOfStale(unique(workloads.map(({ namespace }) => namespace)));
        const isFew = consumers.size <= fewConsumers;
        return this.#sources.read(
          reader,
          listScope,
          workloads,
          ({ uid }) => confirmed.has(uid) || (isFew && consumers.has(uid)),
        );
      },
      reread: (workload) => {
        confirmed.add(workload.uid);
        // Its sources have to be read after it.
        this.#sources.beginPass();
        return live.reread(workload);
      },
      confirm: (workloads) => {
        for (const { uid } of workloads) confirmed.add(uid);
        return this.#sources.read(reader, listScope, workloads, () => true);
      },
      histories: async (drifted) => {
        const cacheable = drifted.filter(
          ({ drift }) => !drift.changes.some(({ replacedImmutable }) => replacedImmutable),
        );
        const [sure, rest] = [true, false].map((wanted) =>
          cacheable.map(({ workload }) => workload).filter(({ uid }) => confirmed.has(uid) === wanted),
        );
        const cached = this.#pods?.histories(rest!) ?? new Map<string, History>();
        const found = new Map([...cached, ...((await this.#pods?.withLivePods(sure!)) ?? [])]);
        const missing = drifted.filter(({ workload }) => !found.has(workload.uid));
        for (const { uid } of sure!) withLivePods.add(uid);
        await live.confirm(missing.map(({ workload }) => workload).filter(({ uid }) => confirmed.has(uid)));
        const read = await live.histories(missing);
        for (const [uid, history] of read) if (!history.unread) withLivePods.add(uid);
        return new Map([...found, ...read]);
      },
      isConfirmed: (decision) =>
        confirmed.has(decision.workload.uid) ||
        (this.#sources.isLive(decision.workload) &&
          (withLivePods.has(decision.workload.uid) ||
            (live.isConfirmed(decision) && !restsOnPods(decision, given.api.now())))),
    };
  };

  get #watchers(): Watcher[] {
    return [...this.#workloads.watchers, ...(this.#pods?.watchers ?? []), ...this.#sources.watchers];
  }
}

/** Whether pods that the watch has not reported yet could make this decision wrong. */
function restsOnPods({ workload, stamp, restart, rollout, eviction, verdict }: Decision, now: number): boolean {
  if (eviction) return true;
  if (!restart) return stamp ? verdict.outcome !== "deferred" || !isAtRest(stamp) : verdict.outcome !== "adopted";
  const isPlain =
    stamp?.template === workload.template.fingerprint && !workload.stampWoundBack && rollout === undefined;
  return !isPlain || restart.changes.some(({ writtenAt }) => now - (writtenAt?.at ?? 0) >= justWritten);
}
