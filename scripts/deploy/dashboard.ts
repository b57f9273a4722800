const datasource = { type: "prometheus", uid: "${datasource}" };

/** A gauge in the chosen namespaces, without the 0 that each has in Restamp's own. */
const chosen = (name: string, filter = ""): string => `${name}{namespace=~"$namespace"${filter}} > 0`;

interface Panel {
  title: string;
  type: "stat" | "timeseries" | "table";
  expr: string;
  legend?: string;
  unit?: string;
  /** For a table: the heading of its value. Without one, the value says nothing and is left out. */
  value?: string;
}

/** Only the leader among several replicas reports the gauges, so `max` finds them whichever that is. */
const changes = (filter = ""): string =>
  `max by (namespace, source, phase, wave, state) (${chosen("restamp_change_workloads", filter)})`;
const workloads = (filter = ""): string =>
  `max by (namespace, outcome, cause) (${chosen("restamp_namespace_workloads", filter)})`;

/** Two in a row, with what needs a person first. The titles of those that the filter cannot narrow say so. */
const panels: Panel[] = [
  {
    title: "Halts",
    type: "table",
    expr: `max by (namespace, source, keys, workload, failure) (${chosen("restamp_halts")})`,
  },
  {
    title: "Down on old config",
    type: "table",
    expr: `max by (namespace, workload, cause) (${chosen("restamp_down_on_old_config")})`,
  },
  { title: "Changes in flight", type: "table", expr: changes(), value: "workloads" },
  {
    title: "Workloads in each wave",
    type: "timeseries",
    expr: `sum by (source, wave) (${changes(', state=~"rolling|soaking"')})`,
    legend: "{{source}}, wave {{wave}}",
  },
  {
    title: "Rolled back",
    type: "table",
    expr: `max by (namespace, workload, source) (${chosen("restamp_rolled_back")})`,
  },
  {
    title: "Waiting longest",
    type: "table",
    expr:
      "sort_desc(topk(20, time() - min by (namespace, workload, source, cause) " +
      `(${chosen("restamp_waiting_since_timestamp_seconds")})))`,
    unit: "s",
    value: "waiting",
  },
  { title: "Workloads", type: "timeseries", expr: `sum by (outcome) (${workloads()})`, legend: "{{outcome}}" },
  {
    title: "Why restarts wait",
    type: "timeseries",
    expr: `sum by (cause) (${workloads(', outcome=~"deferred|blocked"')})`,
    legend: "{{cause}}",
  },
  {
    title: "Freezes",
    type: "table",
    expr: 'time() - max by (frozen) (restamp_freeze_start_timestamp_seconds{frozen=~"$namespace|[*]"} > 0)',
    unit: "s",
    value: "for",
  },
  {
    title: "Since the last pass, all namespaces",
    type: "stat",
    expr: "time() - max(restamp_last_success_timestamp_seconds)",
    unit: "s",
  },
  {
    title: "Restarts in five minutes, all namespaces",
    type: "timeseries",
    expr: "sum by (success) (increase(reloader_reload_executed_total[5m]))",
    legend: "success={{success}}",
  },
  {
    title: "Edit to restart, p95, all namespaces",
    type: "timeseries",
    expr: "histogram_quantile(0.95, sum by (le) (rate(restamp_edit_to_restart_seconds_bucket[15m])))",
    unit: "s",
  },
  {
    title: "Requests a second, all namespaces",
    type: "timeseries",
    expr: "sum by (code) (rate(restamp_api_requests_total[5m]))",
    legend: "{{code}}",
  },
];

const namespaceFilter = {
  name: "namespace",
  type: "query",
  datasource,
  query: "label_values(restamp_namespace_workloads, namespace)",
  // The list is read again whenever the time range changes.
  refresh: 2,
  sort: 1,
  multi: true,
  includeAll: true,
  allValue: ".*",
  current: { text: "All", value: "$__all" },
};

function columnsOf({ value }: Panel): object[] {
  const options = { excludeByName: { Time: true, Value: !value }, renameByName: { Value: value } };
  return [{ id: "organize", options }];
}

/** A Grafana dashboard. */
export const dashboard = {
  uid: "restamp",
  title: "Restamp",
  schemaVersion: 39,
  time: { from: "now-6h", to: "now" },
  refresh: "30s",
  templating: { list: [{ name: "datasource", type: "datasource", query: "prometheus" }, namespaceFilter] as const },
  panels: panels.map((panel, index) => {
    const { title, type, expr, legend: legendFormat, unit } = panel;
    const isTable = type === "table";
    return {
      id: index + 1,
      title,
      type,
      datasource,
      gridPos: { x: (index % 2) * 12, y: Math.floor(index / 2) * 8, w: 12, h: 8 },
      fieldConfig: unit && { defaults: { unit }, overrides: [] },
      transformations: isTable ? columnsOf(panel) : undefined,
      targets: [{ refId: "A", expr, legendFormat, ...(isTable && { format: "table", instant: true }) }],
    };
  }),
};
