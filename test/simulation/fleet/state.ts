import { isDeepStrictEqual } from "node:util";
import type { Cluster } from "../simulated/store.ts";

// The ConfigMap restamp-state, as a person or a tool would read and change it.

const name = "restamp-state";
type List = "halts" | "promotions" | "freezes" | "approvals";

export function stored(cluster: Cluster, list: List): any[] {
  const text = cluster.store("restamp").get("ConfigMap", name)?.data?.[list];
  return text ? JSON.parse(text).value : [];
}

export function overwrite(cluster: Cluster, list: List, value: object[]): void {
  const store = cluster.store("restamp");
  const state = store.get("ConfigMap", name);
  if (!state || isDeepStrictEqual(stored(cluster, list), value)) return;
  store.put({ ...state, data: { ...state.data, [list]: JSON.stringify({ v: 2, value }) } });
}

/** Deletes it, or empties it as `kubectl replace` does. Tells whether there was one to lose. */
export function loseState(cluster: Cluster, deletes: boolean): boolean {
  const store = cluster.store("restamp");
  const state = store.get("ConfigMap", name);
  if (deletes) store.delete("ConfigMap", name);
  else if (state) store.put({ ...state, data: undefined });
  return state !== undefined;
}
