import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import pMap from "p-map";
import type { Cause } from "../core/model/causes.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { abandon, compacted, type Decision, defer } from "../core/verdict/decision.ts";
import { type Diff, obstructed, type Unchanged } from "../core/verdict/drift.ts";
import { parallelGets } from "../observe/reader.ts";
import type { ClusterView, FullSnapshot, Snapshot } from "../observe/view.ts";
import { messageOf } from "../util/errors.ts";
import type { WriteResult } from "./apply.ts";
import type { WorkloadFilter } from "./context.ts";

/** A rollout's status changes often, and every change is a conflict. */
const mostConflicts = 8;
const sliceSize = 500;

/** The latest decision on each workload of one pass, before pacing. */
export class Plan {
  /** Reads that failed before their workloads were known. */
  readonly readErrors: string[];
  /** All are by workload UID, which stays the same when a workload is read again. */
  readonly #decisions = new Map<string, Decision>();
  readonly #conflictCounts = new Map<string, number>();
  readonly #filteredOut: Set<string>;
  #first: Snapshot | undefined;
  #conflicts: Decision[] = [];
  #doubted: ManagedWorkload[] = [];

  constructor({ workloads, sources, errors }: FullSnapshot, filter: WorkloadFilter | undefined) {
    this.#first = { workloads, sources };
    this.readErrors = errors;
    const others = filter ? workloads.filter((workload) => !filter(workload, sources.get(workload.namespace)!)) : [];
    this.#filteredOut = new Set(others.map(({ uid }) => uid));
  }

  readonly isInFilter = ({ workload }: Decision): boolean => !this.#filteredOut.has(workload.uid);

  decisions(): Decision[] {
    return [...this.#decisions.values()];
  }

  /** A workload outside the filter is not written to, and its restart takes no place in the budget. */
  add(decisions: Decision[]): void {
    for (const decision of decisions) {
      const standsBy = !this.isInFilter(decision);
      const kept = standsBy ? { ...defer(decision, { type: "out-of-focus" }), events: undefined } : compacted(decision);
      this.#decisions.set(decision.workload.uid, kept);
    }
  }

  record(writes: WriteResult[]): void {
    for (const { decision, conflicted } of writes) {
      const { uid } = decision.workload;
      const attempts = conflicted ? (this.#conflictCounts.get(uid) ?? 0) + 1 : 0;
      if (!conflicted) this.add([decision]);
      else if (attempts === mostConflicts) this.add([abandon(decision, "failed", { type: "conflict", attempts })]);
      else {
        this.#conflictCounts.set(uid, attempts);
        this.#decisions.delete(uid);
        this.#conflicts.push(decision);
      }
    }
  }

  /** Sets aside decisions that have to be made again from live reads, and tells whether there are any. */
  doubt(decisions: Decision[]): boolean {
    this.#doubted = decisions.filter(this.isInFilter).map(({ workload }) => workload);
    return this.#doubted.length > 0;
  }

  /** What the next round has to judge: the whole snapshot at first, and then what must be read again. */
  async unjudged(view: ClusterView): Promise<Snapshot> {
    const first = this.#first;
    this.#first = undefined;
    if (first) return first;
    const workloads = this.#doubted.splice(0);
    return workloads.length > 0 ? { workloads, sources: await view.confirm(workloads) } : this.#rereadConflicts(view);
  }

  /** Reads the workloads that conflicted, and then their sources. One that is gone or has opted out leaves the plan. */
  async #rereadConflicts(view: ClusterView): Promise<Snapshot> {
    const reread = (decision: Decision): Promise<ManagedWorkload | undefined> =>
      view.reread(decision.workload).catch((error: unknown) => {
        this.add([abandon(decision, "failed", { type: "read", error: messageOf(error) })]);
        return undefined;
      });
    const found = await pMap(this.#conflicts.splice(0), reread, { concurrency: parallelGets });
    const workloads = found.filter((workload) => workload !== undefined);
    return { workloads, sources: await view.sources(workloads) };
  }
}

/** `unchanged` is a cache's memory of earlier passes. It drops a workload when one of that workload's sources changes. */
export function diffEach(
  workloads: ManagedWorkload[],
  unchanged: Map<string, Unchanged> | undefined,
  step: (workload: ManagedWorkload) => Diff,
): Promise<Diff[]> {
  const remembering = (workload: ManagedWorkload): Diff => {
    const earlier = unchanged?.get(workload.uid);
    const found = earlier?.workload === workload ? earlier : step(workload);
    if (found.type === "unchanged") unchanged?.set(workload.uid, found);
    return found;
  };
  return mapInSlices(workloads, remembering, (workload, cause) => obstructed(workload, "failed", cause));
}

export function decideEach(diffs: Diff[], step: (found: Diff) => Decision): Promise<Decision[]> {
  return mapInSlices(diffs, step, ({ workload }, cause) => ({
    workload,
    verdict: { outcome: "failed", cause, changed: [] },
  }));
}

/**
 * An error costs only its own workload. The slices let the Lease be renewed, and probes be answered, while a large
 * fleet is judged.
 */
async function mapInSlices<T, R>(
  items: T[],
  step: (item: T) => R,
  onError: (item: T, cause: Cause) => R,
): Promise<R[]> {
  const results: R[] = [];
  for (const [index, item] of items.entries()) {
    if (index > 0 && index % sliceSize === 0) await yieldToEventLoop();
    try {
      results.push(step(item));
    } catch (error) {
      results.push(onError(item, { type: "internal", error: messageOf(error) }));
    }
  }
  return results;
}
