import { setMaxListeners } from "node:events";
import type { Strings } from "../core/model/objects.ts";

import type { LeaseFacts, LeaseMemory } from "../kube/lease.ts";
import { ClusterCache } from "../observe/cache/cache.ts";
import type { CacheListener } from "../observe/cache/events.ts";
import type { PinCache } from "../observe/cache/pins.ts";

import type { ClusterView, OpenView } from "../observe/view.ts";
import type { Context } from "../pass/context.ts";
import { dryRunEffects, type Effects } from "../pass/effects.ts";
import type { KeyFacts } from "../state/key.ts";

import { wholeSecond } from "../util/duration.ts";
import { pause } from "../util/sleep.ts";
import { KeptState } from "./kept-state.ts";

/** What a process that makes many passes keeps between them: the cache, the Lease, the key and the state. */
export class Resident {
  readonly cache: ClusterCache;

  readonly #memory: LeaseMemory = {};
  /** What the Lease said when this process last had it. */
  #lease: LeaseFacts | undefined;
  #key: Promise<KeyFacts> | undefined;
  readonly #state: KeptState;

  constructor(context: Context, listener: CacheListener) {
    // Each watch adds a listener to the signal.
    setMaxListeners(0, context.signal);
    this.#state = new KeptState(context);
    this.cache = new ClusterCache({ ...context, listener }, (version) => {
      void this.#state.isNews(version).then((isNews) => isNews && listener.onGap());
    });
  }

  /** The context of a pass that may write. It reads the state again and, if it judges everything, the key too. */
  forPass(context: Context, { judgesAll }: { judgesAll: boolean }): Context {
    const { effects, api } = context;
    if (judgesAll) this.#key = undefined;
    const hadLastTurn = this.#memory.released !== undefined;
    const withLease: Effects["withLease"] = (turn, work) =>
      effects.withLease(
        { ...turn, memory: this.#memory, onWrite: (target) => this.cache.noteWrite(target) },
        async (lease) => {
          // Another process has made a pass meanwhile. The watches get a moment to bring its rollouts, which count against the budget.
          if (lease.followsOther) await pause(250, turn.signal);
          if (lease.followsOther || !hadLastTurn) this.cache.pins.forget();
          this.cache.beginPass({ judgesAll });
          this.#state.doubt();
          // Without a Lease, a process knows from its own start since when Restamp has been looking.
          if (lease.installedAt !== undefined)
            this.#lease = { installedAt: lease.installedAt, annotations: lease.annotations, unlocked: lease.unlocked };
          return work((this.#lease ??= { installedAt: wholeSecond(api.now()), annotations: {} }));
        },
      );
    const noteOnLease = (notes: Strings): void => {
      effects.noteOnLease(notes);
      Object.assign(this.#lease!.annotations, notes);
    };
    return {
      ...context,
      marking: undefined,
      openView: this.#openView,
      effects: {
        ...forgettingPins(effects, this.cache.pins),
        withLease,
        noteOnLease,
        saveState: this.#state.noting(effects.saveState),
        ensureKey: () => this.#ensureKey(effects),
      },
    };
  }

  /** The context of a look at the cache, which writes nothing and mostly takes no request. `undefined` before the first pass. */
  forLook(context: Context): Context | undefined {
    const lease = this.#lease;
    if (!lease) return undefined;
    this.cache.beginPass({ judgesAll: false });
    return {
      ...context,
      marking: undefined,
      openView: async (...where) => ({ ...(await this.#openView(...where)), isFresh: () => true }),
      effects: {
        ...dryRunEffects(context),
        withLease: (_, work) => work(lease),
        ensureKey: () => this.#ensureKey(context.effects),
      },
    };
  }

  readonly #openView: OpenView = async (reader, namespaces) => {
    const view = await this.cache.open(reader, namespaces);
    const pins: ClusterView["pins"] = async (some) => {
      // During a halt, pods are evicted on the word of the pins, which no resourceVersion guards.
      if (await this.#state.mayHaveHalt()) this.cache.pins.forget();
      return view.pins(some);
    };
    return { ...view, pins, state: () => this.#state.read() };
  };

  #ensureKey(effects: Effects): Promise<KeyFacts> {
    return (this.#key ??= effects.ensureKey()).catch((error: unknown) => {
      this.#key = undefined;
      throw error;
    });
  }
}

/** Whether or not a write goes in, the next pass reads that namespace's pins again. */
function forgettingPins(effects: Effects, pins: PinCache): Effects {
  return {
    ...effects,
    createVersion: (version) => effects.createVersion(version).finally(() => pins.forget(version.source.namespace)),
    savePins: (table, isAwaited) => effects.savePins(table, isAwaited).finally(() => pins.forget(table.namespace)),
  };
}
