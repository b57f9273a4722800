import { setTimeout as sleep } from "node:timers/promises";

/** Sleeps, and ends early without complaint when `signal` aborts. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return sleep(ms, undefined, { signal }).catch(() => undefined);
}

/** Doubles with each setback in a row. The jitter keeps replicas from coming back together. */
export function backoff(setbacks: number, longest: number): number {
  return Math.min(250 * 2 ** setbacks, longest) * (1 - Math.random() / 4);
}

/** A wait that others can end. A ring while nobody waits is lost, so look for work first. */
export class Wakeup {
  #wake: (() => void) | undefined;

  ring(): void {
    this.#wake?.();
  }

  async wait(ms: number): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.#wake = resolve;
      timer = setTimeout(resolve, Math.max(ms, 0));
    });
    clearTimeout(timer);
  }
}
