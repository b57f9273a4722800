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
  /** When each source will have paid off the passes that it has had. */
  readonly #paidAt = new Map<string, number>();
  #eager = new Set<string>();
  /** Grows with the time that a pass takes, so that following rollouts uses a bounded share of the CPU. */
  delay = leastDelay;

  constructor(
    private readonly queue: WorkQueue,
    private readonly wake: () => void,
    readonly onRepaired: CacheListener["onRepaired"],
  ) {}

  readonly onSourceChange = (namespace: string, key: string): void => {
    const now = performance.now();
    const paidAt = this.#charge(`${namespace} ${key}`, now);
    // The first write in a while is most likely an edit, so its pass takes the Lease without looking first.
    if (paidAt <= now) this.#eager.add(namespace);
    this.#ask(namespace, Math.max(now, paidAt - (perSource.atOnce - 1) * perSource.period));
  };

  readonly onUnknownChange = (namespace: string): void => {
    const now = performance.now();
    const paidAt = this.#charge(namespace, now);
    const first = Math.max(now, paidAt - (perSource.atOnce - 1) * perSource.period);
    for (const delay of paidAt <= now ? looksAfterUnknownChange : [0]) this.#ask(namespace, first + delay);
  };

  readonly onWorkloadChange = (namespace: string): void => this.#ask(namespace, performance.now() + this.delay);

  readonly onProgress = (namespace: string): void => {
    if (this.queue.isActive(namespace)) this.onWorkloadChange(namespace);
  };

  readonly onGap = (namespace?: string): void => {
    this.queue.ask(namespace === undefined ? undefined : [namespace]);
    this.wake();
  };

  /** The namespaces in which a source has just been edited. */
  takeEager(): string[] {
    const eager = [...this.#eager];
    this.#eager = new Set();
    return eager;
  }

  passTook(ms: number): void {
    this.delay = Math.min(Math.max(leastDelay, 4 * ms), followEvery);
    const now = performance.now();
    for (const [key, paidAt] of this.#paidAt) if (paidAt <= now) this.#paidAt.delete(key);
  }

  /** Returns until when earlier writes had used up this key's allowance. A write that has to wait costs nothing more. */
  #charge(key: string, now: number): number {
    const paidAt = Math.max(this.#paidAt.get(key) ?? now, now);
    if (paidAt - now < perSource.atOnce * perSource.period) this.#paidAt.set(key, paidAt + perSource.period);
    return paidAt;
  }

  #ask(namespace: string, at: number): void {
    this.queue.askAt(namespace, at);
    this.wake();
  }
}
