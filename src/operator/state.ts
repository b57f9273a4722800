import type { Context } from "../pass/context.ts";
import type { StateEntry } from "../state/entry.ts";
import { changeState, StateStore } from "../state/state-store.ts";

/** What a person's command does to the state. A dry run returns the value that it would have stored. */
export async function changeStored<T>(
  { api, stateNamespace, effects }: Context,
  entry: StateEntry<T>,
  change: (value: T) => T,
): Promise<T> {
  return changeState(effects.saveState, await StateStore.open(api, stateNamespace), entry, change);
}
