import { readFile } from "node:fs/promises";
import { beforeAll, expect, inject } from "vitest";
import { parse } from "yaml";
import { Sandbox } from "../../support/namespace.ts";
import { configMap } from "../../support/objects.ts";
import { findPrometheus, startPrometheus } from "../../support/prometheus.ts";
import { reconcile, restamp } from "../../support/restamp.ts";
import { eventually } from "../../support/sandbox.ts";
import { app, auto, running } from "../../support/scenario.ts";
import { adoptPinned, consumer, installPolicy } from "../pins/pinned.ts";
import { loopArgs, test } from "../runner/running.ts";

const { panels, templating } = JSON.parse(await readFile("manifests/monitoring/dashboard.json", "utf8"));
const { groups } = parse(await readFile("manifests/monitoring/alerts.yaml", "utf8")).spec;

beforeAll(() => Promise.all([installPolicy(), findPrometheus("prometheus")]).then(() => undefined), 600_000);

test("each query of the dashboard shows its part of an incident", async ({ ns: shop, run, onTestFinished }) => {
  const billing = await Sandbox.create(inject("cluster"));
  const mail = { envFrom: ["ConfigMap/mail"] };
  const held = { annotations: { ...auto, "restamp.io/hold": "true", "restamp.io/pin": "false" } };
  const state = ["--state-namespace", shop.name];
  await adoptPinned(shop, [
    app("A"),
    configMap("mail", { value: "A" }),
    ...["a", "b"].map((name) => consumer(name)),
    ...["m1", "m2", "m3"].map((name) => consumer(name, mail)),
  ]);
  await billing.apply(app("never-ready"), consumer("db", held));
  await eventually(async () => expect(await running(billing, "db")).toEqual(["never-ready"]));
  await reconcile(billing, ...state);
  await billing.nextSecond();

  const args = [...loopArgs(shop), ...state, "-n", billing.name, "--pin", "--canary=1", "--soak=1h"];
  const loop = await run([...args, "--schedule", "*/2 * * * * *"]);
  const prometheus = await startPrometheus(Number(/on port (\d+)/.exec(loop.output.stderr)![1]), groups);
  onTestFinished(prometheus.stop);
  // A rate needs a sample from before the restarts.
  await eventually(async () => expect(await prometheus.query("restamp_edit_to_restart_seconds_count")).toHaveLength(1));

  // In one namespace a bad value is rolled back while another change soaks. In the other a workload that is down is held.
  await shop.apply(app("crash"), configMap("mail", { value: "B" }));
  await billing.apply(app("B"));
  const freeze = ["freeze", "--reason", "month end", "--kubeconfig", shop.kubeconfig, "-n", billing.name, ...state];
  expect((await restamp(freeze)).code).toBe(0);

  const [inShop, db] = [{ namespace: shop.name }, { namespace: billing.name, workload: "Deployment/db" }];
  const expected: Record<string, object[]> = {
    Halts: [{ ...inShop, source: "ConfigMap/app", keys: "value", workload: "Deployment/a", failure: "crash-loop" }],
    "Down on old config": [{ ...db, cause: "frozen" }],
    "Changes in flight": [
      { ...inShop, source: "ConfigMap/mail", phase: "rolling", wave: "1", state: "soaking", value: 1 },
      { ...inShop, source: "ConfigMap/mail", phase: "rolling", wave: "1", state: "waiting", value: 2 },
      { ...inShop, source: "ConfigMap/app", phase: "halted", state: "rolled-back", value: 1 },
    ],
    "Workloads in each wave": [{ source: "ConfigMap/mail", wave: "1", value: 1 }],
    "Rolled back": [{ ...inShop, workload: "Deployment/a", source: "ConfigMap/app" }],
    "Waiting longest": [
      { ...db, source: "ConfigMap/app", value: expect.toSatisfy((seconds) => seconds > 0 && seconds < 3600) },
      { ...inShop, workload: "Deployment/b", cause: "halted" },
    ],
    Workloads: [
      { outcome: "blocked", value: 2 },
      { outcome: "deferred", value: 3 },
    ],
    "Why restarts wait": [
      { cause: "canary", value: 2 },
      { cause: "frozen", value: 1 },
    ],
    Freezes: [{ frozen: billing.name, value: expect.toSatisfy((seconds) => seconds < 3600) }],
    "Since the last pass, all namespaces": [{ value: expect.toSatisfy((seconds) => seconds < 3600) }],
    "Restarts in five minutes, all namespaces": [{ success: "true", value: expect.toSatisfy((count) => count > 0) }],
    "Edit to restart, p95, all namespaces": [{ value: expect.toSatisfy((seconds) => seconds > 0) }],
    "Requests a second, all namespaces": [{ code: "200", value: expect.toSatisfy((rate) => rate > 0) }],
  };
  expect(panels.map(({ title }) => title)).toEqual(Object.keys(expected));

  const filter = templating.list.find(({ name }) => name === "namespace");
  const ask = ({ targets: [{ expr }] }, namespace: string) =>
    prometheus.query(expr.replaceAll("$namespace", namespace));
  for (const panel of panels) {
    const rows = expected[panel.title]!.map((row) => expect.objectContaining(row));
    await eventually(async () =>
      expect(await ask(panel, filter.allValue), panel.title).toEqual(expect.arrayContaining(rows)),
    );
  }

  const [, metric, label] = /^label_values\((\w+), (\w+)\)$/.exec(filter.query)!;
  const offered = await prometheus.get(`label/${label}/values`, { "match[]": metric! });
  expect(offered).toEqual(expect.arrayContaining([shop.name, billing.name]));
  for (const panel of panels.filter(({ title }) => !title.endsWith("all namespaces"))) {
    // The gauges' zeros are scraped with the namespace of Restamp's own pod.
    expect(await ask(panel, "restamp-system"), panel.title).toEqual([]);
    expect(JSON.stringify(await ask(panel, billing.name)), panel.title).not.toMatch(
      new RegExp(`${shop.name}|mail|canary`),
    );
  }

  // The rules' own tests make up their series, so this shows that the real ones have the same labels.
  await eventually(async () =>
    expect(await prometheus.query("ALERTS")).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ alertname: "RestampConfigHalted", alertstate: "firing", ...inShop }),
        expect.objectContaining({ alertname: "RestampWorkloadDown", ...db }),
      ]),
    ),
  );
});
