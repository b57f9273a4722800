import type { Query } from "./api.ts";
import { collectionCall } from "./call.ts";
import { maxReplyBytes, OversizedError } from "./endpoint.ts";
import { ApiError } from "./errors.ts";
import type { Transport } from "./transport.ts";

interface List<T> {
  kind?: unknown;
  metadata?: { continue?: string; resourceVersion?: string };
  items?: T[] | null;
}

interface Page<R> {
  kept: R[];
  next: string | undefined;
  resourceVersion: string | undefined;
  size: number;
}

const defaultPageSize = 500;
const maxRestarts = 3;

export async function list<T, R>(transport: Transport, query: Query, reduce: (item: T) => R | undefined): Promise<R[]> {
  for (let restarts = 0; ; restarts++) {
    try {
      return await readPages(transport, query, reduce);
    } catch (error) {
      // A 410 offers a token to carry on with, but the pages would no longer form one snapshot.
      if (!(error instanceof ApiError && error.status === 410) || restarts === maxRestarts) throw error;
    }
  }
}

export async function latestVersion(transport: Transport, query: Query): Promise<string> {
  // With a selector, the server would scan the collection for its one item. The version is the same without.
  const whole = { resource: query.resource, namespace: query.namespace, metadataOnly: true };
  const { resourceVersion } = await readPage(transport, whole, { limit: 1 }, () => undefined);
  if (!resourceVersion) throw transport.unexpected(collectionCall("list", query, {}), "a list with a version");
  return resourceVersion;
}

async function readPages<T, R>(transport: Transport, query: Query, reduce: (item: T) => R | undefined): Promise<R[]> {
  const fullSize = query.pageSize ?? defaultPageSize;
  const pages: R[][] = [];
  let limit = fullSize;
  let next: string | undefined;
  for (;;) {
    try {
      const page = await readPage(transport, query, { limit, continue: next }, reduce);
      pages.push(page.kept);
      if (!page.next) return pages.flat();
      next = page.next;
      if (page.size < maxReplyBytes / 4) limit = Math.min(limit * 2, fullSize);
    } catch (error) {
      // 500 objects of a megabyte each would not even fit in a string.
      if (!(error instanceof OversizedError) || limit === 1) throw error;
      limit = Math.ceil(limit / 4);
    }
  }
}

/** Returns nothing of the page itself, which can therefore be freed while the next one arrives. */
async function readPage<T, R>(
  transport: Transport,
  query: Query,
  position: { limit: number; continue?: string },
  reduce: (item: T) => R | undefined,
): Promise<Page<R>> {
  const call = collectionCall("list", query, position);
  const { body, size } = await transport.send(call);
  const { kind, metadata, items } = body as List<T>;
  if (typeof kind !== "string" || !kind.endsWith("List") || !(items === null || Array.isArray(items))) {
    throw transport.unexpected(call, "a list");
  }
  if (position.continue && metadata?.continue === position.continue) throw transport.unexpected(call, "the next page");

  const kept = (items ?? []).map((item) => reduce(item)).filter((reduced) => reduced !== undefined);
  return { kept, next: metadata?.continue, resourceVersion: metadata?.resourceVersion, size };
}
