import * as v from "valibot";
import {
  historyEntry,
  type HistoryEntry,
  mostEntries,
  type StoredHistory,
  storedTime,
  withEntries,
  withinBounds,
} from "../core/history/entries.ts";
import { historyConfigMapName } from "../core/model/names.ts";
import type { Api } from "../kube/api.ts";
import { messageOf } from "../util/errors.ts";
import { type StateEntry, StateStore } from "./state-store.ts";

const storedHistory: StateEntry<StoredHistory> = {
  name: "history",
  schema: v.object({ entries: v.array(historyEntry), droppedUntil: v.optional(storedTime) }),
  empty: { entries: [] },
  bounded: withinBounds,
};

export async function readHistory(api: Api, namespace: string): Promise<StoredHistory> {
  return (await StateStore.open(api, namespace, historyConfigMapName)).read(storedHistory);
}

/** Where a pass or a command puts its entries. It never throws: the history must not keep anything from happening. */
export type RecordHistory = (entries: HistoryEntry[]) => Promise<void>;

/** Writes entries to the history. Those that could not be written go with the next ones. */
export class HistoryWriter {
  #store: StateStore | undefined;
  #unwritten: HistoryEntry[] = [];
  #writing = Promise.resolve();

  constructor(
    private readonly api: Api,
    private readonly namespace: string,
    private readonly warn: (message: string) => void,
  ) {}

  add(entries: HistoryEntry[]): void {
    this.#unwritten = [...this.#unwritten, ...entries].slice(-2 * mostEntries);
  }

  readonly record: RecordHistory = (entries) => {
    this.add(entries);
    return this.flush();
  };

  flush(): Promise<void> {
    return (this.#writing = this.#writing.then(() => this.#write()));
  }

  async #write(): Promise<void> {
    const entries = this.#unwritten.splice(0);
    if (entries.length === 0) return;
    try {
      this.#store ??= await StateStore.open(this.api, this.namespace, historyConfigMapName);
      await this.#store.update(storedHistory, (history) => withEntries(history, entries));
    } catch (error) {
      this.#store = undefined;
      this.#unwritten.unshift(...entries);
      this.warn(`the history is not kept: ${messageOf(error)}`);
    }
  }
}
