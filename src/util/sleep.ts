import { setTimeout as sleep } from "node:timers/promises";

/** Sleeps, and resolves early when `signal` aborts. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return sleep(ms, undefined, { signal }).catch(() => undefined);
}

/** Exponential backoff in milliseconds. The jitter keeps replicas from retrying together. */
export function backoff(failures: number, maxMs: number): number {
  return Math.min(250 * 2 ** failures, maxMs) * (1 - Math.random() / 4);
}

/** A sleep that `wake` ends early. A `wake` while nobody waits is lost, so check for work before waiting. */
export class Wakeup {
  #resolve: (() => void) | undefined;

  wake(): void {
    this.#resolve?.();
  }

  async wait(ms: number): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.#resolve = resolve;
      timer = setTimeout(resolve, Math.max(ms, 0));
    });
    clearTimeout(timer);
  }
}
