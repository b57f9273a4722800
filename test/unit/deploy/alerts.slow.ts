import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { run } from "../../support/control-plane/processes.ts";
import { scratchDirectory } from "../../support/control-plane/scratch.ts";
import { findPrometheus } from "../../support/prometheus.ts";

const shipped = parse(await readFile("manifests/monitoring/alerts.yaml", "utf8")).spec;
const rules: any[] = shipped.groups.flatMap((group) => group.rules);
const install = { namespace: "restamp-system", job: "restamp" };
const week = 7 * 24 * 60 * 60;

interface Case {
  /** A sample each minute, in promtool's notation. The clock starts at 0. */
  series: Record<string, string>;
  /** In minutes. */
  quietAt: number[];
  firesAt: number;
  labels: Record<string, string>;
  description: string;
}

/** Each has series beside the alarming one, such as the 0 with no labels, which must not fire. */
const cases: [alert: string, when: string, Case][] = [
  [
    "RestampNoSuccessfulPass",
    "passes stop",
    {
      series: { "restamp_last_success_timestamp_seconds{}": "0+60x10 600x30" },
      quietAt: [10, 29],
      firesAt: 32,
      labels: install,
      description: "Config changes may not be reaching workloads. Read Restamp's log, and check that it is scraped.",
    },
  ],
  [
    "RestampNoSuccessfulPass",
    "nothing is scraped",
    {
      series: {},
      quietAt: [4],
      firesAt: 6,
      labels: {},
      description: "Config changes may not be reaching workloads. Read Restamp's log, and check that it is scraped.",
    },
  ],
  [
    "RestampConfigHalted",
    "a workload breaks",
    {
      series: {
        "restamp_halts{}": "0x10",
        'restamp_halts{namespace="shop",source="ConfigMap/app",keys="port",workload="Deployment/web",failure="check"}':
          "_ _ 1 1 stale",
      },
      quietAt: [1, 4],
      firesAt: 2,
      labels: {
        namespace: "shop",
        source: "ConfigMap/app",
        keys: "port",
        workload: "Deployment/web",
        failure: "check",
      },
      description:
        "ConfigMap/app in shop, keys port: Deployment/web failed (check). " +
        "Correct the source. `restamp status -n shop` says who wrote it and who runs it.",
    },
  ],
  [
    "RestampConfigHalted",
    "a person rolls back",
    {
      series: { 'restamp_halts{namespace="shop",source="ConfigMap/app",keys="port",failure="reported"}': "_ 1" },
      quietAt: [0],
      firesAt: 1,
      labels: { namespace: "shop", source: "ConfigMap/app", keys: "port", failure: "reported" },
      description:
        "ConfigMap/app in shop, keys port: a person rolled it back. " +
        "Correct the source. `restamp status -n shop` says who wrote it and who runs it.",
    },
  ],
  [
    "RestampWorkloadDown",
    "its pod is Ready between crashes, and the cause changes",
    {
      series: {
        "restamp_down_on_old_config{}": "0x20",
        'restamp_down_on_old_config{namespace="shop",workload="StatefulSet/db",cause="canary"}': "1 1 stale",
        'restamp_down_on_old_config{namespace="shop",workload="StatefulSet/db",cause="window"}': "_ _ _ 1x4 stale",
        'restamp_down_on_old_config{namespace="shop",workload="Deployment/brief",cause="canary"}': "1 1 stale",
      },
      quietAt: [4, 12],
      firesAt: 5,
      labels: { namespace: "shop", workload: "StatefulSet/db" },
      description:
        "StatefulSet/db in shop has no available pod, and a config change has not reached it. " +
        "`restamp status -n shop` says what keeps the change back.",
    },
  ],
  [
    "RestampChangeStalled",
    "the canary gives no verdict",
    {
      series: {
        'restamp_change_workloads{namespace="shop",source="Secret/db",phase="stalled",wave="1",state="waiting"}': "9x9",
        'restamp_change_workloads{namespace="shop",source="Secret/db",phase="stalled",wave="1",state="stuck"}': "2x9",
        'restamp_change_workloads{namespace="shop",source="Secret/tls",phase="rolling",wave="2",state="waiting"}':
          "9x9",
      },
      quietAt: [4],
      firesAt: 5,
      labels: { namespace: "shop", source: "Secret/db" },
      description:
        "The workloads that got Secret/db first have neither proven it nor failed, so it goes no further in shop. " +
        "`restamp status -n shop` names them.",
    },
  ],
  [
    "RestampRolloutFailed",
    "two replicas count the same workloads",
    {
      series: {
        'restamp_workloads{pod="a",kind="Deployment",outcome="current",cause="rollout-failed"}': "1x9",
        'restamp_workloads{pod="a",kind="Deployment",outcome="stale",cause="rollout-failed"}': "1x9",
        'restamp_workloads{pod="b",kind="Deployment",outcome="stale",cause="rollout-failed"}': "2x9",
        'restamp_workloads{pod="a",kind="DaemonSet",outcome="current",cause="unchanged"}': "5x9",
      },
      quietAt: [4],
      firesAt: 5,
      labels: { ...install, kind: "Deployment" },
      description: "2 of kind Deployment. `restamp status` names them and their sources.",
    },
  ],
  [
    "RestampCheckUnknown",
    "a check has held a soak past the rollout's time",
    {
      series: {
        'restamp_workloads{kind="Deployment",outcome="current",cause="soaking"}': "1 1 stale",
        'restamp_workloads{kind="Deployment",outcome="current",cause="check-unknown"}': "_ _ 1 stale",
      },
      quietAt: [1, 3],
      firesAt: 2,
      labels: { ...install, kind: "Deployment" },
      description: "1 of kind Deployment. `restamp status` shows the query and what came back.",
    },
  ],
  [
    "RestampFreezeForgotten",
    "a freeze lasts",
    {
      series: {
        "restamp_freeze_start_timestamp_seconds{}": "0x500",
        'restamp_freeze_start_timestamp_seconds{frozen="shop"}': "_ 60x500",
      },
      quietAt: [481],
      firesAt: 482,
      labels: { frozen: "shop" },
      description: "No config change reaches the workloads in shop. `restamp status` shows the reason.",
    },
  ],
  [
    "RestampRulesInvalid",
    "the file stays bad",
    {
      series: { "restamp_config_valid{}": "1 1 0x11 1" },
      quietAt: [11, 14],
      firesAt: 12,
      labels: install,
      description:
        "It keeps the last good rules, and cannot start again until the file is corrected. Its log names the line.",
    },
  ],
  [
    "RestampCertificateExpiring",
    "the last week begins",
    {
      series: {
        "restamp_certificate_expiry_timestamp_seconds{}": "0x30",
        'restamp_certificate_expiry_timestamp_seconds{namespace="shop",workload="Deployment/web"}': `${week + 600}x30`,
      },
      quietAt: [15],
      firesAt: 16,
      labels: { namespace: "shop", workload: "Deployment/web" },
      description: "`restamp explain Deployment/web -n shop` says what keeps the restart back.",
    },
  ],
  [
    "RestampWorkloadsStale",
    "pods are known to be stale",
    {
      series: {
        'restamp_workloads{kind="DaemonSet",outcome="stale",cause="held"}': "3x70",
        'restamp_workloads{kind="Deployment",outcome="stale",cause="suspected"}': "4x70",
      },
      quietAt: [59],
      firesAt: 60,
      labels: { ...install, kind: "DaemonSet" },
      description: "3 of kind DaemonSet. `restamp status` names them and says why.",
    },
  ],
];

