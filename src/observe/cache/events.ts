import type { Reader, Scope } from "../reader.ts";
import type { WatchContext } from "./watcher.ts";

/** What the cache tells its user. */
export interface CacheListener {
  /** A source changed that workloads in this namespace depend on. `key` names it. */
  onSourceChange(namespace: string, key: string): void;
  /** A source changed that nothing is known to depend on, in a namespace whose workloads are not watched. */
  onUnknownChange(namespace: string): void;
  /** A workload here is new or gone, or differs in more than its status. */
  onWorkloadChange(namespace: string): void;
  /** A pod, a revision or a workload's status changed here. */
  onProgress(namespace: string): void;
  /** Anything may have changed, in this namespace or anywhere. */
  onGap(namespace?: string): void;
  onRepaired(resource: string, count: number): void;
}

export type CacheContext = Reader & WatchContext & { listener: CacheListener };

/** The namespaces to watch one by one. `undefined` is the whole cluster. */
export function watchedNamespaces({ namespaces, ignoredNamespaces }: Scope): string[] | undefined {
  return namespaces?.filter((name) => !ignoredNamespaces.includes(name));
}
