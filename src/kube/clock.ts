/** NTP slews a clock by at most 0.05%, so time carried forward at this rate cannot overtake the server's. */
const safeRate = 0.999;

/**
 * The API server's time. A `Date` header is truncated to the second and is older than its arrival,
 * so each header is a lower bound. The clock keeps the highest bound.
 */
export class ServerClock {
  #anchor: { serverMs: number; monotonicMs: number } | undefined;

  constructor(private readonly monotonic: () => number = () => performance.now()) {}

  /** `sentAt` is when the request left, on the monotonic clock. */
  observe(dateHeader: string | undefined, sentAt: number): void {
    const serverMs = Date.parse(dateHeader ?? "");
    if (Number.isNaN(serverMs)) return;
    const monotonicMs = this.monotonic();
    if (this.#anchor) {
      const improves = serverMs > this.#at(monotonicMs);
      const serverWentBack = this.#at(sentAt) >= serverMs + 1000 && sentAt >= this.#anchor.monotonicMs;
      if (!improves && !serverWentBack) return;
    }
    this.#anchor = { serverMs, monotonicMs };
  }

  now(): number {
    return Math.floor(this.#at(this.monotonic()));
  }

  #at(monotonicMs: number): number {
    if (!this.#anchor) throw new Error("the API server's time is unknown: no response has carried a Date header");
    return this.#anchor.serverMs + (monotonicMs - this.#anchor.monotonicMs) * safeRate;
  }
}
