import type { KubeObject } from "../../core/model/objects.ts";
import type { Query, WatchEvent } from "../../kube/api.ts";
import { ApiError } from "../../kube/errors.ts";
import { minute, second } from "../../util/duration.ts";
import { messageOf } from "../../util/errors.ts";
import type { Logger } from "../../util/logger.ts";
import { backoff, pause } from "../../util/sleep.ts";
import type { Reader } from "../reader.ts";

export interface WatchHandlers {
  /** Reads whatever the watch will keep up to date, and returns the version to watch from. */
  sync(): Promise<string>;
  onEvent(type: WatchEvent<unknown>["type"], object: KubeObject): void;
  /** The watch is open again, after a time in which nothing could be trusted. */
  onResumed(): void;
  onDenied(error: ApiError): void;
}

export type WatchContext = Pick<Reader, "api"> & { signal: AbortSignal; log: Logger };

/** A watch that ends sooner backs off even without an error, or a proxy that cuts watches would cause a hot loop. */
const healthyAfter = 10 * second;
const maxBackoff = { outage: 10 * second, denied: minute };
const deniedStatuses = [403, 404, 405];
const expired = 410;
/** A watch that has not opened by now must not keep the first pass waiting. */
const longestStart = 2 * second;

/** Keeps one watch open until the signal aborts. No failure ends it. */
export class Watcher {
  /** Events are arriving, or would be. */
  isOpen = false;
  /** Resolves once the watch is open, or its first attempt has failed. */
  readonly started: Promise<void>;
  #version: string | undefined;
  #connection = new AbortController();
  #onSettled: () => void = () => undefined;

  constructor(
    private readonly context: WatchContext,
    private readonly query: Query,
    private readonly handlers: WatchHandlers,
    /** Syncing is costly, so find out first whether the watch is allowed at all. */
    private probes = false,
  ) {
    this.started = new Promise((resolve) => (this.#onSettled = resolve));
    void this.#run();
  }

  /** Syncs again and opens a new connection, which also gets past one that has stalled. A stop ends the wait. */
  resync(): Promise<void> {
    if (!this.isOpen || this.context.signal.aborted) return Promise.resolve();
    [this.#version, this.isOpen] = [undefined, false];
    this.#connection.abort();
    return new Promise((resolve) => (this.#onSettled = resolve));
  }

  async #run(): Promise<void> {
    const { signal, log } = this.context;
    signal.addEventListener("abort", () => {
      this.#connection.abort();
      this.#onSettled();
    });
    for (let failures = 0; !signal.aborted;) {
      const began = performance.now();
      let maxDelay = maxBackoff.outage;
      try {
        await this.#watchOnce();
        if (this.#connection.signal.aborted) continue;
      } catch (error) {
        this.isOpen = false;
        const status = error instanceof ApiError ? error.status : 0;
        if (status === expired) this.#version = undefined;
        if (deniedStatuses.includes(status)) {
          [this.#version, maxDelay] = [undefined, maxBackoff.denied];
          this.handlers.onDenied(error as ApiError);
        } else log.debug(`a watch broke: ${messageOf(error)}`);
      }
      if (!this.isOpen) this.#onSettled();
      if (performance.now() - began > healthyAfter) failures = 0;
      else await pause(backoff(maxDelay === maxBackoff.denied ? (failures += 4) : failures++, maxDelay), signal);
    }
    this.#onSettled();
  }

  async #watchOnce(): Promise<void> {
    const { api } = this.context;
    const connection = (this.#connection = new AbortController());
    if (this.probes) {
      const probe = new AbortController();
      const events = api.watch(this.query, undefined, probe.signal, () => probe.abort());
      await events[Symbol.asyncIterator]().next();
      this.probes = false;
    }
    this.#version ??= await this.handlers.sync();
    const patience = setTimeout(() => this.#onSettled(), longestStart);
    const onOpen = (): void => {
      clearTimeout(patience);
      if (!this.isOpen) this.handlers.onResumed();
      this.isOpen = true;
      this.#onSettled();
    };
    try {
      for await (const { type, object } of api.watch<KubeObject>(
        this.query,
        this.#version,
        connection.signal,
        onOpen,
      )) {
        this.#version = object.metadata.resourceVersion;
        if (type !== "BOOKMARK") this.handlers.onEvent(type, object);
      }
    } finally {
      clearTimeout(patience);
    }
  }
}
