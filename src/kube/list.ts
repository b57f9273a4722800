import { setImmediate as nextTick } from "node:timers/promises";
import type { Query } from "./api.ts";
import { ApiError, ResponseTooLargeError } from "./errors.ts";
import { collectionRequest } from "./request.ts";
import type { ApiResponse, Transport } from "./transport.ts";

interface List<T> {
  kind?: unknown;
  metadata?: { continue?: string; resourceVersion?: string };
  items?: T[] | null;
}

interface PageRequest {
  limit: number;
  continue?: string;
}

interface Page<T> {
  items: T[];
  limit: number;
  next: string | undefined;
  resourceVersion: string | undefined;
  size: number;
}

const defaultPageSize = 500;
const maxRestarts = 3;
/** Several lists run at once, and each holds up to two pages as text and as objects. */
const maxPageBytes = 8 * 1024 * 1024;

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
  const { resourceVersion } = await readPage(transport, whole, { limit: 1 });
  if (!resourceVersion) throw transport.unexpected(collectionRequest("list", query, {}), "a list with a version");
  return resourceVersion;
}

async function readPages<T, R>(transport: Transport, query: Query, reduce: (item: T) => R | undefined): Promise<R[]> {
  const fullSize = query.pageSize ?? defaultPageSize;
  const pages: R[][] = [];
  let nextPage: Promise<Page<T>> | undefined = readPage(transport, query, { limit: query.firstPageSize ?? fullSize });
  while (nextPage) {
    const { items, next, size, limit, resourceVersion }: Page<T> = await nextPage;
    if (resourceVersion) query.onVersion?.(resourceVersion);
    const nextLimit: number =
      size < maxPageBytes / 4 ? Math.min(limit * (size < maxPageBytes / 32 ? 8 : 2), fullSize) : limit;
    nextPage = next ? readPage(transport, query, { limit: nextLimit, continue: next }) : undefined;
    // The request leaves now, so that the server prepares the next page while this one is reduced.
    if (nextPage) await Promise.race([nextTick(), nextPage]);
    // `splice` empties the page, which would otherwise keep its items in memory until the next page arrives.
    const reduced = items.splice(0).map((item) => reduce(item));
    pages.push(reduced.filter((each) => each !== undefined));
  }
  return pages.flat();
}

async function readPage<T>(transport: Transport, query: Query, position: PageRequest): Promise<Page<T>> {
  const { limit } = position;
  const maxBytes = query.givesUpAtBytes ?? (limit > 1 ? maxPageBytes : undefined);
  const from = query.mayLag && !position.continue ? "0" : undefined;
  const request = { ...collectionRequest("list", query, { ...position, resourceVersion: from }), maxBytes };
  let response: ApiResponse;
  try {
    response = await transport.send(request);
  } catch (error) {
    if (!(error instanceof ResponseTooLargeError) || limit === 1 || query.givesUpAtBytes) throw error;
    return readPage(transport, query, { ...position, limit: Math.ceil(limit / 4) });
  }

  const { kind, metadata, items } = response.body as List<T>;
  if (typeof kind !== "string" || !kind.endsWith("List") || !(items === null || Array.isArray(items))) {
    throw transport.unexpected(request, "a list");
  }
  if (position.continue && metadata?.continue === position.continue)
    throw transport.unexpected(request, "the next page");
  const { continue: next, resourceVersion } = metadata ?? {};
  return { items: items ?? [], limit, next, resourceVersion, size: response.size };
}
