import { afterAll, beforeAll, describe, expect, inject, test } from "vitest";
import { Api } from "../../support/control-plane/api.ts";
import { type ControlPlane, startControlPlane } from "../../support/control-plane/start.ts";
import { configMap, definition, secret } from "../../support/objects.ts";
import { eventually, Sandbox } from "../../support/sandbox.ts";
import { find, helm, kustomize, templateOf } from "../../unit/deploy/render.ts";
import { changeConfig, deployApp, driftUnderLoop, expectRestarted, stamped } from "./app.ts";
import { deployEveryKind } from "./kinds.ts";
import { install, runPod, startPod } from "./pod.ts";

// These passes reach every namespace, so they get a control plane of their own and run one at a time.
let plane: ControlPlane;
beforeAll(async () => void (plane = await startControlPlane({ binaries: inject("binaries") })));
afterAll(() => plane?.stop());

const components = ["argo-rollouts", "openshift", "csi", "eviction", "flux", "namespace-selector", "custom-kind"];

describe.sequential("with the shipped account", () => {
  test("the loop restarts a drifted workload, and fills its key", async () => {
    const ns = await Sandbox.create(plane.cluster);
    const objects = await kustomize("kustomize/overlays/loop");
    await Promise.all([install(ns, objects), deployApp(ns)]);

    await (await startPod(ns, find(objects, "Deployment"))).during(() => driftUnderLoop(ns));

    expect(await plane.api.get("/api/v1/namespaces/restamp-system/secrets/restamp-key")).toHaveProperty("data");
  });

  test.for([
    ["the CronJob", "kustomize/overlays/cronjob", "CronJob"],
    ["the on-demand Job", "jobs/on-demand", "Job"],
  ])("%s ends with a drifted workload rolled out", async ([, folder, kind]) => {
    const ns = await Sandbox.create(plane.cluster);
    const [base, objects] = await Promise.all([kustomize("kustomize/base"), kustomize(folder), deployApp(ns)]);
    await install(ns, base);
    await runPod(ns, find(objects, kind));

    await changeConfig(ns);
    await runPod(ns, find(objects, kind));

    await expectRestarted(ns);
  });

  const tracked = {
    argocd: (ns) =>
      deployApp(ns, { annotations: { "argocd.argoproj.io/tracking-id": `my-app:apps/Deployment:${ns.name}/web` } }),
    async flux(ns) {
      const owner = (controller, namespace, name) => ({
        [`${controller}.toolkit.fluxcd.io/namespace`]: namespace,
        [`${controller}.toolkit.fluxcd.io/name`]: name,
      });
      const metadata = { name: "web", labels: owner("kustomize", "flux-system", "my-app") };
      await ns.apply(definition("helm.toolkit.fluxcd.io/v2", "HelmRelease"), {
        apiVersion: "helm.toolkit.fluxcd.io/v2",
        kind: "HelmRelease",
        metadata,
      });
      await deployApp(ns, { labels: owner("helm", ns.name, "web") });
    },
  };

  test.for(["argocd", "flux"])("the hook for %s restarts its application's workload, and no other", async (tool) => {
    const [ns, other] = await Promise.all([Sandbox.create(plane.cluster), Sandbox.create(plane.cluster)]);
    const objects = await kustomize(`kustomize/overlays/${tool}`);
    await Promise.all([install(ns, objects), tracked[tool](ns), deployApp(other)]);
    await runPod(ns, find(objects, "CronJob"));

    await Promise.all([changeConfig(ns), changeConfig(other)]);
    await runPod(ns, find(objects, "Job"));

    await expectRestarted(ns);
    expect(await other.revisions("Deployment", "web")).toHaveLength(1);
  });

  test("the chart's loop restarts a drifted workload in a namespace that its selector matches", async () => {
    const ns = await Sandbox.create(plane.cluster);
    const objects = await helm({ reloader: { namespaceSelector: `kubernetes.io/metadata.name=${ns.name}` } }, ns.name);
    await Promise.all([install(ns, objects), deployApp(ns)]);

    await (await startPod(ns, find(objects, "Deployment"))).during(() => driftUnderLoop(ns));
  });

  test("its state can be written and no source, not even in its own namespace and with every optional right", async () => {
    const ns = await Sandbox.create(plane.cluster);
    await install(ns, await kustomize("kustomize/base", { components }));
    const api = new Api({ ...plane.cluster, token: await ns.tokenOf("restamp", "restamp-system") });

    const state = "/api/v1/namespaces/restamp-system/configmaps/restamp-state";
    const stored = await api.get(state);
    await api.put(state, { ...stored, data: { ...stored.data, note: "written" } });

    for (const namespace of [ns.name, "restamp-system"]) {
      for (const source of [configMap("mine", {}), secret("mine", {})]) {
        await ns.apply({ ...source, metadata: { name: "mine", namespace } });
        const path = `/api/v1/namespaces/${namespace}/${source.kind.toLowerCase()}s`;
        await api.get(`${path}/mine`);
        const writes = [
          api.post(path, source),
          api.put(`${path}/mine`, source),
          api.patch(`${path}/mine`, {}),
          api.delete(`${path}/mine`),
          api.delete(path),
        ];
        for (const write of await Promise.allSettled(writes)) expect(write).toMatchObject({ reason: { status: 403 } });
      }
    }
    api.close();
  });

  // Last: once DeploymentConfigs are served, the installs above would lack a right.
  test("with the components, the loop restarts every kind, and evicts", async () => {
    const ns = await Sandbox.create(plane.cluster);
    await ns.api.patch(`/api/v1/namespaces/${ns.name}`, { metadata: { labels: { restamp: "enabled" } } });
    const objects = await kustomize("kustomize/overlays/loop", { components });
    const [workloads] = await Promise.all([deployEveryKind(ns), install(ns, objects)]);
    const loop = await startPod(ns, find(objects, "Deployment"));

    await loop.during(async () => {
      for (const { kind, metadata } of workloads) await stamped(ns, metadata.name, kind);
      await changeConfig(ns);

      for (const kind of ["StatefulSet", "DaemonSet", "Rollout", "DeploymentConfig", "Widget"]) {
        await eventually(async () => {
          const { annotations } = templateOf(await ns.get(kind, kind.toLowerCase())).metadata;
          expect(annotations, kind).toHaveProperty(["restamp.io/restart"]);
        });
      }
      for (const name of ["web", "job", "cronjob"]) {
        await eventually(async () => {
          const pods = await ns.list("Pod", `app=${name}`);
          const configs = await Promise.all(pods.map((pod) => ns.podStartedWith(pod, "ConfigMap/web")));
          expect(configs, name).toContainEqual({ LEVEL: "new" });
        });
      }
      await eventually(async () =>
        expect(await ns.list("Job", "from=cronjob")).toMatchObject([{ spec: { ttlSecondsAfterFinished: 600 } }]),
      );
    });

    expect(await ns.revisions("Deployment", "web")).toHaveLength(1);
  });
});
