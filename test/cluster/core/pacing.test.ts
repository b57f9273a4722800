import { describe, expect } from "vitest";
import { test } from "../../support/client.ts";
import { configMap, deployment, secret, workload } from "../../support/objects.ts";
import { before } from "../../support/proxy.ts";
import { reconcile } from "../../support/restamp.ts";
import { eventually } from "../../support/sandbox.ts";
import { adopt, app, auto, rollouts, running, tokenOf, web } from "../../support/scenario.ts";

const consumer = (name, options = {}) =>
  deployment(name, { annotations: auto, envFrom: ["ConfigMap/app"], ...options });

describe("12 workloads that share a ConfigMap, under --max-rollouts 3", () => {
  const names = Array.from({ length: 12 }, (_, index) => `app-${index}`);
  const budget = ["--max-rollouts", "3"];
  const values = async (ns) => (await Promise.all(names.map((name) => running(ns, name)))).flat();

  test("never have more than 3 rolling, and all finish", async ({ ns, proxy }) => {
    await adopt(ns, [app("A"), ...names.map((name) => consumer(name))]);
    await ns.apply(app("B"));
    const isRolling = ({ status }) => status.replicas !== 1 || status.updatedReplicas !== 1;
    let most = 0;
    // Rollouts are counted before every write. That includes the release of the Lease, which follows the patches.
    const count = async () => (most = Math.max(most, (await ns.list("Deployment")).filter(isRolling).length));
    proxy.intercept(({ method }) => method !== "GET", before(count), Infinity);

    await ns.kubelet.holdStarts();
    const via = { name: ns.name, kubeconfig: proxy.kubeconfig };
    expect((await reconcile(via, ...budget, "--dry-run")).summary).toEqual({ restarted: 3, deferred: 9 });
    expect((await reconcile(via, ...budget)).summary).toEqual({ restarted: 3, deferred: 9 });
    expect((await reconcile(via, ...budget)).summary).toEqual({ current: 3, deferred: 9 });
    await eventually(async () => expect(await count()).toBe(3));
    await ns.kubelet.release();

    expect(await reconcile(via, ...budget, "--wait")).toMatchObject({
      code: 0,
      summary: { restarted: 9, current: 3 },
    });
    expect(most).toBe(3);
    await eventually(async () => expect(await values(ns)).toEqual(names.map(() => "B")));
  });

  test("halt after 3 when the new value crashes pods, and all restart for the corrected value", async ({ ns }) => {
    await adopt(ns, [app("A"), ...names.map((name) => consumer(name))]);
    await ns.apply(app("crash"));

    const halted = await reconcile(ns, ...budget, "--wait");
    expect(halted).toMatchObject({ code: 1, summary: { restarted: 3, blocked: 9 } });
    expect(halted.stderr).toMatch(/the rollout of \S+ failed/);
    const waiting = names.find((name) => halted.outcomes[name] === "blocked")!;
    expect(halted.row(waiting).reason).toContain("halted until ConfigMap/app is corrected");
    expect((await reconcile(ns, ...budget)).summary).toEqual({ stale: 3, blocked: 9 });
    expect((await values(ns)).filter((value) => value === "crash")).toHaveLength(3);

    await ns.apply(app("B"));
    expect(await reconcile(ns, ...budget, "--wait")).toMatchObject({ code: 0, summary: { restarted: 12 } });
    await eventually(async () => expect(await values(ns)).toEqual(names.map(() => "B")));
  });
});

