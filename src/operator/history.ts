import {
  approvalEntry,
  freezeEntry,
  haltEntries,
  restartEntry,
  type StoredHistory,
  withEntries,
} from "../core/history/entries.ts";
import { decodeStamp, stampIn } from "../core/stamp/codec.ts";
import type { Context } from "../pass/context.ts";
import type { StateEntry } from "../state/entry.ts";
import { readHistory } from "../state/history.ts";
import { StateStore } from "../state/state-store.ts";
import { approvalsEntry, freezesEntry, haltsEntry } from "../state/state.ts";
import { messageOf } from "../util/errors.ts";

/**
 * The stored history, completed from what is in force and from the workloads' stamps. So a process that was killed
 * between an act and its entry leaves no gap.
 */
export async function wholeHistory(context: Context): Promise<StoredHistory & { errors: string[] }> {
  const { api, stateNamespace, policy } = context;
  const quiet = { ...context, warnOnce: () => undefined, scope: { ...context.scope, workloads: undefined } };
  const [stored, state, { workloads, errors }] = await Promise.all([
    readHistory(api, stateNamespace),
    StateStore.open(api, stateNamespace),
    context.openView(quiet).then((view) => view.workloads()),
  ]);
  const orNone = <T>(entry: StateEntry<T[]>): T[] => {
    try {
      return state.read(entry);
    } catch (error) {
      errors.push(messageOf(error));
      return [];
    }
  };
  const restarts = workloads.flatMap((workload) => {
    const last = stampIn(decodeStamp(workload.stampText, { policy, now: api.now() }))?.last;
    return last ? restartEntry(workload, last) : [];
  });
  const inForce = [
    ...orNone(haltsEntry).flatMap(haltEntries),
    ...orNone(freezesEntry).map(freezeEntry),
    ...orNone(approvalsEntry).map(approvalEntry),
  ];
  return { ...withEntries(stored, [...restarts, ...inForce]), errors };
}
