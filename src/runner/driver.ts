import type { CacheListener } from "../observe/cache/events.ts";
import type { Context } from "../pass/context.ts";
import type { Coverage } from "../pass/coverage.ts";
import type { PassResult } from "../pass/result.ts";
import { takeTurn } from "../pass/turn.ts";
import { second } from "../util/duration.ts";
import { pause, Wakeup } from "../util/sleep.ts";
import { Prober } from "./prober.ts";
import { Resident } from "./resident.ts";
import { Triggers } from "./triggers.ts";
import { WorkQueue } from "./work-queue.ts";

/** The pause after each pass. Without it, a busy process would starve hooks and other replicas of the Lease. */
const leaseGap = { share: 1 / 4, maxMs: 300 };

export interface DriverSettings {
  /** Come back for the restarts that were deferred and the rollouts that go on. A dry run would do so for ever. */
  follows: boolean;
  onRepaired?: CacheListener["onRepaired"];
  /** Has the last word on the context of each pass. */
  wrap?: (context: Context) => Context;
}

/** Makes passes one after another, each over the namespaces that need one. The loop and `reconcile` say when to stop. */
export class Driver {
  readonly #queue = new WorkQueue();
  readonly #wakeup = new Wakeup();
  readonly #watches = new AbortController();
  readonly #triggers: Triggers;
  readonly #prober: Prober;
  #resident: Resident | undefined;
  #isTick = true;
  #gap = 0;

  constructor(
    private readonly context: Context,
    private readonly settings: DriverSettings,
  ) {
    this.#triggers = new Triggers(this.#queue, () => this.#wakeup.wake(), settings.onRepaired ?? (() => undefined));
    this.#prober = new Prober({ ...context, signal: this.#watches.signal }, (namespace, delay) => {
      this.#queue.askAt(namespace, performance.now() + delay);
      this.#wakeup.wake();
    });
    context.signal.addEventListener("abort", this.close);
  }

  /** How many namespaces wait for a pass. */
  get depth(): number {
    return this.#queue.depth;
  }

  get isWatching(): boolean {
    return this.#resident !== undefined;
  }

  /** From now on passes work from a cache, and what its watches report makes them due. */
  async watch(warnOnce = this.context.warnOnce): Promise<void> {
    // A single pass never loads the cache's code.
    const { Resident } = await import("./resident.ts");
    this.#resident = new Resident({ ...this.context, warnOnce, signal: this.#watches.signal }, this.#triggers);
    await this.#resident.cache.started();
  }

  /** The next pass covers these namespaces, whatever else is due. */
  cover(namespaces: readonly string[]): void {
    this.#queue.ask(namespaces);
  }

  /** Makes a pass due that judges the whole scope anew. */
  tick(): void {
    this.#isTick = true;
    this.#triggers.onGap();
  }

  /** A scheduled pass vouches for the whole scope, so the cache has to prove itself first. Other passes go on meanwhile. */
  async scheduledTick(): Promise<void> {
    await this.#resident?.cache.verify();
    this.tick();
  }

  async resync(): Promise<void> {
    await this.#resident?.cache.resync();
    this.tick();
  }

  /** Waits for at most this long, and tells whether a pass is due. */
  async untilDue(longest: number): Promise<boolean> {
    const end = performance.now() + longest;
    await pause(this.#gap, this.#watches.signal);
    this.#gap = 0;
    for (let now = performance.now(); !this.#watches.signal.aborted; now = performance.now()) {
      if (this.#queue.dueAt() <= now) return true;
      if (end <= now) break;
      await this.#wakeup.wait(Math.min(this.#queue.dueAt(), end) - now);
    }
    return false;
  }

  /** If it throws, the next pass covers what this one should have. */
  async pass(policy = this.context.policy): Promise<PassResult> {
    const [isTick, isEdit] = [this.#isTick, this.#triggers.takeEdit()];
    this.#isTick = false;
    let taken: Coverage = [];
    // This runs once the Lease is held. The previous holder may have started rollouts for changes that the watches
    // have seen since, and the budget must count those.
    const choose = (): Coverage => {
      this.#queue.ask(taken);
      return (taken = this.#queue.take(performance.now()));
    };

    try {
      const { wrap = (context: Context) => context, follows } = this.settings;
      const context = { ...this.context, policy, readings: follows ? this.#prober.readings() : undefined };
      // Most of what watches report needs no write, and a look at the cache shows that without the Lease.
      const looking = isTick || isEdit ? undefined : this.#resident?.forLook(context);
      let result = looking && (await takeTurn(wrap(looking), choose));
      if (!result || result.hasWork) {
        result = await takeTurn(wrap(this.#resident?.forPass(context, { judgesAll: isTick }) ?? context), choose);
        this.#gap = Math.min(result.seconds * second * leaseGap.share, leaseGap.maxMs);
      }
      if (follows) this.#queue.record(result, performance.now(), result.outcomes.length > 0 ? context.api.now() : 0);
      this.#prober.start(result.probes);
      this.#triggers.passTook(isTick ? 0 : result.seconds * second);
      return result;
    } catch (error) {
      this.#queue.ask(taken);
      this.#isTick = true;
      throw error;
    }
  }

  readonly close = (): void => {
    this.context.signal.removeEventListener("abort", this.close);
    this.#watches.abort();
    this.#wakeup.wake();
  };
}
