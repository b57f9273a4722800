import type { Api, Query } from "../../kube/api.ts";
import { second } from "../../util/duration.ts";
import { afterWaiting } from "../patience.ts";

const watchSeconds = 1;
const longestReplay = 5 * second;

/**
 * Whether a collection is unchanged since a version, without listing it. A second watch replays the events since then,
 * and the server ends it after a moment. Only a watch that ran for that long, ended, and brought no event is proof.
 */
export async function isUnchangedSince(api: Api, query: Query, version: string, signal: AbortSignal): Promise<boolean> {
  const replay = new AbortController();
  const stop = (): void => replay.abort();
  signal.addEventListener("abort", stop);
  const cancelDeadline = afterWaiting(longestReplay, stop);
  const began = performance.now();
  try {
    for await (const { type } of api.watch({ ...query, watchSeconds }, version, replay.signal)) {
      if (type !== "BOOKMARK") return false;
    }
    return !replay.signal.aborted && performance.now() - began > (watchSeconds * second) / 2;
  } finally {
    signal.removeEventListener("abort", stop);
    cancelDeadline();
  }
}
