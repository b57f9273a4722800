import type { Reader } from "../observe/reader.ts";
import { type SaveState, StateStore } from "../state/state-store.ts";
import { haltsEntry } from "../state/state.ts";

/** No watch may ever report these writes. One that lags by more than this many only costs a whole pass. */
const mostRoutine = 1000;

/** The state between the passes of one process, which tells its own writes from those of others. */
export class KeptState {
  #store: Promise<StateStore> | undefined;
  #isFresh = false;
  #saving: Promise<unknown> | undefined;
  /** The latest versions that this process wrote and that changed no halt. */
  #routine: (string | undefined)[] = [];

  constructor(private readonly reader: Pick<Reader, "api" | "stateNamespace">) {}

  read(): Promise<StateStore> {
    if (!this.#isFresh) {
      const open = (): Promise<StateStore> => StateStore.open(this.reader.api, this.reader.stateNamespace);
      this.#store = this.#store?.then((store) => store.refreshed(), open) ?? open();
      this.#isFresh = true;
    }
    return this.#store!;
  }

  /** The next read asks the API server whether it has changed. */
  doubt(): void {
    this.#isFresh = false;
  }

  /** Also where that cannot be told. */
  mayHaveHalt(): Promise<boolean> {
    return this.read()
      .then((store) => store.read(haltsEntry).some(({ liftedAt }) => liftedAt === undefined))
      .catch(() => true);
  }

  /** The same way to save, which also notes what it wrote. */
  noting(saveState: SaveState): SaveState {
    const save: SaveState = async (store, entry, value) => {
      const [version, halts] = [store.version, store.read(haltsEntry)];
      const isSaved = await saveState(store, entry, value);
      if (isSaved && store.version !== version && store.holds(haltsEntry, halts))
        this.#routine = [...this.#routine, store.version].slice(-mostRoutine);
      return isSaved;
    };
    return (...args) => {
      const saving = save(...args);
      this.#saving = saving.catch(() => undefined);
      return saving;
    };
  }

  /**
   * Whether a write that the watch reports may bear on namespaces that no pass is following. Every restart moves a
   * promotion on, and that must not cost a pass over the whole scope.
   */
  async isNews(version: string | undefined): Promise<boolean> {
    // The event may come before the answer to the write.
    await this.#saving;
    const isRoutine = this.#routine.includes(version);
    if (!isRoutine) this.doubt();
    return !isRoutine;
  }
}
