import { UnreachableError } from "./errors.ts";
import { inSeconds } from "./timings.ts";

const ticksToProbe = 3;
const ticksToGiveUp = 12;
const ticksToFailFast = 3;

/**
 * A circuit breaker for the API server. A deadline on one request cannot tell a dead server from a slow request.
 * So while requests wait and no bytes arrive, this probes the server. If the probe gets no response either, it fails
 * every waiting request, and for a short while every new one, so that a long queue drains at once.
 */
export class Liveness {
  readonly #waiting = new Set<AbortController>();
  readonly #tickMs: number;
  #timer: NodeJS.Timeout | undefined;
  // Silence is counted in timer ticks, so that time in which this process was busy or suspended does not count.
  #silentTicks = 0;
  #probing: AbortController | undefined;
  #tripped: { error: Error; until: number } | undefined;

  constructor(
    private readonly server: string,
    private readonly silenceMs: number,
    /** Sends a cheap request, whose answer is reported through `recordActivity` like any other. */
    private readonly probe: (signal: AbortSignal) => Promise<unknown>,
  ) {
    this.#tickMs = silenceMs / ticksToGiveUp;
  }

  /** Runs a request, and aborts `controller` if the server turns out to be gone. */
  async guard<T>(controller: AbortController, request: () => Promise<T>): Promise<T> {
    if (this.#tripped && performance.now() < this.#tripped.until) throw this.#tripped.error;
    this.#waiting.add(controller);
    this.#timer ??= setInterval(() => this.#tick(), this.#tickMs).unref();
    try {
      return await request();
    } finally {
      this.#waiting.delete(controller);
    }
  }

  recordActivity(): void {
    this.#silentTicks = 0;
  }

  close(): void {
    this.#trip(new UnreachableError(`the connection to ${this.server} was closed`), Infinity);
  }

  #tick(): void {
    if (this.#waiting.size === 0) return this.#stop();
    this.#silentTicks++;
    if (this.#silentTicks >= ticksToGiveUp) {
      const message = `cannot reach the API server at ${this.server}: no useful answer for ${inSeconds(this.silenceMs)}`;
      this.#trip(new UnreachableError(message), ticksToFailFast * this.#tickMs);
    } else if (this.#silentTicks >= ticksToProbe && !this.#probing) {
      void this.#sendProbe();
    }
  }

  async #sendProbe(): Promise<void> {
    this.#probing = new AbortController();
    await this.probe(this.#probing.signal).catch(() => undefined);
    this.#probing = undefined;
  }

  #trip(error: Error, forMs: number): void {
    this.#tripped = { error, until: performance.now() + forMs };
    this.#stop();
    for (const controller of this.#waiting) controller.abort(error);
  }

  #stop(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.#silentTicks = 0;
    this.#probing?.abort();
  }
}