test("a ConfigMap and a Secret that land moments apart give one restart", async ({ ns, proxy }) => {
  await adopt(ns, [app("A"), secret("db", { password: "1" }), web({ envFrom: ["ConfigMap/app", "Secret/db"] })]);
  await ns.apply(app("B"));
  // The pass has seen the ConfigMap alone, and is recording the pending restart.
  proxy.intercept(
    ({ method, path }) => method === "PATCH" && path.endsWith("/deployments/web"),
    before(() => ns.apply(secret("db", { password: "2" }))),
  );

  const report = await reconcile({ name: ns.name, kubeconfig: proxy.kubeconfig }, "--settle", "8s");
  expect(report.row("web")).toMatchObject({ outcome: "restarted", changed: ["ConfigMap/app", "Secret/db"] });
  expect(await rollouts(ns)).toBe(2);
});

test("pause-period defers a restart without losing it, and never pauses the Deployment", async ({ ns }) => {
  const annotated = (period) =>
    web({ annotations: { ...auto, "deployment.reloader.stakater.com/pause-period": period } });
  await adopt(ns, [app("A"), annotated("1h")]);
  await ns.apply(app("B"));
  expect((await reconcile(ns, "--wait")).outcomes).toEqual({ web: "deferred" });
  expect((await ns.get("Deployment", "web")).spec.paused).toBeUndefined();

  await ns.apply(annotated("1s"));
  await eventually(async () => expect((await reconcile(ns)).outcomes).toEqual({ web: "restarted" }));
  expect(await rollouts(ns)).toBe(2);
});

test("restamp.io/after defers a restart until the workload that it names has rolled out", async ({ ns }) => {
  const db = workload("StatefulSet", "db", { annotations: auto, envFrom: ["ConfigMap/app"] });
  await adopt(ns, [app("A"), db, web({ annotations: { ...auto, "restamp.io/after": "StatefulSet/db" } })]);
  await ns.kubelet.holdStarts();
  await ns.apply(app("B"));

  expect((await reconcile(ns)).outcomes).toEqual({ db: "restarted", web: "deferred" });
  const late = await reconcile(ns, "--wait", "--timeout", "1ms");
  expect(late).toMatchObject({ code: 1, outcomes: { web: "deferred" }, stderr: expect.stringContaining("--timeout") });
  await ns.kubelet.release();
  expect(await reconcile(ns, "--wait")).toMatchObject({ code: 0, outcomes: { db: "current", web: "restarted" } });
});

describe("the strategy evict", () => {
  const annotations = { ...auto, "restamp.io/strategy": "evict" };
  const onDelete = { updateStrategy: { type: "OnDelete" } };

  test("replaces old pods one at a time, and leaves the template alone", async ({ ns }) => {
    await adopt(ns, [app("A"), web({ annotations, replicas: 3, spec: onDelete }, "StatefulSet")]);
    await ns.kubelet.holdStarts();
    await ns.apply(app("B"));

    expect((await reconcile(ns)).outcomes).toEqual({ web: "restarted" });
    await eventually(async () => expect(await running(ns)).toEqual(["A", "A", undefined]));
    await reconcile(ns);
    expect(await running(ns)).toEqual(["A", "A", undefined]);

    await ns.kubelet.release();
    expect((await reconcile(ns, "--wait")).code).toBe(0);
    expect(await running(ns)).toEqual(["B", "B", "B"]);
    expect(await tokenOf(ns, "web", "StatefulSet")).toBeUndefined();
  });

  test("honours a PodDisruptionBudget", async ({ ns }) => {
    const spec = { minAvailable: 1, selector: { matchLabels: { app: "web" } } };
    await adopt(ns, [configMap("app", { value: "A" }), web()]);
    await ns.apply({ apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata: { name: "web" }, spec }, app("B"));

    const report = await reconcile(ns, "--reload-strategy", "evict");
    expect(report).toMatchObject({ code: 0, outcomes: { web: "restarted" } });
    expect(report.row("web").reason).toContain("PodDisruptionBudget");
    expect(await running(ns)).toEqual(["A"]);

    await ns.delete("PodDisruptionBudget", "web");
    await reconcile(ns, "--wait");
    expect(await running(ns)).toEqual(["B"]);
    expect(await rollouts(ns)).toBe(1);
  });
});
