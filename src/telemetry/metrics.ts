import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { Outcome } from "../core/model/outcome.ts";
import type { HaltReport } from "../core/pacing/halts.ts";
import type { RequestRecord } from "../kube/http.ts";
import { byNamespace, renew } from "../pass/coverage.ts";
import type { PassOutcome, PassResult } from "../pass/result.ts";
import { second } from "../util/duration.ts";
import { groupBy } from "../util/lists.ts";
import { ChangeGauges } from "./change-gauges.ts";
import { lastSuccessName } from "./export.ts";
import { isFailedReload, isReload } from "./notices.ts";

export interface MetricsSettings {
  countByNamespace: boolean;
  /** The passes restart nothing, so their outcomes are not counted as if they had. */
  isRehearsal: boolean;
  /** A hook sees only part of the scope, so it sets neither the workload gauge nor the last success. */
  hook?: boolean;
}

type Labels = Pick<Outcome, "kind" | "outcome" | "cause">;
type Tally = [labels: Labels, count: number][];

const outcomeLabels = ["kind", "outcome", "cause"] as const;
/** A Pushgateway keeps the old series of a metric that is pushed with none, so each always has this one. */
const placeholder: Labels = { kind: "Deployment", outcome: "current", cause: "unchanged" };

/** A pass fails when a list failed or every workload did. One tenant's failed workload does not fail it. */
export function isSuccess({ outcomes, errors }: Pick<PassResult, "outcomes" | "errors">): boolean {
  return errors.length === 0 && (outcomes.length === 0 || outcomes.some(({ outcome }) => outcome !== "failed"));
}

export class Metrics {
  readonly #registry = new Registry();
  readonly #changes = new ChangeGauges(this.#registry);
  readonly #tallies = new Map<string, Tally>();

  readonly #haltsByNamespace = new Map<string, HaltReport[]>();

