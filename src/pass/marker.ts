import type { DecisionContext } from "../core/model/policy.ts";
import type { Decision } from "../core/verdict/decision.ts";
import type { Unchanged } from "../core/verdict/drift.ts";
import { type Listed, type Mark, nextMark, type Position, voucher, type Written } from "../core/verdict/mark.ts";
import type { ClusterView } from "../observe/view.ts";
import type { Workloads } from "../observe/workloads.ts";
import { marksIn, notesOf } from "../state/marks.ts";
import { messageOf } from "../util/errors.ts";
import { shortHash } from "../util/hash.ts";
import { counted } from "../util/text.ts";
import type { Effects } from "./effects.ts";
import type { Pinner } from "./pinner.ts";
import type { Marking, PassSettings } from "./settings.ts";

/** The mark that one pass finds, and the one that it leaves. The decisions are in `core/verdict/mark.ts`. */
export class Marker {
  readonly #id: string;
  readonly #earlier: Mark | undefined;
  readonly #others: Mark[];
  /** What has been written since the earlier mark, or why everything has to be read. */
  readonly #written: Promise<Written | string>;
  #position: Position | undefined;
  #readAt: number;
  #lists: Listed[] = [];

  /** The watch runs while the workloads are listed. The earlier mark is taken off, so a pass that fails leaves none. */
  constructor(
    view: ClusterView,
    private readonly effects: Effects,
    { facts, notes, clock }: PassSettings,
    private readonly marking: Marking,
  ) {
    const { key, keyError, installedAt, isGuest } = facts;
    const marks = marksIn(notes);
    this.#id = shortHash(JSON.stringify([marking.id, key?.id, keyError, installedAt, isGuest]));
    this.#earlier = marks.find(({ id }) => id === this.#id);
    this.#others = marks.filter(({ id }) => id !== this.#id);
    this.#readAt = clock();
    this.#written = this.#replay(view).catch(messageOf);
    effects.noteOnLease(notesOf(this.#others));
  }

  /** The workloads whose sources need not be read, by UID. */
  async vouchFor(
    { workloads, lists }: Workloads,
    context: DecisionContext,
    pinner?: Pinner,
  ): Promise<Map<string, Unchanged>> {
    const vouched = new Map<string, Unchanged>();
    const written = await this.#written;
    this.#lists = lists;
    // A halt makes a workload worth a look although nothing about it has changed.
    if (typeof written === "string" || context.halted) {
      this.marking.debug(`reading every source: ${typeof written === "string" ? written : "a change is halted"}`);
      return vouched;
    }

    this.#readAt = this.#earlier!.readAt;
    const vouch = voucher(this.#earlier!, written, context);
    for (const workload of workloads) {
      const found = vouch(workload);
      if (found && pinner?.isStillSettled(found, context) !== false) vouched.set(workload.uid, found);
    }
    this.marking.debug(
      `reading the sources of ${workloads.length - vouched.size} of ${counted(workloads.length, "workload")}`,
    );
    return vouched;
  }

  /** For a pass that has ended with no error. */
  leave(decisions: Decision[]): void {
    const start = this.#position && { id: this.#id, readAt: this.#readAt, ...this.#position };
    const mark = start && nextMark(start, this.#lists, decisions);
    if (mark) this.effects.noteOnLease(notesOf([...this.#others, mark]));
  }

  async #replay(view: ClusterView): Promise<Written | string> {
    this.#position = await view.position();
    if (!this.#earlier) return "no pass with these settings has left a mark";
    // Two processes may see the API server's time a second apart, in either order.
    if (Math.abs(this.#readAt - this.#earlier.readAt) >= (this.marking.resync || Infinity)) return "--resync is due";
    return view.written(this.#earlier, this.#position);
  }
}
