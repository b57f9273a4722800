import { expect } from "vitest";
import { configMap } from "../../support/objects.ts";
import { restamp } from "../../support/restamp.ts";
import { eventually, test } from "../../support/sandbox.ts";
import { containerOf, find, helm, kustomize } from "../../unit/deploy/render.ts";
import { flagValues } from "../../unit/deploy/values.ts";
import { changeConfig, deployApp, driftUnderLoop, expectRestarted, stamped } from "./app.ts";
import { install, runPod, startPod } from "./pod.ts";

test("the namespaced overlay restarts a drifted workload with Roles alone", async ({ ns }) => {
  const objects = await kustomize("kustomize/overlays/namespaced");
  await Promise.all([install(ns, objects), deployApp(ns)]);

  await (await startPod(ns, find(objects, "Deployment"))).during(() => driftUnderLoop(ns));
});

test("the chart's CronJob restarts a workload in a second namespace, with its rights trimmed", async ({ ns }) => {
  const shop = await ns.sibling();
  const trimmed = { ignoreSecrets: true, ignoreJobs: true, ignoreCronJobs: true };
  const reloader = { watchGlobally: false, namespaces: [shop.name], ...trimmed };
  const objects = await helm({ mode: "cronjob", cronjob: { suspend: true }, reloader }, ns.name);
  await Promise.all([install(ns, objects), deployApp(shop)]);
  await runPod(ns, find(objects, "CronJob"));

  await changeConfig(shop);
  await runPod(ns, find(objects, "CronJob"));

  await expectRestarted(shop);
});

test("the sidecar restarts its own workload, with rights to that name alone", async ({ ns }) => {
  const objects = await kustomize("manifests/sidecar");
  const app = find(objects, "Deployment");
  // A real cluster publishes this in every namespace.
  await ns.apply(configMap("kube-root-ca.crt", { "ca.crt": ns.cluster.ca }));
  await install(ns, objects);
  await ns.rolledOut("Deployment", "my-app");
  await (await startPod(ns, app)).during(() => stamped(ns, "my-app"));

  await changeConfig(ns, "my-app");
  // It does not watch, and the pass at its start spares the wait for the next minute.
  const restarted = async () => expect(await ns.revisions("Deployment", "my-app")).toHaveLength(2);
  await (await startPod(ns, app)).during(() => eventually(restarted));
});

test.for([
  ["loop", "Deployment"],
  ["cronjob", "CronJob"],
])("Restamp takes every flag that the chart writes in mode %s", async ([mode, kind]) => {
  const objects = await helm({ mode, git: { repo: "https://example.com/fleet.git", username: "bot" }, ...flagValues });

  const { stderr } = await restamp(containerOf(find(objects, kind)).args, { env: { RESTAMP_METRICS_ADDR: "0" } });

  // It looks for a cluster only after it has understood its arguments.
  expect(stderr).toContain("no cluster to talk to");
});
