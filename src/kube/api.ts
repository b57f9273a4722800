import type { Resource } from "../core/model/objects.ts";
import type { Workload } from "../core/model/workload.ts";

export interface Address {
  resource: Resource;
  namespace?: string;
  name: string;
  subresource?: string;
}

export interface Query {
  resource: Resource;
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  metadataOnly?: boolean;
  /** Lets the API server answer from its cache, which may be a moment behind. Otherwise a selector scans etcd. */
  mayLag?: boolean;
  pageSize?: number;
  /** For objects that may be large: a smaller first page, from which the later ones grow. */
  firstPageSize?: number;
  /** Throw a ResponseTooLargeError at a page over this size, where a list would otherwise ask for a smaller page. */
  givesUpAtBytes?: number;
  /** The server ends a watch after this long, and not after the usual few minutes. */
  watchSeconds?: number;
  /** Is told the version of the list, to watch from. */
  onVersion?: (resourceVersion: string) => void;
}

export type PatchType = "merge" | "json";

export interface WriteOptions {
  /** Shrinks the reply. */
  metadataOnly?: boolean;
  /** Admission runs, and nothing is stored. */
  dryRun?: boolean;
}

export interface DeleteOptions {
  uid?: string;
  resourceVersion?: string;
  propagationPolicy?: "Background" | "Foreground";
}

export interface ServedResource {
  name: string;
  kind: string;
  namespaced: boolean;
}

export interface ExecResult {
  /** As in a shell, 127 means that there is no such program. */
  code: number;
  stdout: string;
}

export interface PodUrl {
  scheme: "http" | "https";
  port: number;
  path: string;
}

export interface WatchEvent<T> {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  object: T;
}

/** A Kubernetes API client that works on raw JSON. Every request has a deadline, and transient failures are retried. */
export interface Api {
  readonly server: string;
  /** The context's namespace, else the pod's, else `default`. */
  readonly defaultNamespace: string;
  /**
   * The API server's time in epoch milliseconds, from its `Date` header and the monotonic clock.
   * It is never ahead of the server, and up to a second behind it. Throws before the first response.
   */
  now(): number;
  /** `undefined` only when the API server itself says that this object does not exist. */
  get<T>(address: Address, options?: { metadataOnly?: boolean }): Promise<T | undefined>;
  /**
   * One consistent list. Each item is reduced as its page arrives, and `undefined` drops it.
   * An expired list starts over, so `reduce` may see an item twice and must have no side effects.
   */
  list<T, R>(query: Query, reduce: (item: T) => R | undefined): Promise<R[]>;
  create<T>(
    resource: Resource,
    namespace: string | undefined,
    body: object,
    options?: { dryRun?: boolean },
  ): Promise<T>;
  /** A merge patch unless `type` says otherwise. */
  patch<T>(address: Address, body: object, type?: PatchType, options?: WriteOptions): Promise<T>;
  replace<T>(address: Address, body: object, options?: WriteOptions): Promise<T>;
  /** For subresources such as `eviction`. A PodDisruptionBudget's 429 is thrown at once. */
  post<T>(address: Address, body: object): Promise<T>;
  /** Throws an error that matches `isNotFound` when the object is already gone. */
  delete(address: Address, options?: DeleteOptions): Promise<void>;
  /** Runs a command in a container of the pod. Throws an ApiError unless it is known how the command ended. */
  exec(pod: Address, container: string, command: string[]): Promise<ExecResult>;
  /** Sends one empty POST to the pod, and resolves to the application's status code. Any other answer is an ApiError. */
  postToPod(pod: Address, url: PodUrl): Promise<number>;
  getFromPod(pod: Address, url: PodUrl, signal: AbortSignal): Promise<number>;

  /** What a group version serves, or `undefined` when the cluster does not have it. */
  resources(apiVersion: string): Promise<ServedResource[] | undefined>;
  /**
   * Changes after `resourceVersion`, or from now on, over one connection that is never reopened.
   * It ends when the server ends it or `signal` aborts; an ERROR event throws.
   */
  watch<T>(
    query: Query,
    resourceVersion: string | undefined,
    signal: AbortSignal,
    onOpen?: () => void,
  ): AsyncIterable<WatchEvent<T>>;
  /** The collection's resourceVersion now, to start a watch from. */
  latestVersion(query: Query): Promise<string>;
  /** Ends every connection, and fails the requests that are still under way. */
  close(): void;
}

export function addressOf({ kind, namespace, name }: Pick<Workload, "kind" | "namespace" | "name">): Address {
  return { resource: kind.resource, namespace, name };
}
