import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { stringify } from "yaml";
import { test } from "../../support/client.ts";
import { configMap, deployment, secret } from "../../support/objects.ts";
import { before, to } from "../../support/proxy.ts";
import { passArgs, reconcile, restamp } from "../../support/restamp.ts";
import { adopt, app, auto, deploy, rollouts, running, stampOf, tokenOf, web } from "../../support/scenario.ts";

const through = (ns, { kubeconfig }) => ({ name: ns.name, kubeconfig });
const writes = (proxy) => proxy.requests.filter(({ method }) => method !== "GET").map(({ path }) => path);
const rule = (apiGroups, resources, verbs) => ({ apiGroups, resources, verbs });
const workloadRights = [
  rule(["apps"], ["deployments", "statefulsets", "daemonsets"], ["get", "list", "patch"]),
  rule(["batch"], ["jobs", "cronjobs"], ["get", "list", "patch"]),
];

describe("writes", () => {
  test("an idle pass writes to nothing but the Lease, and reads no pods", async ({ ns, proxy }) => {
    await adopt(ns, [app("A"), secret("db", { password: "x" }), web({ envFrom: ["ConfigMap/app", "Secret/db"] })]);

    expect((await reconcile(through(ns, proxy))).outcomes).toEqual({ web: "current" });
    expect(writes(proxy).filter((path) => !path.endsWith("/leases/restamp"))).toEqual([]);
    expect(proxy.requests.filter(({ path }) => /pods|replicasets/.test(path))).toEqual([]);
  });

  test("stamp and token go in one patch, under the field manager restamp", async ({ ns, proxy }) => {
    await adopt(ns, [app("A"), web()]);
    await ns.apply(app("B"));
    await reconcile(through(ns, proxy));

    const landed = proxy.requests.filter(
      (request) => to("PATCH", "/deployments/web")(request) && request.status === 200,
    );
    expect(landed).toHaveLength(1);
    const { managedFields } = (await ns.get("Deployment", "web")).metadata;
    expect(JSON.stringify(managedFields.find(({ manager }) => manager === "restamp").fieldsV1)).toMatch(
      /restamp.io\/stamp.*restamp.io\/restart/,
    );
  });

  test("--dry-run and --check write nothing at all", async ({ ns, proxy }) => {
    await deploy(ns, app("A"), web());
    expect(await reconcile(through(ns, proxy), "--dry-run")).toMatchObject({ code: 0, outcomes: { web: "adopted" } });
    await reconcile(ns);
    expect((await reconcile(through(ns, proxy), "--check")).code).toBe(0);
    await ns.apply(app("B"));

    expect(await reconcile(through(ns, proxy), "--check")).toMatchObject({ code: 3, outcomes: { web: "restarted" } });
    expect(writes(proxy)).toEqual([]);
  });
});

describe("passes that overlap", () => {
  const names = ["a", "b", "c", "d"];
  const fleet = names.map((name) => deployment(name, { annotations: auto, envFrom: ["ConfigMap/app"] }));

  test.for(["sharing a Lease", "with no Lease in common"])("restart each workload once, %s", async (manner, { ns }) => {
    await adopt(ns, [app("A"), ...fleet]);
    await ns.apply(app("B"));
    const states = await Promise.all([1, 2, 3].map(() => (manner === "sharing a Lease" ? ns : ns.sibling())));
    const reports = await Promise.all(states.map(({ name }) => reconcile(ns, "--state-namespace", name)));

    const restarted = reports.flatMap(({ workloads }) => workloads.filter(({ outcome }) => outcome === "restarted"));
    expect(restarted.map(({ name }) => name).sort()).toEqual(names);
    expect(reports.map(({ code }) => code)).toEqual([0, 0, 0]);
    for (const name of names) expect(await rollouts(ns, name)).toBe(2);
  });

  test("do not let a slow pass overwrite a newer restart", async ({ ns, proxy }) => {
    await adopt(ns, [app("A"), web()]);
    await ns.apply(app("B"));
    const held = proxy.hold(to("PATCH", "/deployments/web"));
    const slow = reconcile(through(ns, proxy), "--state-namespace", (await ns.sibling()).name);
    await held.arrived;

    await ns.apply(app("C"));
    await reconcile(ns);
    const token = await tokenOf(ns);
    held.release();

    expect((await slow).outcomes).toEqual({ web: "current" });
    expect(await tokenOf(ns)).toBe(token);
    expect(await rollouts(ns)).toBe(2);
    expect(await running(ns)).toEqual(["C"]);
  });

  test("decide again after a conflict, so a deploy that lands first makes the restart unnecessary", async ({
    ns,
    proxy,
  }) => {
    await adopt(ns, [app("A"), web()]);
    await ns.apply(app("B"));
    proxy.intercept(
      to("PATCH", "/deployments/web"),
      before(() => deploy(ns, web({ image: "app:2" }))),
    );

    expect((await reconcile(through(ns, proxy))).outcomes).toEqual({ web: "restamped" });
    expect(await rollouts(ns)).toBe(2);
  });

  test("give up on the Lease after --lock-timeout, and name its holder", async ({ ns, proxy }) => {
    const held = proxy.hold(to("GET", "/deployments"));
    const first = restamp(passArgs(through(ns, proxy)), { env: { POD_NAME: "first-pod" } });
    await held.arrived;

    const second = await restamp([...passArgs(ns), "--lock-timeout", "300ms"]);
    expect(second).toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(/first-pod.*--lock-timeout/) });
    held.release();
    expect((await first).code).toBe(0);
  });
});

