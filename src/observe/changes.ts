import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { KubeObject, Strings } from "../core/model/objects.ts";
import { providerClass, type SourceId, sourceId, type SourceKind, sourceKinds } from "../core/model/source.ts";
import { isAtMost, type Position, type Written } from "../core/verdict/mark.ts";
import { second } from "../util/duration.ts";
import { shortHash } from "../util/hash.ts";
import { entryOf } from "../util/lists.ts";
import { afterWaiting } from "./patience.ts";
import { type ListScope, type Reader } from "./reader.ts";

/*
 * Which sources have been written since an earlier pass. A list of their metadata would tell too, but it grows with the
 * cluster, and a last-applied annotation puts every value in it. A watch brings only what has changed.
 */

/** The API server sends a bookmark two seconds before it ends a watch, so a shorter one would get none. */
const watchSeconds = 3;
const longestReplay = 5 * second;

const cacheCatchUp = 250;

/** No source has this name, so a list by it is empty, and costs the API server one lookup. */
const nothing = "metadata.name=restamp-no-such-source";

/** Throws without the right to list sources. */
export async function readPosition({ api, policy, stateNamespace }: Reader, scope: ListScope): Promise<Position> {
  const sources: Strings = {};
  const read = async (kind: SourceKind): Promise<void> => {
    const query = {
      resource: sourceKinds[kind],
      namespace: scope.namespaces?.[0] ?? stateNamespace,
      fieldSelector: nothing,
      metadataOnly: true,
    };
    const versionOf = async (mayLag: boolean): Promise<string> => {
      let found = "";
      await api.list({ ...query, mayLag, onVersion: (version) => (found = version) }, () => undefined);
      return found;
    };
    // Watches are served from the API server's cache, so the version that one can reach is the cache's. From Kubernetes
    // 1.31 on, a consistent list makes that catch up with etcd. Elsewhere nothing shows that it has, so it gets a moment.
    const latest = await versionOf(false);
    const cached = await versionOf(true);
    sources[kind] = isAtMost(latest, cached) ? cached : await sleep(cacheCatchUp).then(() => versionOf(true));
  };
  await Promise.all(policy.sourceKinds.filter((kind) => kind !== providerClass).map(read));
  return { sources, selected: scope.selected && shortHash(scope.selected.join()) };
}

/** Throws unless it has seen every write between the two positions. */
export async function readWritten({ api }: Reader, scope: ListScope, from: Position, to: Position): Promise<Written> {
  if (from.selected !== to.selected) throw new Error("--namespace-selector matches other namespaces");
  const byNamespace = new Map<string, Set<SourceId>>();
  const replays = new AbortController();
  setMaxListeners(0, replays.signal);

  const replay = async (kind: SourceKind, namespace: string | undefined): Promise<void> => {
    const [since, until] = [from.sources[kind], to.sources[kind]];
    if (!isAtMost(since, until)) throw new Error(`the resourceVersion of ${sourceKinds[kind].plural} has gone back`);
    if (since === until) return;
    const query = { resource: sourceKinds[kind], namespace, metadataOnly: true, watchSeconds };
    for await (const { type, object } of api.watch<KubeObject>(query, since, replays.signal)) {
      const { metadata } = object;
      if (type !== "BOOKMARK")
        entryOf(byNamespace, metadata.namespace!, () => new Set()).add(sourceId(kind, metadata.name));
      if (isAtMost(until, metadata.resourceVersion)) return;
    }
    throw new Error(`the watch of ${sourceKinds[kind].plural} ended before it had caught up`);
  };

  const cancelDeadline = afterWaiting(longestReplay, () => replays.abort());
  try {
    const kinds = Object.keys(to.sources) as SourceKind[];
    await Promise.all(kinds.flatMap((kind) => (scope.namespaces ?? [undefined]).map((each) => replay(kind, each))));
    return { byNamespace, watched: scope.namespaces };
  } finally {
    cancelDeadline();
    replays.abort();
  }
}
