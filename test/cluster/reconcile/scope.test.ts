import { expect } from "vitest";
import { test } from "../../support/client.ts";
import { configMap, deployment, secret } from "../../support/objects.ts";
import { answer } from "../../support/proxy.ts";
import { reconcile, reportOf, restamp } from "../../support/restamp.ts";
import { adopt, app, auto, stampOf, web } from "../../support/scenario.ts";

const idle = (name, options = {}) => deployment(name, { annotations: auto, replicas: 0, ...options });

test("namespaces are chosen by name or label, and an ignored one wins", async ({ ns }) => {
  const [second, third] = [await ns.sibling(), await ns.sibling()];
  for (const each of [ns, second, third]) await each.apply(idle("web"));
  for (const each of [ns, second]) await ns.patch("Namespace", each.name, { metadata: { labels: { team: ns.name } } });
  const covered = async (...args: string[]) => {
    const result = await restamp(["reconcile", "--kubeconfig", ns.kubeconfig, "--dry-run", "-o", "json", ...args]);
    return new Set(reportOf(result).workloads.map(({ namespace }) => namespace));
  };

  expect(await covered("-n", `${ns.name},${third.name}`)).toEqual(new Set([ns.name, third.name]));
  expect(await covered("--namespace-selector", `team=${ns.name}`)).toEqual(new Set([ns.name, second.name]));
  const cluster = await covered("--namespaces-to-ignore", second.name);
  expect([ns, second, third].map(({ name }) => cluster.has(name))).toEqual([true, false, true]);
});

test("--workload-selector and --workload narrow the workloads", async ({ ns }) => {
  await ns.apply(idle("a", { labels: { tier: "web" } }), idle("b"), idle("c"));

  expect((await reconcile(ns, "--workload-selector", "tier in (web)")).outcomes).toEqual({ a: "adopted" });
  expect((await reconcile(ns, "--workload", "deploy/b")).outcomes).toEqual({ b: "adopted" });
  const missing = await reconcile(ns, "--workload", "Deployment/c", "--workload", "Deployment/nope");
  expect(missing).toMatchObject({ code: 1, outcomes: { c: "adopted" } });
  expect(missing.stderr).toContain("Deployment/nope does not exist");
});

test.for([
  ["--resources-to-ignore", "secrets"],
  ["--resource-label-selector", "watched"],
])("a source that %s hides is neither missing nor changed, and its entry stays", async (flag, { ns }) => {
  const watched = (value) => configMap("app", { value }, { labels: { watched: "yes" } });
  await adopt(ns, [watched("A"), secret("db", { password: "1" }), web({ envFrom: ["ConfigMap/app", "Secret/db"] })]);
  const entry = (await stampOf(ns)).sources["Secret/db"];
  await ns.apply(secret("db", { password: "2" }));
  expect((await reconcile(ns, ...flag)).outcomes).toEqual({ web: "current" });

  await ns.apply(watched("B"));
  expect((await reconcile(ns, ...flag)).row("web")).toMatchObject({ outcome: "restarted", changed: ["ConfigMap/app"] });
  expect((await stampOf(ns)).sources["Secret/db"]).toEqual(entry);
});

test("with few workloads, no other Secret's data is fetched, even for a label rule", async ({ ns, proxy }) => {
  const annotations = { ...auto, "reloader.stakater.com/search-by-label": "plugins=web" };
  await ns.apply(
    app("A"),
    secret("mine", { a: "1" }),
    secret("plugin", { a: "1" }, { labels: { plugins: "web" } }),
    secret("theirs", { a: "1" }),
    web({ annotations, envFrom: ["Secret/mine"], replicas: 0 }),
  );
  await reconcile({ name: ns.name, kubeconfig: proxy.kubeconfig });

  const withData = proxy.requests.filter(
    ({ method, path, accept }) =>
      method === "GET" && path.includes("/secrets") && !accept?.includes("PartialObjectMetadata"),
  );
  const fetched = new Set(withData.map(({ path }) => path.split("/").at(-1)));
  expect(fetched).toEqual(new Set(["mine", "plugin", "restamp-key"]));
});