describe("missing rights", () => {
  test("a 403 on Secrets restarts nothing that uses one, names the verb, and exits 1", async ({ ns }) => {
    const other = deployment("other", { annotations: auto, envFrom: ["ConfigMap/app"] });
    await adopt(ns, [
      app("A"),
      secret("db", { password: "x" }),
      web({ envFrom: ["ConfigMap/app", "Secret/db"] }),
      other,
    ]);
    const stamp = await stampOf(ns);
    await ns.apply(app("B"));
    const kubeconfig = await ns.kubeconfigFor([...workloadRights, rule([""], ["configmaps"], ["get", "list"])]);

    const report = await reconcile({ name: ns.name, kubeconfig });
    expect(report).toMatchObject({ code: 1, outcomes: { web: "failed", other: "restarted" } });
    expect(report.row("web").reason).toMatch(/get.*secrets/);
    expect(await stampOf(ns)).toEqual(stamp);
    expect(await rollouts(ns)).toBe(1);
  });

  test("without pods or a Lease, a change restarts even after a deploy, with one warning for each", async ({ ns }) => {
    const kubeconfig = await ns.kubeconfigFor([
      ...workloadRights,
      rule([""], ["configmaps", "secrets"], ["get", "list"]),
    ]);
    await adopt(ns, [app("A"), web(), deployment("other", { annotations: auto, envFrom: ["ConfigMap/app"] })]);
    await deploy(ns, app("B"), web({ image: "app:2" }));

    const report = await reconcile({ name: ns.name, kubeconfig });
    expect(report).toMatchObject({ code: 0, outcomes: { web: "restarted", other: "restarted" } });
    expect(report.stderr.match(/^warn: .*Lease/gm)).toHaveLength(1);
    expect(report.stderr.match(/^warn: .*pods/gm)).toHaveLength(1);
  });
});

describe("Restamp's own key", () => {
  const db = secret("db", { password: "hunter2" });
  const recreate = async (ns) => {
    await ns.delete("Secret", "db");
    await ns.apply(db);
  };

  test("is filled in when it was shipped empty, and is never a source", async ({ ns }) => {
    await ns.apply({ apiVersion: "v1", kind: "Secret", metadata: { name: "restamp-key" } });
    await adopt(ns, [db, deployment("web", { annotations: { "secret.reloader.stakater.com/reload": ".*" } })]);

    expect((await ns.get("Secret", "restamp-key")).data.key).toMatch(/^.{40,}$/);
    await ns.apply(secret("sh.helm.release.v1.web.v1", { release: "x" }, { type: "helm.sh/release.v1" }));
    await ns.patch("Secret", "restamp-key", { stringData: { key: "another-key-of-enough-bytes" } });
    expect((await reconcile(ns)).workloads).toMatchObject([{ outcome: "restamped", changed: [] }]);
  });

  test("can come from a file, and without it a Secret recreated unchanged costs one restart", async ({ ns }) => {
    const file = join(ns.cluster.directory, `${ns.name}.key`);
    await writeFile(file, "0123456789abcdef0123456789abcdef\n");
    await adopt(ns, [db, web({ envFrom: ["Secret/db"] })], "--key-file", file);
    expect(await ns.get("Secret", "restamp-key")).toBeUndefined();

    await recreate(ns);
    expect((await reconcile(ns, "--key-file", file)).outcomes).toEqual({ web: "restamped" });
    await recreate(ns);
    expect((await reconcile(ns)).outcomes).toEqual({ web: "restarted" });
  });
});

test("helm upgrade and helm rollback each give at most one restart", async ({ ns }) => {
  const chart = join(ns.cluster.directory, `chart-${ns.name}`);
  await mkdir(join(chart, "templates"), { recursive: true });
  await writeFile(join(chart, "Chart.yaml"), "apiVersion: v2\nname: web\nversion: 1.0.0\n");
  const objects = [configMap("app", { value: "{{ .Values.value }}" }), web({ image: "app:{{ .Values.tag }}" })];
  await writeFile(join(chart, "templates/all.yaml"), objects.map((object) => stringify(object)).join("---\n"));

  const after = async (...args: string[]) => {
    await ns.helm(args);
    await ns.rolledOut("Deployment", "web");
    const { web: outcome } = (await reconcile(ns)).outcomes;
    await ns.rolledOut("Deployment", "web");
    expect((await reconcile(ns)).outcomes).toEqual({ web: "current" });
    return [outcome, ...(await running(ns))];
  };
  expect(await after("install", "web", chart, "--set", "value=A,tag=1")).toEqual(["adopted", "A"]);
  expect(await after("upgrade", "web", chart, "--set", "value=B,tag=1")).toEqual(["restarted", "B"]);
  expect(await after("upgrade", "web", chart, "--set", "value=C,tag=2")).toEqual(["restamped", "C"]);
  expect(await after("rollback", "web", "2")).toEqual(["restamped", "B"]);
  expect(await after("rollback", "web", "1")).toEqual(["restarted", "A"]);
});
