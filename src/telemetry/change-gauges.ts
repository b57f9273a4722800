import { Gauge, type Registry } from "prom-client";
import { suspected } from "../core/model/outcome.ts";
import { Latest } from "../pass/latest.ts";
import type { PassOutcome, PassResult } from "../pass/result.ts";
import { second } from "../util/duration.ts";

/** One change can reach thousands of workloads, and each name is a series. */
const mostNamed = 200;

/** The gauges that name sources and workloads. They come from the stories that `status` tells, so the two agree. */
export class ChangeGauges {
  #latest = new Latest();

  readonly #changes = gauge(
    "restamp_change_workloads",
    "The workloads of each change in flight, by how far they have got",
    ["namespace", "source", "phase", "wave", "state"],
  );
  readonly #waiting = gauge(
    "restamp_waiting_since_timestamp_seconds",
    "Since when a workload has run old config, for those that have waited longest",
    ["namespace", "workload", "source", "cause"],
  );
  readonly #down = gauge("restamp_down_on_old_config", "1 for each workload that has old config and no available pod", [
    "namespace",
    "workload",
    "cause",
  ]);
  readonly #rolledBack = gauge("restamp_rolled_back", "1 for each workload that was taken back from a halted version", [
    "namespace",
    "workload",
    "source",
  ]);
  readonly #all = [this.#changes, this.#waiting, this.#down, this.#rolledBack];

  constructor(private readonly registry: Registry) {}

  passed(result: PassResult): void {
    this.#latest.add(result);
    for (const each of this.#all) this.registry.registerMetric(each);
  }

  forget(): void {
    this.#latest = new Latest();
  }

  /** Sets the gauges, before they are read. */
  refresh(): void {
    for (const each of this.#all) {
      each.reset();
      // A Pushgateway keeps the old series of a metric that is pushed with none.
      each.set(0);
    }

    const open = this.#latest.stories.filter(({ phase }) => phase !== "done");
    for (const { source, phase, wave = "none", members } of open.slice(0, mostNamed)) {
      for (const { state, outcome } of members)
        this.#changes.inc({ namespace: outcome.namespace, source, phase, wave, state });
    }
    const back = open.flatMap(({ members }) => members.filter(({ state }) => state === "rolled-back"));
    for (const { source, outcome } of back.slice(0, mostNamed)) this.#rolledBack.set({ ...nameOf(outcome), source }, 1);

    const old = this.#latest.outcomes.filter(hasOldConfig).sort((a, b) => a.since! - b.since!);
    for (const each of old.slice(0, mostNamed))
      this.#waiting.set({ ...nameOf(each), source: each.changed[0], cause: each.cause }, each.since! / second);
    for (const each of old.filter(({ ready, wanted }) => ready === 0 && wanted > 0).slice(0, mostNamed))
      this.#down.set({ ...nameOf(each), cause: each.cause }, 1);
  }
}

function gauge(name: string, help: string, labelNames: string[]): Gauge {
  return new Gauge({ name, help, labelNames, registers: [] });
}

function hasOldConfig({ outcome, cause, changed, since }: PassOutcome): boolean {
  const isKnown = cause !== suspected && changed.length > 0 && since !== undefined;
  return isKnown && ["stale", "deferred", "blocked"].includes(outcome);
}

function nameOf({ namespace, kind, name }: PassOutcome): { namespace: string; workload: string } {
  return { namespace, workload: `${kind}/${name}` };
}
