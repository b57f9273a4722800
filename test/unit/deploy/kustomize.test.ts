import { describe, expect, test } from "vitest";
import project from "../../../package.json" with { type: "json" };
import { containerOf, find, kustomize, overlays, rightsOf, templateOf, workloadsIn } from "./render.ts";

describe.concurrent("the overlays", () => {
  test.for(overlays)("%s has a read-only root, a writable /tmp, requests and no fixed uid", async (overlay) => {
    const objects = await kustomize(`kustomize/overlays/${overlay}`, {
      images: [{ name: "restamp", newName: "mine" }],
    });
    expect(workloadsIn(objects)).not.toEqual([]);
    for (const container of workloadsIn(objects).map(containerOf)) {
      expect(container.image).toBe(`mine:${project.version}${overlay === "git" ? "-git" : ""}`);
      expect(container.securityContext.readOnlyRootFilesystem).toBe(true);
      expect(container.volumeMounts).toContainEqual({ name: "tmp", mountPath: "/tmp" });
      expect(Object.keys(container.resources.requests)).toEqual(["cpu", "memory"]);
    }
    expect(JSON.stringify(objects)).not.toMatch(/runAsUser|runAsGroup|fsGroup/);
    expect(find(objects, "Secret", "restamp-key")).not.toHaveProperty("data");
    expect(find(objects, "ConfigMap", "restamp-state")).not.toHaveProperty("data");
  });

  test.for(["argocd", "flux"])("%s has the CronJob behind its hook, and both wait", async (overlay) => {
    const objects = await kustomize(`kustomize/overlays/${overlay}`);
    expect(find(objects, "CronJob")).toMatchObject({
      metadata: { name: "restamp", namespace: "restamp-system" },
      spec: { concurrencyPolicy: "Forbid" },
    });
    for (const kind of ["CronJob", "Job"]) expect(containerOf(find(objects, kind)).args).toContain("--wait");
  });

  test("namespaced has nothing cluster-wide and names no namespace", async () => {
    const objects = await kustomize("kustomize/overlays/namespaced");
    const kinds = new Set(objects.map(({ kind }) => kind));
    expect(kinds).toEqual(new Set(["ServiceAccount", "Role", "RoleBinding", "Secret", "ConfigMap", "Deployment"]));
    expect(JSON.stringify(objects)).not.toContain('"namespace":');
  });

  test("moved to another namespace, the bindings follow the account", async () => {
    const objects = await kustomize("kustomize/overlays/loop", { namespace: "tools" });
    expect(JSON.stringify(objects)).not.toContain("restamp-system");
    expect(find(objects, "ClusterRoleBinding").subjects).toEqual([
      { kind: "ServiceAccount", name: "restamp", namespace: "tools" },
    ]);
  });
});

describe.concurrent("the components", () => {
  test.for([
    ["flux", "ClusterRole"],
    ["namespaced", "Role"],
  ])("add a flag once to every pod of %s, and their rights to its %s alone", async ([overlay, kind]) => {
    const objects = await kustomize(`kustomize/overlays/${overlay}`, { components: ["argo-rollouts", "eviction"] });
    for (const { args } of workloadsIn(objects).map(containerOf)) {
      expect(args.filter((arg) => arg.includes("Rollouts"))).toEqual(["--is-Argo-Rollouts=true"]);
    }
    const added = ["patch argoproj.io/rollouts", "create pods/eviction"];
    expect(rightsOf(find(objects, kind, "restamp"))).toEqual(expect.arrayContaining(added));
    expect(rightsOf(find(objects, "Role", "restamp-state"))).not.toContain(added[1]);
  });

  test("the PodMonitor and the disruption budget select the loop's pods, and no Job's", async () => {
    const objects = await kustomize("kustomize/overlays/loop", { components: ["monitoring", "high-availability"] });
    const loop = find(objects, "Deployment");
    const job = find(await kustomize("jobs/argocd"), "Job");
    expect(loop.spec.replicas).toBe(2);
    for (const kind of ["PodMonitor", "PodDisruptionBudget"]) {
      const { matchLabels } = find(objects, kind).spec.selector;
      expect(templateOf(loop).metadata.labels).toMatchObject(matchLabels);
      expect(templateOf(job).metadata.labels).not.toMatchObject(matchLabels);
    }
  });
});

test("in the sidecar example, the application's container gets no token", async () => {
  const { spec } = templateOf(find(await kustomize("manifests/sidecar"), "Deployment"));
  const holders = spec.containers.filter(({ volumeMounts }) => volumeMounts?.some(({ name }) => name === "api-access"));
  expect(spec.automountServiceAccountToken).toBe(false);
  expect(holders.map(({ name }) => name)).toEqual(["restamp"]);
});
