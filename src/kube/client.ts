import type { Resource } from "../core/model/objects.ts";
import type {
  Address,
  Api,
  DeleteOptions,
  ExecResult,
  PatchType,
  PodUrl,
  Query,
  ServedResource,
  WatchEvent,
  WriteOptions,
} from "./api.ts";
import { ApiError, isNotFound } from "./errors.ts";
import { latestVersion, list } from "./list.ts";
import { exec, getFromPod, postToPod } from "./pod-access.ts";
import type { ApiRequest } from "./request.ts";
import type { Transport } from "./transport.ts";
import { watch } from "./watch.ts";

const patchContentTypes: Record<PatchType, string> = {
  merge: "application/merge-patch+json",
  json: "application/json-patch+json",
};

interface Named {
  metadata?: { name?: string };
}

export class Client implements Api {
  readonly server: string;

  constructor(
    private readonly transport: Transport,
    readonly defaultNamespace: string,
  ) {
    this.server = transport.endpoint.server;
  }

  now(): number {
    return this.transport.endpoint.clock.now();
  }

  async get<T>(address: Address, options?: { metadataOnly?: boolean }): Promise<T | undefined> {
    try {
      return await this.#sendForObject<T>({ verb: "get", ...address, ...options });
    } catch (error) {
      const missing = isNotFound(error) ? error.subject : undefined;
      if (missing?.plural === address.resource.plural && missing.name === address.name) return undefined;
      throw error;
    }
  }

  list<T, R>(query: Query, reduce: (item: T) => R | undefined): Promise<R[]> {
    return list(this.transport, query, reduce);
  }

  create<T>(
    resource: Resource,
    namespace: string | undefined,
    body: object,
    options?: { dryRun?: boolean },
  ): Promise<T> {
    const parameters = { dryRun: options?.dryRun ? "All" : undefined };
    // With `generateName`, a retry would create a second object instead of a conflict.
    const nonIdempotent = !(body as Named).metadata?.name && !options?.dryRun;
    return this.#send({ verb: "create", resource, namespace, body, parameters, nonIdempotent });
  }

  patch<T>(address: Address, body: object, type: PatchType = "merge", options?: WriteOptions): Promise<T> {
    return this.#write({ verb: "patch", ...address, body, contentType: patchContentTypes[type] }, options);
  }

  replace<T>(address: Address, body: object, options?: WriteOptions): Promise<T> {
    return this.#write({ verb: "update", ...address, body }, options);
  }

  post<T>(address: Address, body: object): Promise<T> {
    return this.#send({ verb: "create", ...address, body });
  }

  async delete(address: Address, { uid, resourceVersion, propagationPolicy }: DeleteOptions = {}): Promise<void> {
    const body = {
      apiVersion: "v1",
      kind: "DeleteOptions",
      preconditions: { uid, resourceVersion },
      propagationPolicy,
    };
    await this.#send({ verb: "delete", ...address, body });
  }

  exec(pod: Address, container: string, command: string[]): Promise<ExecResult> {
    return exec(this.transport, pod, container, command);
  }

  postToPod(pod: Address, url: PodUrl): Promise<number> {
    return postToPod(this.transport, pod, url);
  }

  getFromPod(pod: Address, url: PodUrl, signal: AbortSignal): Promise<number> {
    return getFromPod(this.transport, pod, url, signal);
  }

  async resources(apiVersion: string): Promise<ServedResource[] | undefined> {
    const request: ApiRequest = { verb: "get", resource: { apiVersion } };
    try {
      const { kind, resources } = await this.#send<{ kind?: string; resources?: ServedResource[] | null }>(request);
      if (kind !== "APIResourceList") throw this.transport.unexpected(request, "a list of resources");
      return (resources ?? []).map(({ name, kind, namespaced }) => ({ name, kind, namespaced }));
    } catch (error) {
      // For an unknown group the API server answers 404 without a Status, so `isNotFound` does not match.
      if (error instanceof ApiError && error.status === 404) return undefined;
      throw error;
    }
  }

  watch<T>(
    query: Query,
    resourceVersion: string | undefined,
    signal: AbortSignal,
    onOpen?: () => void,
  ): AsyncIterable<WatchEvent<T>> {
    return watch<T>(this.transport, query, resourceVersion, signal, onOpen);
  }

  latestVersion(query: Query): Promise<string> {
    return latestVersion(this.transport, query);
  }

  close(): void {
    this.transport.close();
  }

  #write<T>(request: ApiRequest, { metadataOnly, dryRun }: WriteOptions = {}): Promise<T> {
    return this.#sendForObject({ ...request, metadataOnly, parameters: { dryRun: dryRun ? "All" : undefined } });
  }

  async #send<T>(request: ApiRequest): Promise<T> {
    return (await this.transport.send(request)).body as T;
  }

  /** Checks the name in the response. Unrelated JSON from a proxy would otherwise look like an object with no data. */
  async #sendForObject<T>(request: ApiRequest): Promise<T> {
    const object = await this.#send<T & Named>(request);
    if (object.metadata?.name !== request.name) throw this.transport.unexpected(request, "that object");
    return object;
  }
}
