import type { Unchanged } from "../../core/verdict/drift.ts";
import { unique } from "../../util/lists.ts";

import { listScopeOf } from "../reader.ts";
import { openLiveView, type OpenView } from "../view.ts";
import type { WorkloadAddress } from "../workloads.ts";
import type { CacheContext } from "./events.ts";
import { PinCache } from "./pins.ts";
import { PodCache } from "./pods.ts";
import { SourceCache } from "./sources.ts";
import type { Watcher } from "./watcher.ts";
import { WorkloadCache } from "./workloads.ts";
import { WriteLog } from "./write-log.ts";

/** Up to this many consumers of a changed source get all their sources read at once, which saves a round trip. */
const fewConsumers = 8;

/**
 * The cluster as watches keep it. It is trusted only for "nothing to do": before a write, the pass has the view
 * confirm the decision with live reads, and the guarded patch vouches for the workload itself.
 */
export class ClusterCache {
  readonly pins = new PinCache();
  readonly #workloads: WorkloadCache;
  readonly #sources: SourceCache;
  readonly #pods: PodCache | undefined;
  readonly #writes: WriteLog;
  /** The workloads whose sources matched their stamps when they were last judged, by UID. */
  readonly #unchanged = new Map<string, Unchanged>();
  #verifying: Promise<unknown> | undefined;

  constructor(given: CacheContext, onStateChange: (version: string | undefined) => void) {
    const onGap = (namespace?: string): void => {
      this.#sources.forgetShared();
      this.pins.forget(namespace);
      given.listener.onGap(namespace);
    };
    const context = { ...given, listener: { ...given.listener, onGap } };
    this.#writes = new WriteLog(() => given.api.now());
    this.#workloads = new WorkloadCache(context, this.#writes);
    this.#sources = new SourceCache(context, {
      invalidate: (uids) => {
        for (const uid of uids) this.#unchanged.delete(uid);
      },
      areWorkloadsWatched: (namespace) => this.#workloads.isWatched(namespace),
      onStateChange,
      onVersionLost: (namespace) => this.pins.forget(namespace),
      onWatched: (...write) => this.#writes.noteSource(...write),
    });
    // A sidecar may read its own workload and no other.
    this.#pods = context.scope.workloads ? undefined : new PodCache(context);
  }

  /** Resolves once each watch is open, has failed or is slow, so that nothing falls between the first pass and the watches. */
  async started(): Promise<void> {
    await Promise.all(this.#watchers.map(({ started }) => started));
  }

  /** Before a pass: from now on, nothing that was read earlier counts as live. */
  beginPass({ judgesAll }: { judgesAll: boolean }): void {
    this.#sources.beginPass();
    if (!judgesAll) return;
    this.#unchanged.clear();
    this.#workloads.forgetServed();
  }

  /** Reads everything again, one collection at a time so that only one is in memory twice. */
  async resync(): Promise<void> {
    this.#sources.beginResync();
    for (const watcher of this.#watchers) await watcher.resync();
  }

  /** Resolves once each watch has given a reason to trust it, or what it keeps has been read again. It never throws. */
  async verify(): Promise<void> {
    this.#verifying ??= Promise.all(this.#watchers.map((watcher) => watcher.verify())).finally(() => {
      this.#verifying = undefined;
    });
    await this.#verifying;
  }

  /** Keeps the cache from showing a workload as it was before a write. */
  noteWrite(target: WorkloadAddress & { resourceVersion: string | undefined }): void {
    this.#workloads.noteOutdated(target);
  }

  readonly open: OpenView = async (given, namespaces) => {
    const reader = { ...given, cache: this.#workloads };
    const listScope = await listScopeOf(reader, namespaces);
    const live = await openLiveView(reader, namespaces);
    const confirmed = new Set<string>();
    const withLivePods = new Set<string>();

    return {
      ...live,
      unchanged: this.#unchanged,
      pins: (some = namespaces) => this.pins.read(some, live.pins),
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
      gather: async (needs) => {
        const cacheable = needs.filter(({ neighboursOf }) => neighboursOf.length === 0).map(({ workload }) => workload);
        const [sure, rest] = [true, false].map((wanted) =>
          cacheable.filter(({ uid }) => confirmed.has(uid) === wanted),
        );
        const found = new Map([
          ...(this.#pods?.factsOf(rest!) ?? []),
          ...((await this.#pods?.withLivePods(sure!)) ?? []),
        ]);
        const missing = needs.filter(({ workload }) => !found.has(workload.uid));
        for (const { uid } of sure!) withLivePods.add(uid);
        await live.confirm(missing.map(({ workload }) => workload).filter(({ uid }) => confirmed.has(uid)));
        const read = await live.gather(missing);
        for (const [uid, facts] of read) if (!facts.unread) withLivePods.add(uid);
        return new Map(
          needs.map(({ workload }) => [
            workload.uid,
            { ...(read.get(workload.uid) ?? found.get(workload.uid)), watched: this.#writes.factsOf(workload) },
          ]),
        );
      },
      isFresh: (workload, pods) =>
        confirmed.has(workload.uid) ||
        (this.#sources.isLive(workload) &&
          (withLivePods.has(workload.uid) || (pods !== "live" && live.isFresh(workload, pods)))),
    };
  };

  get #watchers(): Watcher[] {
    return [...this.#workloads.watchers, ...(this.#pods?.watchers ?? []), ...this.#sources.watchers];
  }
}
