import { afterAll, beforeAll, expect, inject, test } from "vitest";
import { type ControlPlane, startControlPlane } from "../../support/control-plane/start.ts";
import { eventually } from "../../support/eventually.ts";
import { configMap, deployment, secret } from "../../support/objects.ts";
import { passArgs, reconcile, reportOf, restamp } from "../../support/restamp.ts";
import { Sandbox } from "../../support/sandbox.ts";
import { adopt, app, auto, deploy, tokenOf } from "../../support/scenario.ts";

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

test.sequential("every command finds the same install, and a run from a shell obeys it", async () => {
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
  expect(await restamp(passArgs(ns))).toMatchObject({ code: 2, stderr: several });
  expect(await reconcile(ns, "--dry-run")).toMatchObject({ stderr: several });
  for (const each of [system, second]) await each.delete("ConfigMap", "restamp-state");
  await eventually(async () => expect((await reconcile(ns, "--dry-run")).stderr).not.toContain("is installed in"));
});

test.sequential(
  "a pass from a shell has the install's Lease, key and settings, and writes nothing without that Lease",
  async () => {
    const ns = await Sandbox.create(plane.cluster);
    const system = await ns.sibling();
    await installIn(system);
    await deploy(
      ns,
      secret("db", { password: "old" }),
      deployment("a", { envFrom: ["Secret/db"] }),
      deployment("b", { envFrom: ["Secret/db"] }),
    );
    const install = async () => {
      const args = [...passArgs(ns), "--state-namespace", system.name, "--auto-reload-all", "--canary=1", "--soak=10m"];
      return reportOf(await restamp(args, { env: { KUBERNETES_SERVICE_HOST: "127.0.0.1" } }));
    };
    await install();
    await ns.apply(secret("db", { password: "new" }));
    expect((await install()).outcomes).toEqual({ a: "restarted", b: "deferred" });

    const fromShell = await restamp(passArgs(ns), { env: { RESTAMP_CANARY: undefined, RESTAMP_SOAK: undefined } });
    expect(reportOf(fromShell).row("b").reason).toContain("waiting for Deployment/a to prove it");
    expect([await ns.get("Lease", "restamp"), await ns.get("Secret", "restamp-key")]).toEqual([undefined, undefined]);

    const everything = [{ apiGroups: ["*"], resources: ["*"], verbs: ["*"] }];
    const tenant = { name: ns.name, kubeconfig: await ns.kubeconfigFor(everything) };
    expect(await restamp([...passArgs(tenant), "--state-namespace", system.name])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`get and update on leases.coordination.k8s.io/restamp in ${system.name}`),
    });
    // This user cannot find the install, but the stamps name it.
    const guest = await reconcile(tenant, "--auto-reload-all");
    expect(guest.row("b")).toMatchObject({
      outcome: "blocked",
      reason: expect.stringContaining(`--state-namespace ${system.name}`),
    });
    expect(await tokenOf(ns, "b")).toBeUndefined();

    const status = await restamp([
      "status",
      ...passArgs(tenant).slice(1),
      "--auto-reload-all",
      "--state-namespace",
      system.name,
    ]);
    expect(reportOf(status).row("a")).toMatchObject({
      outcome: "blocked",
      reason: expect.stringContaining("Secret/db cannot be compared"),
    });
  },
);
