import { expect } from "vitest";
import { compareWithReloader } from "../../../src/core/history/comparison.ts";
import { shadowRights, stateRights, toRule } from "../../../src/core/model/rights.ts";
import { eventually } from "../../support/eventually.ts";
import { configMap, deployment } from "../../support/objects.ts";
import { restamp } from "../../support/restamp.ts";
import { auto, deploy, rollouts, stampOf } from "../../support/scenario.ts";
import { loopArgs, test } from "./running.ts";

test("a shadow run may write to no workload, and records once what it would have restarted", async ({ ns, run }) => {
  const container = { env: [{ name: "V", valueFrom: { configMapKeyRef: { name: "app", key: "other" } } }] };
  const consumer = (name) => deployment(name, { annotations: auto, envFrom: ["ConfigMap/app"] });
  await deploy(
    ns,
    configMap("app", { value: "A", other: "1" }),
    consumer("both"),
    consumer("missed"),
    deployment("needless", { annotations: auto, container }),
  );
  await ns.apply(configMap("restamp-history", {}));
  const kubeconfig = await ns.kubeconfigFor([...shadowRights, ...stateRights].map(toRule));
  const loop = await run([...loopArgs({ name: ns.name, kubeconfig }), "--shadow", "--settle", "1s"]);
  await loop.ready();

  await ns.nextSecond();
  await ns.apply(configMap("app", { value: "B", other: "1" }));
  // What Reloader does to a workload by default.
  for (const name of ["both", "needless"])
    await ns.kubectl(["set", "env", `deployment/${name}`, "STAKATER_APP_CONFIGMAP=1"]);
  await loop.logged("Deployment/missed would restart");
  await loop.logged("Deployment/both would restart");
  const passes = await loop.passes();
  await ns.apply(configMap("app", { value: "B", other: "1" }, { labels: { touched: "yes" } }));
  await eventually(async () => expect(await loop.passes()).toBeGreaterThan(passes));
  await loop.stop();

  const { entries } = JSON.parse((await ns.get("ConfigMap", "restamp-history")).data.history).value;
  const verdicts = compareWithReloader(entries, Infinity).map(({ verdict, entry }) => `${entry.workload} ${verdict}`);
  expect(verdicts.sort()).toEqual([
    "Deployment/both agreed",
    "Deployment/missed missed",
    "Deployment/needless needless",
  ]);
  expect([await stampOf(ns, "missed"), await rollouts(ns, "missed")]).toEqual([undefined, 1]);
  const report = await restamp([
    "history",
    "--compare",
    "--kubeconfig",
    ns.kubeconfig,
    "--state-namespace",
    ns.name,
    "-n",
    ns.name,
  ]);
  expect(report.stdout).toContain("1 agreed");
});
