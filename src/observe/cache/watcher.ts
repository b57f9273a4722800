import type { KubeObject } from "../../core/model/objects.ts";
import type { Query, WatchEvent } from "../../kube/api.ts";
import { ApiError } from "../../kube/errors.ts";
import { minute, second } from "../../util/duration.ts";
import { messageOf } from "../../util/errors.ts";
import type { Logger } from "../../util/logger.ts";
import { backoff, pause } from "../../util/sleep.ts";
import type { Reader } from "../reader.ts";
import { afterWaiting } from "../patience.ts";
import { isUnchangedSince } from "./replay.ts";

export interface WatchHandlers {
  /** Reads whatever the watch will keep up to date, and returns the version to watch from. */
  sync(): Promise<string>;
  onEvent(type: WatchEvent<unknown>["type"], object: KubeObject): void;
  /** The watch is open again, after a time in which nothing could be trusted. */
  onResumed(): void;
  onDenied(error: ApiError): void;
}

export type WatchContext = Pick<Reader, "api" | "warnOnce"> & { signal: AbortSignal; log: Logger };

/** A watch that ends sooner backs off even without an error, or a proxy that cuts watches would cause a hot loop. */
const healthyAfter = 10 * second;
const maxBackoff = { outage: 10 * second, denied: minute };
const deniedStatuses = [403, 404, 405];
const expired = 410;
/** A watch that has not opened by now must not keep the first pass waiting. */
const longestStart = 2 * second;
const warnOfStartAfter = 5 * second;
/** An event may reach one connection a moment before another. */
const longestLag = second;
const advice = "check for a proxy that buffers the API server's answers, or use --watch=false";

/** Keeps one watch open until the signal aborts. No failure ends it. */
export class Watcher {
  /** Events are arriving, or would be. */
  isOpen = false;
  /** Resolves once the watch is open, or its first attempt has failed or is slow. */
  readonly started: Promise<void>;
  #version: string | undefined;
  /** An event or a bookmark has arrived since `verify` last ran. */
  #hasDelivered = false;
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

  /**
   * An open watch that is silent may have stalled, or there may be nothing to report. Unless the API server shows that
   * there is nothing, this syncs again.
   */
  async verify(): Promise<void> {
    const { api, signal, log, warnOnce } = this.context;
    if (this.#isSilent()) {
      try {
        if (await isUnchangedSince(api, this.query, this.#version!, signal)) return;
        await pause(longestLag, signal);
        if (this.#isSilent())
          warnOnce(`a watch is open and brings no events, so changes wait for --schedule; ${advice}`);
      } catch (error) {
        log.debug(`a silent watch could not be checked: ${messageOf(error)}`);
      }
      if (this.#isSilent()) await this.resync();
    }
    this.#hasDelivered = false;
  }

  #isSilent(): boolean {
    return this.isOpen && !this.#hasDelivered && !this.context.signal.aborted;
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
    const { signal } = (this.#connection = new AbortController());
    if (this.probes) {
      const probe = new AbortController();
      await this.#connect(undefined, AbortSignal.any([signal, probe.signal]), () => probe.abort());
      if (signal.aborted) return;
      this.probes = false;
    }
    this.#version ??= await this.handlers.sync();
    await this.#connect(this.#version, signal, () => {
      if (!this.isOpen) this.handlers.onResumed();
      this.isOpen = true;
      this.#onSettled();
    });
  }

  /** Handles the events of one connection. While it is slow to open, passes go on with live reads. */
  async #connect(version: string | undefined, signal: AbortSignal, onOpen: () => void): Promise<void> {
    const { api, warnOnce } = this.context;
    const warning = `a watch is slow to open, so changes may wait for --schedule; ${advice}`;
    const timers = [
      afterWaiting(longestStart, () => this.#onSettled()),
      afterWaiting(warnOfStartAfter, () => warnOnce(warning)),
    ];
    const stopTimers = (): void => timers.forEach((cancel) => cancel());
    const events = api.watch<KubeObject>(this.query, version, signal, () => {
      stopTimers();
      onOpen();
    });
    try {
      for await (const { type, object } of events) {
        [this.#version, this.#hasDelivered] = [object.metadata.resourceVersion, true];
        if (type !== "BOOKMARK") this.handlers.onEvent(type, object);
      }
    } finally {
      stopTimers();
    }
  }
}