let promtool: string;
beforeAll(async () => void (promtool = await findPrometheus("promtool")), 600_000);

/** Adds the labels that a scrape gives, where the series has none of its own. */
function scraped(series: string): string {
  const added = Object.entries(install).filter(([name]) => !series.includes(`${name}=`));
  return series.replace("{", `{${added.map(([name, value]) => `${name}="${value}",`).join("")}`);
}

test("every shipped rule has a case", () => {
  expect(new Set(cases.map(([alert]) => alert))).toEqual(new Set(rules.map(({ alert }) => alert)));
});

test.for(cases)("%s fires when %s, and not before", async ([alertname, , given], { onTestFinished }) => {
  const { labels, annotations } = rules.find(({ alert }) => alert === alertname);
  const firing = {
    exp_labels: { ...labels, ...given.labels },
    exp_annotations: { ...annotations, description: given.description },
  };
  const at = (minutes: number, alerts: object[]) => ({ eval_time: `${minutes}m`, alertname, exp_alerts: alerts });
  const one = {
    interval: "1m",
    input_series: Object.entries(given.series).map(([series, values]) => ({ series: scraped(series), values })),
    alert_rule_test: [...given.quietAt.map((minutes) => at(minutes, [])), at(given.firesAt, [firing])],
  };

  const scratch = scratchDirectory("restamp-test-");
  onTestFinished(() => scratch.remove());
  await writeFile(join(scratch.path, "rules.yaml"), stringify(shipped));
  await writeFile(join(scratch.path, "test.yaml"), stringify({ rule_files: ["rules.yaml"], tests: [one] }));
  expect(await run(promtool, ["test", "rules", "test.yaml"], { cwd: scratch.path })).toContain("SUCCESS");
});
