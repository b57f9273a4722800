import { setTimeout as sleep } from "node:timers/promises";

/**
 * Polls until `check` stops throwing and returns its result; at the timeout, throws its last error. Unlike
 * `vi.waitFor`, it works outside vitest and backs off, which spares an API server that many tests share.
 */
export async function eventually<T>(check: () => T | Promise<T>, { timeout = 60_000 } = {}): Promise<T> {
  const deadline = performance.now() + timeout;
  for (let pause = 50; ; pause = Math.min(pause * 1.5, 400)) {
    try {
      return await check();
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
    await sleep(pause);
  }
}