  readonly #outcomes = this.#counter("restamp_outcomes_total", "Outcomes, one a workload in each pass", outcomeLabels);
  readonly #passes = this.#counter("restamp_passes_total", "Passes that ended", ["result"]);
  readonly #requests = this.#counter("restamp_api_requests_total", "Requests to the API server", ["method", "code"]);
  readonly #bytes = this.#counter("restamp_api_response_bytes_total", "Bytes of its answers, watches aside", []);
  readonly #reloads = this.#counter("reloader_reload_executed_total", "Restarts made or failed", ["success"]);
  readonly #inPlace = this.#counter("restamp_reloads_in_place_total", "Workloads whose pods all reloaded", []);
  readonly #reloadsByNamespace?: Counter;
  readonly #duration = new Histogram({
    name: "restamp_pass_duration_seconds",
    help: "How long passes took, once they had the Lease",
    labelNames: ["scope"],
    buckets: [0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300],
    registers: [this.#registry],
  });
  // These two are registered with their first value, so that a failed run does not overwrite the pushed values.
  readonly #lastSuccess = new Gauge({
    name: lastSuccessName,
    help: "When a pass over the whole scope last succeeded",
    registers: [],
  });
  readonly #workloads = new Gauge({
    name: "restamp_workloads",
    help: "Workloads by their latest outcome",
    labelNames: outcomeLabels,
    registers: [],
  });
  readonly #namespaceWorkloads = new Gauge({
    name: "restamp_namespace_workloads",
    help: "The workloads of each namespace by their latest outcome",
    labelNames: ["namespace", "outcome", "cause"],
    registers: [],
  });
  readonly #halts = new Gauge({
    name: "restamp_halts",
    help: "1 for each workload that a halted version of a source broke, and for each copy of it that is kept waiting",
    labelNames: ["namespace", "source", "keys", "workload", "failure"],
    registers: [],
  });

  readonly #freezes = new Gauge({
    name: "restamp_freeze_start_timestamp_seconds",
    help: "When each freeze that is in force began. The label is a namespace, or * for the cluster",
    labelNames: ["frozen"],
    registers: [],
  });

  readonly #expiringByNamespace = new Map<string, PassOutcome[]>();
  readonly #expiries = new Gauge({
    name: "restamp_certificate_expiry_timestamp_seconds",
    help: "When the certificate in a workload's pods expires, while its renewal is kept from them",
    labelNames: ["namespace", "workload"],
    registers: [],
  });

  readonly #rulesValid = new Gauge({
    name: "restamp_config_valid",
    help: "0 while the file of --config is bad, and the last good rules are in force",
    registers: [],
  });

  // Only the loop has these three, and it registers them with their first value.
  readonly #queueDepth = new Gauge({
    name: "restamp_queue_depth",
    help: "Namespaces that wait for a pass",
    registers: [],
  });
  readonly #repairs = new Counter({
    name: "restamp_resync_repairs_total",
    help: "Objects that a full read found to differ from the cache",
    labelNames: ["resource"],
    registers: [],
  });
  readonly #delay = new Histogram({
    name: "restamp_edit_to_restart_seconds",
    help: "From the write to a source, whose time is rounded down to its second, to the restart",
    buckets: [1, 2, 5, 10, 30, 60, 120, 300, 900, 3600],
    registers: [],
  });

  constructor(private readonly settings: MetricsSettings) {
    for (const success of ["true", "false"]) this.#reloads.inc({ success }, 0);
    for (const result of ["success", "failure"]) this.#passes.inc({ result }, 0);
    this.#outcomes.inc(placeholder, 0);
    if (settings.countByNamespace) {
      const name = "reloader_reload_executed_total_by_namespace";
      this.#reloadsByNamespace = this.#counter(name, "Restarts made or failed", ["success", "namespace"]);
    }
  }

  readonly requested = ({ method, code, bytes }: RequestRecord): void => {
    this.#requests.inc({ method, code });
    this.#bytes.inc(bytes);
  };

  passed(result: PassResult): void {
    const { only, outcomes, seconds } = result;
    this.#passes.inc({ result: isSuccess(result) ? "success" : "failure" });
    this.#duration.observe({ scope: only ? "namespaces" : "whole" }, seconds);
    if (!this.settings.isRehearsal) this.#count(outcomes);
    // A hook reads the halts of its whole scope, so unlike the workloads it can report them.
    renew(
      this.#haltsByNamespace,
      only,
      byNamespace(result.halts, (halts) => halts),
    );
    this.#registry.registerMetric(this.#halts);
    this.#freezes.reset();
    this.#freezes.set(0);
    for (const { namespace = "*", at } of result.freezes) this.#freezes.set({ frozen: namespace }, at / second);
    this.#registry.registerMetric(this.#freezes);
    if (this.settings.hook) return;

    renew(this.#tallies, only, byNamespace(outcomes, tally));
    this.#registry.registerMetric(this.#workloads);
    this.#registry.registerMetric(this.#namespaceWorkloads);
    this.#changes.passed(result);
    const expiring = outcomes.filter(({ expiresAt }) => expiresAt !== undefined);
    renew(
      this.#expiringByNamespace,
      only,
      byNamespace(expiring, (some) => some),
    );
    this.#registry.registerMetric(this.#expiries);
    if (!only && isSuccess(result)) this.#succeededAt(Date.now() / second);
  }

  readonly rulesRead = (isValid: boolean): void => {
    this.#registry.registerMetric(this.#rulesValid);
    this.#rulesValid.set(Number(isValid));
  };

  queued(depth: number): void {
    for (const metric of [this.#queueDepth, this.#repairs, this.#delay]) this.#registry.registerMetric(metric);
    this.#queueDepth.set(depth);
  }

  restarted(outcomes: PassOutcome[], now: () => number): void {
    for (const { since } of this.settings.isRehearsal ? [] : outcomes.filter(isReload)) {
      if (since !== undefined) this.#delay.observe(Math.max(0, now() - since) / second);
    }
  }

  repaired(resource: string, count: number): void {
    this.#repairs.inc({ resource }, count);
  }

  /** For a replica that no longer leads, and whose gauges would otherwise keep an alert firing. */
  forget(): void {
    this.#tallies.clear();
    this.#changes.forget();
    this.#haltsByNamespace.clear();
    this.#expiringByNamespace.clear();
    this.#freezes.reset();
    this.#queueDepth.set(0);
  }

  failed(): void {
    this.#passes.inc({ result: "failure" });
  }

  #succeededAt(epochSeconds: number): void {
    this.#registry.registerMetric(this.#lastSuccess);
    this.#lastSuccess.set(epochSeconds);
  }

  text(): Promise<string> {
    this.#workloads.reset();
    this.#workloads.set(placeholder, 0);
    for (const [labels, count] of [...this.#tallies.values()].flat()) this.#workloads.inc(labels, count);
    this.#expiries.reset();
    this.#expiries.set(0);
    for (const { namespace, kind, name, expiresAt } of [...this.#expiringByNamespace.values()].flat())
      this.#expiries.set({ namespace, workload: `${kind}/${name}` }, expiresAt! / second);
    this.#namespaceWorkloads.reset();
    if (this.#tallies.size === 0) this.#namespaceWorkloads.set(0);
    for (const [namespace, some] of this.#tallies)
      for (const [{ outcome, cause }, count] of some)
        this.#namespaceWorkloads.inc({ namespace, outcome, cause }, count);
    this.#changes.refresh();
    this.#halts.reset();
    this.#halts.set(0);
    for (const { namespace, source, keys, workload = "in another namespace", failure } of [
      ...this.#haltsByNamespace.values(),
    ].flat()) {
      this.#halts.set({ namespace, source, keys: keys?.join(",") ?? "unknown", workload, failure }, 1);
    }
    return this.#registry.metrics();
  }

  #count(outcomes: PassOutcome[]): void {
    for (const [labels, count] of tally(outcomes)) this.#outcomes.inc(labels, count);
    this.#inPlace.inc(outcomes.filter(({ outcome }) => outcome === "reloaded").length);
    for (const outcome of outcomes.filter((each) => isReload(each) || isFailedReload(each))) {
      const success = String(isReload(outcome));
      this.#reloads.inc({ success });
      this.#reloadsByNamespace?.inc({ success, namespace: outcome.namespace });
    }
  }

  #counter(name: string, help: string, labelNames: readonly string[]): Counter {
    return new Counter({ name, help, labelNames, registers: [this.#registry] });
  }
}

function tally(outcomes: Outcome[]): Tally {
  return [...groupBy(outcomes, ({ kind, outcome, cause }) => `${kind} ${outcome} ${cause}`).values()].map((some) => {
    const { kind, outcome, cause } = some[0]!;
    return [{ kind, outcome, cause }, some.length];
  });
}