test("twenty Secrets of one namespace come in one list, which leaves the others out", async ({ ns, proxy }) => {
  const names = Array.from({ length: 20 }, (_, index) => `mine-${index}`);
  const envFrom = names.map((name) => `Secret/${name}`);
  await adopt(ns, [...[...names, "theirs"].map((name) => secret(name, { a: "1" })), web({ envFrom, replicas: 0 })]);

  const report = await reconcile({ name: ns.name, kubeconfig: proxy.kubeconfig });
  expect(report.outcomes).toEqual({ web: "current" });
  const withData = proxy.requests.filter(
    ({ path, accept }) => /\/secrets(?!\/restamp-key)/.test(path) && !accept?.includes("PartialObjectMetadata"),
  );
  expect(withData).toHaveLength(1);
  const { path, query } = withData[0]!;
  const { items } = await ns.api.get(`${path}?${new URLSearchParams(query)}`);
  expect(new Set(items.map(({ metadata }) => metadata.name))).toEqual(new Set(names));
});

test("without the right to list, twenty Secrets are still read by name", async ({ ns, proxy }) => {
  const names = Array.from({ length: 20 }, (_, index) => `mine-${index}`);
  const envFrom = names.map((name) => `Secret/${name}`);
  await adopt(ns, [...names.map((name) => secret(name, { a: "1" })), web({ envFrom, replicas: 0 })]);

  proxy.intercept(({ path }) => path.endsWith("/secrets"), answer(403), Infinity);
  expect((await reconcile({ name: ns.name, kubeconfig: proxy.kubeconfig })).outcomes).toEqual({ web: "current" });
});

test("over 200 sources are read in one list, which gives the same stamp as fetching each", async ({ ns, proxy }) => {
  const names = Array.from({ length: 201 }, (_, index) => `many-${index}`);
  const optional = names.map((name) => ({ configMapRef: { name, optional: true } }));
  await adopt(ns, [app("A"), web({ replicas: 0 })]);
  await ns.apply(idle("greedy", { container: { envFrom: optional } }));

  const report = await reconcile({ name: ns.name, kubeconfig: proxy.kubeconfig }, "--dry-run");
  expect(report.outcomes).toEqual({ greedy: "adopted", web: "current" });
  expect(
    proxy.requests.filter(({ path }) => path.includes(`${ns.name}/configmaps`) && !path.endsWith("/restamp-state")),
  ).toHaveLength(1);
});

test("a forged stamp cannot get a Deployment recreated as if it were a Job", async ({ ns, proxy }) => {
  await adopt(ns, [idle("web")]);
  const stamp = await stampOf(ns);
  const forged = {
    ...stamp,
    rollout: { type: "requested", at: stamp.recordedAt, strategy: "recreate", sources: { ids: [] }, wasHealthy: true },
  };
  await ns.patch("Deployment", "web", { metadata: { annotations: { "restamp.io/stamp": JSON.stringify(forged) } } });

  const report = await reconcile({ name: ns.name, kubeconfig: proxy.kubeconfig });
  expect(report.row("web")).toMatchObject({ outcome: "failed", reason: expect.stringContaining("does not suit it") });
  expect(proxy.requests.filter(({ method, path }) => method !== "GET" && /deployments|jobs/.test(path))).toEqual([]);
});

test("one team's invalid annotation is named, and does not stop or fail the pass", async ({ ns }) => {
  await ns.apply(idle("bad", { annotations: { "secret.reloader.stakater.com/reload": "db(" } }), idle("good"));

  const report = await reconcile(ns);
  expect(report).toMatchObject({ code: 0, outcomes: { bad: "invalid", good: "adopted" } });
  expect(report.row("bad").reason).toMatch(/^secret.reloader.stakater.com\/reload: "db\("/);
  expect(await stampOf(ns, "bad")).toBeUndefined();
  expect((await reconcile(ns, "--strict")).code).toBe(1);
});
