import type { HistoryEntry } from "../core/history/entries.ts";
import type { Strings } from "../core/model/objects.ts";
import type { SourceId } from "../core/model/source.ts";
import type { Workload } from "../core/model/workload.ts";
import type { WantedVersion } from "../core/pins/table.ts";
import type { Stamp } from "../core/stamp/state.ts";
import type { Decision } from "../core/verdict/decision.ts";
import { type LeaseFacts, type LeaseMemory, readLease } from "../kube/lease.ts";
import type { Reader } from "../observe/reader.ts";
import { type KeyFacts, readKey } from "../state/key.ts";
import type { StoredPinTable } from "../state/pin-table.ts";
import type { StampTarget } from "../state/stamp-store.ts";
import type { SaveState } from "../state/state-store.ts";

/** Every write that Restamp makes to workloads and to its own state. The live, dry-run and shadow modes implement it. */
export interface Effects {
  /** Runs one pass while no other does. The Lease tells it what earlier passes have noted. */
  withLease<T>(turn: Turn, work: (lease: LeaseFacts) => Promise<T>): Promise<T>;
  noteOnLease(notes: Strings): void;
  /** Restamp's own key, which is made if there is none. */
  ensureKey(): Promise<KeyFacts>;
  /** Returns false if another process has changed the state since it was read. The store then has that. */
  saveState: SaveState;
  /** Whether an admission webhook would change the pod template if a stamp were written. */
  wouldRoll(workload: Workload): Promise<boolean>;
  /** Writes the stamps, each together with its restart. A mode that writes nothing has no results. */
  writeStamps(decisions: Decision[]): Promise<Result[]>;
  /** Makes the next step of restarts that take several, and returns the decisions as they stand afterwards. */
  takeSteps(decisions: Decision[]): Promise<Decision[]>;
  createVersion(version: WantedVersion): Promise<void>;
  deleteVersion(namespace: string, id: SourceId): Promise<void>;
  /** With `isAwaited`, pods are about to be made that must get these pins, so the policy is given a moment to see them. */
  savePins(table: StoredPinTable, isAwaited: boolean): Promise<StoredPinTable>;
  /** Never throws. */
  recordHistory(entries: HistoryEntry[]): Promise<void>;
}

export interface Turn {
  /** Asks the pass to finish the patches that it has begun, and to start no more. */
  signal: AbortSignal;
  memory?: LeaseMemory;
  /** Is told of each workload that may have been written. */
  onWrite?: (workload: StampTarget) => void;
}

/** What came of writing one stamp. */
export type Result = { decision: Decision } & (
  | { type: "written"; stamp?: Stamp }
  /** The workload changed after it was read, so it has to be judged again. */
  | { type: "conflict" }
  /** The decision's verdict says why. */
  | { type: "abandoned" }
);

/** For `--dry-run` and the reports. It takes no Lease, and so keeps nobody waiting. */
export function dryRunEffects({ api, stateNamespace }: Pick<Reader, "api" | "stateNamespace">): Effects {
  return {
    withLease: async (_, work) => work(await readLease(api, stateNamespace)),
    noteOnLease: () => undefined,
    ensureKey: () => readKey(api, stateNamespace),
    saveState: () => Promise.resolve(true),
    wouldRoll: () => Promise.resolve(false),
    writeStamps: () => Promise.resolve([]),
    takeSteps: (decisions) => Promise.resolve(decisions),
    createVersion: () => Promise.resolve(),
    deleteVersion: () => Promise.resolve(),
    savePins: (table) => Promise.resolve(table),
    recordHistory: () => Promise.resolve(),
  };
}
