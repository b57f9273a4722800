import { setMaxListeners } from "node:events";
import type { LeaseMemory } from "../kube/lease.ts";
import { ClusterCache } from "../observe/cache/cache.ts";
import type { CacheListener } from "../observe/cache/events.ts";
import type { StampStore } from "../state/stamp-store.ts";
import { StateStore } from "../state/state-store.ts";
import { pause } from "../util/sleep.ts";
import type { Context, Resident } from "../pass/context.ts";

/** The cache, the Lease, the key and the state of a process that makes many passes. */
export class ResidentProcess implements Resident {
  readonly cache: ClusterCache;
  readonly lease: LeaseMemory = {};
  #key: Promise<Uint8Array | undefined> | undefined;
  #state: Promise<StateStore> | undefined;
  #isStateFresh = false;

  constructor(context: Context, listener: CacheListener) {
    // Each watch adds a listener to the signal.
    setMaxListeners(0, context.signal);
    this.cache = new ClusterCache({ ...context, listener }, () => {
      this.#isStateFresh = false;
      listener.onGap();
    });
  }

  /** The context for passes that use all this. */
  contextOf(context: Context): Context {
    const { stamps } = context;
    const write: StampStore["write"] = (target, what) =>
      stamps.write(target, what).finally(() => this.cache.noteWrite(target));
    return { ...context, resident: this, openView: this.cache.open, stamps: { ...stamps, write } };
  }

  /** A pass that may write reads the state again. One that judges everything reads the key again too. */
  beginPass({ mayWrite, judgesAll }: { mayWrite: boolean; judgesAll: boolean }): void {
    this.cache.beginPass({ judgesAll });
    if (mayWrite) this.#isStateFresh = false;
    if (judgesAll) this.#key = undefined;
  }

  key(read: () => Promise<Uint8Array | undefined>): Promise<Uint8Array | undefined> {
    return (this.#key ??= read()).catch((error: unknown) => {
      this.#key = undefined;
      throw error;
    });
  }

  state({ api, stateNamespace }: Pick<Context, "api" | "stateNamespace">): Promise<StateStore> {
    if (!this.#isStateFresh) {
      const open = (): Promise<StateStore> => StateStore.open(api, stateNamespace);
      this.#state = this.#state?.then((store) => store.refreshed(), open) ?? open();
      this.#isStateFresh = true;
    }
    return this.#state!;
  }

  /** Another process has made a pass since this one's last, so what was read while waiting for it may be out of date. */
  async afterOthersTurn(signal: AbortSignal): Promise<void> {
    // The watches get a moment to bring its rollouts, which count against the budget.
    await pause(250, signal);
    this.beginPass({ mayWrite: true, judgesAll: false });
  }
}
