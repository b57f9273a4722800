import { UnreachableError } from "./errors.ts";
import { inSeconds } from "./timings.ts";

const ticksToProbe = 3;
const ticksToGiveUp = 12;
const ticksToRest = 3;

/**
 * Tells a dead server from a slow request, which no deadline on one request can.
 * While requests wait and nothing is heard, it probes the server. If that brings no answer either, it fails them all,
 * and for a short while every new one, so that a long queue drains at once.
 */
export class Liveness {
  readonly #waiting = new Set<AbortController>();
  readonly #tickMs: number;
  #timer: NodeJS.Timeout | undefined;
  // Counting ticks, not time, keeps a busy or suspended process from blaming the server.
  #silentTicks = 0;
  #probing: AbortController | undefined;
  #refusal: { error: Error; until: number } | undefined;

  constructor(
    private readonly server: string,
    private readonly silenceMs: number,
    /** Sends a cheap request, whose answer is reported through `heard` like any other. */
    private readonly probe: (signal: AbortSignal) => Promise<unknown>,
  ) {
    this.#tickMs = silenceMs / ticksToGiveUp;
  }

  /** Runs a request, and aborts `controller` if the server turns out to be gone. */
  async guard<T>(controller: AbortController, request: () => Promise<T>): Promise<T> {
    if (this.#refusal && performance.now() < this.#refusal.until) throw this.#refusal.error;
    this.#waiting.add(controller);
    this.#timer ??= setInterval(() => this.#tick(), this.#tickMs).unref();
    try {
      return await request();
    } finally {
      this.#waiting.delete(controller);
    }
  }

  heard(): void {
    this.#silentTicks = 0;
  }

  close(): void {
    this.#refuse(new UnreachableError(`the connection to ${this.server} was closed`), Infinity);
  }

  #tick(): void {
    if (this.#waiting.size === 0) return this.#stop();
    this.#silentTicks++;
    if (this.#silentTicks >= ticksToGiveUp) {
      const message = `cannot reach the API server at ${this.server}: no useful answer for ${inSeconds(this.silenceMs)}`;
      this.#refuse(new UnreachableError(message), ticksToRest * this.#tickMs);
    } else if (this.#silentTicks >= ticksToProbe && !this.#probing) {
      void this.#sendProbe();
    }
  }

  async #sendProbe(): Promise<void> {
    this.#probing = new AbortController();
    await this.probe(this.#probing.signal).catch(() => undefined);
    this.#probing = undefined;
  }

  #refuse(error: Error, forMs: number): void {
    this.#refusal = { error, until: performance.now() + forMs };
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
