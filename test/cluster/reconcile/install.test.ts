import { afterAll, beforeAll, expect, inject, test } from "vitest";
import { type ControlPlane, startControlPlane } from "../../support/control-plane/start.ts";
import { eventually } from "../../support/eventually.ts";
import { configMap, deployment } from "../../support/objects.ts";
import { passArgs, reconcile, reportOf, restamp } from "../../support/restamp.ts";
import { Sandbox } from "../../support/sandbox.ts";
import { adopt, app, auto } from "../../support/scenario.ts";

// An install is found from every namespace, so it would reach the other tests on a shared control plane.
let plane: ControlPlane;
beforeAll(async () => void (plane = await startControlPlane({ binaries: inject("binaries") })));
afterAll(() => plane?.stop());

async function installIn(ns: Sandbox) {
  const state = configMap("restamp-state", {});
  await ns.apply({ ...state, metadata: { ...state.metadata, labels: { "app.kubernetes.io/name": "restamp" } } });
  // Restamp asks the API server's cache, which lags on a busy machine.
  const cached = `/api/v1/namespaces/${ns.name}/configmaps/restamp-state?resourceVersion=0`;
  await eventually(() => plane.api.get(cached));
}

test("every command finds the same install, and a run from a shell obeys it", async () => {
  const ns = await Sandbox.create(plane.cluster);
  const [system, second] = [await ns.sibling(), await ns.sibling()];
  const command = (...args: string[]) => restamp([...args, "--kubeconfig", ns.kubeconfig]);
  const consumer = (name: string) => deployment(name, { annotations: auto, envFrom: ["ConfigMap/app"] });
  await adopt(ns, [app("A"), consumer("a"), consumer("b"), configMap("restamp-state", {})]);
  await installIn(system);

  // Once the failed workload is gone, only the install's state holds the halt.
  await ns.nextSecond();
  await ns.apply(app("crash-after-1s"));
  await reconcile(ns, "--state-namespace", system.name, "--canary", "1", "--soak", "10m", "--wait");
  await ns.delete("Deployment", "a");
  expect((await reconcile(ns)).row("b").reason).toContain(
    `resume ConfigMap/app -n ${ns.name} --state-namespace ${system.name}`,
  );

  await command("freeze", "--reason", "incident");
  expect((await command("resume", "cm", "app")).stdout).toContain("Lifted");
  expect((await reconcile(ns)).row("b").reason).toContain("incident");
  expect((await command("status")).stdout).toContain("Frozen: the whole cluster");
  const inPod = await restamp([...passArgs(ns), "--dry-run"], { env: { KUBERNETES_SERVICE_HOST: "127.0.0.1" } });
  expect(reportOf(inPod).outcomes).toEqual({ b: "restarted" });
  await command("approve", "deployment.apps/b");
  expect((await reconcile(ns)).outcomes).toEqual({ b: "restarted" });

  await installIn(second);
  const several = expect.stringContaining("choose one with --state-namespace");
  expect(await command("freeze", "--reason", "x")).toMatchObject({ code: 2, stderr: several });
  expect(await reconcile(ns)).toMatchObject({ stderr: several });
});
