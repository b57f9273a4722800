import type { CacheListener } from "../observe/cache/events.ts";
import { second } from "../util/duration.ts";
import { followEvery, WorkQueue } from "./work-queue.ts";

/** A source that is written nonstop gets a few passes at once, and then one in each period. */
const perSource = { atOnce: 4, period: second };
/** A rollout changes its pods and its status many times, and one look serves for all that came together. */
const leastDelay = 100;
/** Where workloads cannot be watched, one usually follows its config within moments. */
const looksAfterUnknownChange = [0, 2 * second, 5 * second, 15 * second];

/** Turns what the watches report into requests to the work queue, at a rate that no tenant can raise. */
export class Triggers implements CacheListener {
  /** A token bucket for each source: the time at which it is full again. */
  readonly #fullAt = new Map<string, number>();
  #hasEdit = false;
  /** Grows with the time that a pass takes, so that following rollouts uses a bounded share of the CPU. */
  delay = leastDelay;

  constructor(
    private readonly queue: WorkQueue,
    private readonly wake: () => void,
    readonly onRepaired: CacheListener["onRepaired"],
  ) {}

  readonly onSourceChange = (namespace: string, key: string): void => {
    const now = performance.now();
    const fullAt = this.#charge(`${namespace} ${key}`, now);
    // The first write in a while is most likely an edit, so its pass takes the Lease without looking first.
    if (fullAt <= now) this.#hasEdit = true;
    this.#ask(namespace, Math.max(now, fullAt - (perSource.atOnce - 1) * perSource.period));
  };

  readonly onUnknownChange = (namespace: string): void => {
    const now = performance.now();
    const fullAt = this.#charge(namespace, now);
    const first = Math.max(now, fullAt - (perSource.atOnce - 1) * perSource.period);
    for (const delay of fullAt <= now ? looksAfterUnknownChange : [0]) this.#ask(namespace, first + delay);
  };

  readonly onWorkloadChange = (namespace: string): void => this.#ask(namespace, performance.now() + this.delay);

  readonly onProgress = (namespace: string): void => {
    if (this.queue.isActive(namespace)) this.onWorkloadChange(namespace);
  };

  readonly onGap = (namespace?: string): void => {
    this.queue.ask(namespace === undefined ? undefined : [namespace]);
    this.wake();
  };

  /** Whether a source has been edited since this was last asked, so that the next pass is likely to write. */
  takeEdit(): boolean {
    const hasEdit = this.#hasEdit;
    this.#hasEdit = false;
    return hasEdit;
  }

  passTook(ms: number): void {
    this.delay = Math.min(Math.max(leastDelay, 4 * ms), followEvery);
    const now = performance.now();
    for (const [key, fullAt] of this.#fullAt) if (fullAt <= now) this.#fullAt.delete(key);
  }

  /** Takes a token for this write, and returns when the bucket would have been full without it. An empty bucket goes no lower. */
  #charge(key: string, now: number): number {
    const fullAt = Math.max(this.#fullAt.get(key) ?? now, now);
    if (fullAt - now < perSource.atOnce * perSource.period) this.#fullAt.set(key, fullAt + perSource.period);
    return fullAt;
  }

  #ask(namespace: string, at: number): void {
    this.queue.askAt(namespace, at);
    this.wake();
  }
}
