import { groupBy } from "../util/lists.ts";

/** The namespaces that a pass covers. `undefined` stands for the whole scope. */
export type Coverage = readonly string[] | undefined;

/** Brings what is kept by namespace up to date with a pass. What that pass did not cover stays. */
export function renew<T>(kept: Map<string, T>, only: Coverage, fresh: Iterable<[string, T]>): void {
  if (only) for (const namespace of only) kept.delete(namespace);
  else kept.clear();
  for (const [namespace, value] of fresh) kept.set(namespace, value);
}

export function byNamespace<T extends { namespace: string }, R>(items: T[], sum: (some: T[]) => R): [string, R][] {
  return [...groupBy(items, ({ namespace }) => namespace)].map(([namespace, some]) => [namespace, sum(some)]);
}
