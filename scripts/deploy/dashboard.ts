const datasource = { type: "prometheus", uid: "${datasource}" };

/** Only the leader among several replicas reports the gauges, so `max` finds them whichever that is. */
const panels: [title: string, type: "stat" | "timeseries" | "table", expr: string, legend?: string][] = [
  ["Seconds since the last pass", "stat", "time() - max(restamp_last_success_timestamp_seconds)"],
  ["Freezes", "table", "max by (frozen) (restamp_freeze_start_timestamp_seconds > 0) * 1000"],
  ["Halts", "table", "max by (namespace, source, keys, workload, failure) (restamp_halts) > 0"],
  [
    "Waves",
    "timeseries",
    'max by (cause) (sum without (kind, outcome) (restamp_workloads{cause=~"canary|rolling|soaking|halted"}))',
    "{{cause}}",
  ],
  ["Workloads", "timeseries", "max by (outcome) (sum without (kind, cause) (restamp_workloads))", "{{outcome}}"],
  [
    "Why restarts wait",
    "timeseries",
    'max by (cause) (sum without (kind, outcome) (restamp_workloads{outcome=~"deferred|blocked"}))',
    "{{cause}}",
  ],
  [
    "Restarts in five minutes",
    "timeseries",
    "sum by (success) (increase(reloader_reload_executed_total[5m]))",
    "success={{success}}",
  ],
  [
    "Edit to restart, p95",
    "timeseries",
    "histogram_quantile(0.95, sum by (le) (rate(restamp_edit_to_restart_seconds_bucket[15m])))",
  ],
  ["Requests a second", "timeseries", "sum by (code) (rate(restamp_api_requests_total[5m]))", "{{code}}"],
];

/** A Grafana dashboard. */
export const dashboard = {
  uid: "restamp",
  title: "Restamp",
  schemaVersion: 39,
  time: { from: "now-6h", to: "now" },
  templating: { list: [{ name: "datasource", type: "datasource", query: "prometheus" }] },
  panels: panels.map(([title, type, expr, legendFormat], index) => ({
    id: index + 1,
    title,
    type,
    datasource,
    gridPos: { x: (index % 3) * 8, y: Math.floor(index / 3) * 8, w: 8, h: 8 },
    fieldConfig: title === "Freezes" ? { defaults: { unit: "dateTimeFromNow" } } : undefined,
    targets: [{ refId: "A", expr, legendFormat, ...(type === "table" && { format: "table", instant: true }) }],
  })),
};
