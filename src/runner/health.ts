import type { PassResult } from "../pass/result.ts";
import { minute } from "../util/duration.ts";

/** Every request's deadline is far shorter, so a loop without a heartbeat for this long is stuck. */
const heartbeatTimeout = 10 * minute;

/** The liveness and readiness probes. An API server outage fails neither, since a restart would not help. */
export class Health {
  #lastBeatAt: number;
  #ready = false;

  constructor(
    private readonly lockTimeout: number,
    private readonly now: () => number = () => performance.now(),
  ) {
    this.#lastBeatAt = now();
  }

  /** Called on each iteration of the loop and each step of a pass. */
  beat(): void {
    this.#lastBeatAt = this.now();
  }

  /** A pod whose passes can list nothing stays unready, so that a broken upgrade does not replace a working pod. */
  passed({ outcomes, errors }: Pick<PassResult, "outcomes" | "errors">): void {
    this.#ready ||= errors.length === 0 || outcomes.length > 0;
  }

  isLive(): boolean {
    return this.now() - this.#lastBeatAt < heartbeatTimeout + this.lockTimeout;
  }

  isReady(): boolean {
    return this.#ready && this.isLive();
  }
}
