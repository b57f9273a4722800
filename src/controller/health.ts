import type { PassResult } from "../reconcile/result.ts";
import { minute } from "../util/duration.ts";

/** Every request has a deadline far short of this, so a loop that is silent for longer will stay so. */
const longestSilence = 10 * minute;

/** What the probes answer. An API server that is down fails neither: a restart would not bring it back. */
export class Health {
  #heardAt: number;
  #ready = false;

  constructor(
    private readonly lockTimeout: number,
    private readonly now: () => number = () => performance.now(),
  ) {
    this.#heardAt = now();
  }

  /** The loop has gone round, or a pass has taken a step. */
  beat(): void {
    this.#heardAt = this.now();
  }

  /** A pass that could list nothing shows a broken install, which must not replace one that works. */
  passed({ outcomes, errors }: Pick<PassResult, "outcomes" | "errors">): void {
    this.#ready ||= errors.length === 0 || outcomes.length > 0;
  }

  isLive(): boolean {
    return this.now() - this.#heardAt < longestSilence + this.lockTimeout;
  }

  isReady(): boolean {
    return this.#ready && this.isLive();
  }
}
