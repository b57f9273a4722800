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
import { stateEntry } from "./entry.ts";
import { changeState, saveState, StateStore } from "./state-store.ts";

const storedHistory = stateEntry<StoredHistory>(
  "history",
  v.object({ entries: v.array(historyEntry), droppedUntil: v.optional(storedTime) }),
  { entries: [] },
);

export async function readHistory(api: Api, namespace: string): Promise<StoredHistory> {
  return (await StateStore.open(api, namespace, historyConfigMapName)).read(storedHistory);
}

/** Writes entries to the history. It never throws, since the history must not keep anything from happening: those that could not be written go with the next ones. */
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

  flush(): Promise<void> {
    return (this.#writing = this.#writing.then(() => this.#write()));
  }

  async #write(): Promise<void> {
    const entries = this.#unwritten.splice(0);
    if (entries.length === 0) return;
    try {
      this.#store ??= await StateStore.open(this.api, this.namespace, historyConfigMapName);
      await changeState(saveState, this.#store, storedHistory, (history) =>
        withinBounds(withEntries(history, entries)),
      );
    } catch (error) {
      this.#store = undefined;
      this.#unwritten.unshift(...entries);
      this.warn(`the history is not kept: ${messageOf(error)}`);
    }
  }
}
