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
/** Several lists run at once, and each holds a page as text and as objects. */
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
  let position: PageRequest = { limit: query.firstPageSize ?? fullSize };
  for (;;) {
    const { items, next, size, limit, resourceVersion } = await readPage<T>(transport, query, position);
    if (resourceVersion) query.onVersion?.(resourceVersion);
    pages.push(items.map((item) => reduce(item)).filter((each) => each !== undefined));
    if (!next) return pages.flat();
    position = { limit: Math.min(limit * growthAfter(size), fullSize), continue: next };
  }
}

/** The factor by which the next page may grow and still stay well under the limit, if its objects are alike. */
function growthAfter(pageBytes: number): number {
  if (pageBytes < maxPageBytes / 32) return 8;
  return pageBytes < maxPageBytes / 4 ? 2 : 1;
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
