import { deepStrictEqual } from "node:assert";
import { marksKey } from "../../src/core/model/names.ts";
import type { Api, Query } from "../../src/kube/api.ts";
import { ApiError } from "../../src/kube/errors.ts";
import type { Context } from "../../src/pass/context.ts";
import { dryRunEffects } from "../../src/pass/effects.ts";
import { takeTurn } from "../../src/pass/turn.ts";
import { rowsOf, type WatchFault } from "./cached.ts";
import { kindAt, shown } from "./simulated/api.ts";
import type { Cluster } from "./simulated/store.ts";

/** A CronJob whose passes trust each other's marks. No resync ever comes, so a change that one misses stays missed. */
export class MarkedRuns {
  readonly isStalled = false;
  /** How many times a pass has judged a workload without reading its sources. */
  vouched = 0;
  private marks = "";
  private fault: WatchFault | undefined;

  constructor(private readonly cluster: Cluster) {}

  /** The marks are kept here, since some histories may not write the Lease. A pass that dies leaves the one before. */
  async contextOf(context: Context): Promise<Context> {
    const { effects, api, policy } = context;
    let noted = this.marks;
    const debug = (message: string) => {
      const [, read, all] = /(\d+) of (\d+)/.exec(message) ?? [0, 0, 0];
      this.vouched += Number(all) - Number(read);
    };
    return {
      ...context,
      api: { ...api, watch: this.replay.bind(this) as Api["watch"] },
      marking: { id: `${policy.central?.id}`, resync: 0, debug },
      effects: {
        ...effects,
        withLease: (turn, work) =>
          effects
            .withLease(turn, (lease) => work({ ...lease, annotations: { ...lease.annotations, [marksKey]: noted } }))
            .finally(() => (this.marks = noted)),
        noteOnLease({ [marksKey]: marks = noted, ...others }) {
          noted = marks;
          effects.noteOnLease(others);
        },
      },
    };
  }

  async suffer(fault: WatchFault): Promise<void> {
    this.fault = fault;
  }

  /** Throws unless a dry run gives the same rows with the mark as without. */
  async compareWithLive(context: Context): Promise<void> {
    const { marks, fault, vouched } = this;
    const dry = { ...context, effects: dryRunEffects(context) };
    const [withMark, without] = [await takeTurn(await this.contextOf(dry)), await takeTurn(dry)];
    deepStrictEqual([rowsOf(withMark), withMark.hasWork], [rowsOf(without), without.hasWork]);
    Object.assign(this, { marks, fault, vouched });
  }

  stop(): void {}

  private async *replay(query: Query, version: string) {
    const { fault, cluster } = this;
    this.fault = undefined;
    if (fault === "expire") throw new ApiError("too old", { status: 410 });
    if (fault) return;
    for (const { type, object } of cluster.events.slice(Number(version))) {
      if (object.kind === kindAt(query) && [undefined, object.metadata.namespace].includes(query.namespace))
        yield { type, object: shown(object, query) };
    }
    yield { type: "BOOKMARK", object: { metadata: { resourceVersion: String(cluster.version) } } };
  }
}
