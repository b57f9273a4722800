import { type HistoryEntry, restartEntries } from "../core/history/entries.ts";
import { abandon, type Decision, defer, noAction, restartOf } from "../core/verdict/decision.ts";
import { afterWrite, compacted, stampAsJudged } from "../core/verdict/next-stamp.ts";
import type { Snapshot } from "../observe/view.ts";
import { mostConflicts } from "../state/stamp-store.ts";
import type { Result } from "./effects.ts";
import { type PassOutcome, toOutcome } from "./result.ts";
import type { PassSettings, WorkloadFilter } from "./settings.ts";

/** The latest decision on each workload of one pass, before pacing, and what has been written. It reads and writes nothing. */
export class Ledger {
  /** What the writes so far add to the history. */
  readonly history: HistoryEntry[] = [];

  /** All are by workload UID, which stays the same when a workload is read again. */
  readonly #decisions = new Map<string, Decision>();
  readonly #conflicts = new Map<string, number>();
  /** The count in the stamp before this pass first wrote it. */
  readonly #written = new Map<string, number>();
  /** The hash of the config for which a commit or a notification has gone out. */
  readonly #sent = new Map<string, string>();
  readonly #standingBy = new Set<string>();

  constructor(private readonly facts: PassSettings["facts"]) {}

  /** The workloads that the filter leaves out are still judged, since their rollouts count toward waves and the budget. */
  applyFilter({ workloads, sources }: Snapshot, filter: WorkloadFilter | undefined): void {
    for (const workload of filter ? workloads : [])
      if (!filter!(workload, sources.get(workload.namespace)!)) this.#standingBy.add(workload.uid);
  }

  readonly isInFilter = ({ workload }: Decision): boolean => !this.#standingBy.has(workload.uid);

  decisions(): Decision[] {
    return [...this.#decisions.values()];
  }

  add(decisions: Decision[]): void {
    for (const decision of decisions) {
      const { uid } = decision.workload;
      const restart = restartOf(decision);
      const kept: Decision = !this.isInFilter(decision)
        ? { ...defer(decision, { type: "out-of-focus" }), action: noAction }
        : restart && this.#sent.get(uid) === restart.token.hash
          ? { ...decision, action: { ...restart, isSent: true } }
          : compacted(decision, this.facts);
      this.#decisions.set(uid, kept);
    }
  }

  /** Returns the decisions whose write conflicted. They leave the ledger until their workloads are judged again. */
  record(results: Result[]): Decision[] {
    return results.flatMap((result) => {
      const { decision } = result;
      const { workload, seen } = decision;
      if (result.type === "written") {
        if (!this.#written.has(workload.uid)) this.#written.set(workload.uid, seen.stamp?.count ?? 0);
        this.history.push(...restartEntries(workload, stampAsJudged(decision), result.stamp));
      }
      if (result.type !== "conflict") {
        this.add([result.type === "written" ? afterWrite(decision, result.stamp) : decision]);
        return [];
      }

      const restart = restartOf(decision);
      if (restart?.isSent) this.#sent.set(workload.uid, restart.token.hash);
      const attempts = (this.#conflicts.get(workload.uid) ?? 0) + 1;
      this.#conflicts.set(workload.uid, attempts);
      if (attempts < mostConflicts) this.#decisions.delete(workload.uid);
      else this.add([abandon(decision, "failed", { type: "conflict", attempts })]);
      return attempts < mostConflicts ? decision : [];
    });
  }

  get hasWritten(): boolean {
    return this.#written.size > 0;
  }

  readonly outcomeOf = (decision: Decision): PassOutcome => {
    const count = this.#written.get(decision.workload.uid);
    return count === undefined ? toOutcome(decision) : { ...toOutcome(decision), count, stamped: true };
  };
}
