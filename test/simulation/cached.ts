import { deepStrictEqual } from "node:assert";
import type { Context } from "../../src/pass/context.ts";
import { dryRunEffects } from "../../src/pass/effects.ts";
import { takeTurn } from "../../src/pass/turn.ts";
import { Resident } from "../../src/runner/resident.ts";
import type { PassResult } from "../../src/pass/result.ts";
import type { Cluster } from "./simulated/store.ts";
import { Watches } from "./simulated/watches.ts";

export const watchFaults = ["stall or recover", "drop", "expire", "resync"] as const;
export type WatchFault = (typeof watchFaults)[number];

/** The loop's cache over a simulated cluster. Its passes never judge everything anew, so a lost event stays lost. */
export class CachedProcess {
  isStalled = false;
  private readonly watches: Watches;
  private readonly resident: Resident;
  private readonly stopper = new AbortController();
  private hasBroken = false;

  constructor(
    cluster: Cluster,
    private readonly context: Context,
  ) {
    this.watches = new Watches(cluster);
    const api = { ...context.api, watch: this.watches.watch };
    const ignore = () => undefined;
    const listener = {
      onSourceChange: ignore,
      onUnknownChange: ignore,
      onWorkloadChange: ignore,
      onProgress: ignore,
      onGap: ignore,
      onRepaired: ignore,
    };
    this.resident = new Resident({ ...context, api, signal: this.stopper.signal }, listener);
  }

  /** The context of the next pass. */
  async contextOf(context: Context): Promise<Context> {
    await this.resident.cache.started();
    if (!this.isStalled) await this.watches.deliver();
    return this.resident.forPass(context, { judgesAll: false });
  }

  async suffer(fault: WatchFault): Promise<void> {
    await this.resident.cache.started();
    if (fault === "stall or recover") this.isStalled = !this.isStalled;
    else if (fault === "resync") await this.resident.cache.resync();
    // Only once, since a watch waits in real time before it connects again.
    else if (!this.hasBroken) await ((this.hasBroken = true), this.watches.break(fault === "expire" ? 410 : 500));
  }

  /** Throws unless a dry run gives the same rows from the cache as from live reads. */
  async compareWithLive(context: Context): Promise<void> {
    if (this.isStalled) return;

    const dry = { ...context, effects: dryRunEffects(context) };
    const cached = await this.contextOf(dry);
    const fromCache = await takeTurn(withoutWatched(this.resident.forLook(dry) ?? cached));
    // The live pass is told only what the loop remembers of its Lease.
    deepStrictEqual(
      rowsOf(fromCache),
      rowsOf(await takeTurn({ ...dry, effects: this.resident.forLook(dry)!.effects })),
    );
  }

  stop(): void {
    this.stopper.abort();
  }
}

/** The order in which the watches saw writes is all that the cache may know beyond a live read. */
function withoutWatched(context: Context): Context {
  return {
    ...context,
    async openView(...args) {
      const view = await context.openView(...args);
      const gather = async (needs) =>
        new Map([...(await view.gather(needs))].map(([uid, facts]) => [uid, { ...facts, watched: undefined }]));
      return { ...view, gather };
    },
  };
}

export function rowsOf({ outcomes }: PassResult): string[] {
  return outcomes.map(({ namespace, name, outcome, reason }) => `${namespace}/${name} ${outcome} (${reason})`).sort();
}
