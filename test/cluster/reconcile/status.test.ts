import { readFile } from "node:fs/promises";
import { describe, expect } from "vitest";
import { test } from "../../support/client.ts";
import { configMap, deployment, secret } from "../../support/objects.ts";
import { answer, to } from "../../support/proxy.ts";
import { reconcile, reportOf, restamp, start } from "../../support/restamp.ts";
import { eventually } from "../../support/sandbox.ts";
import { sample } from "../runner/running.ts";
import { adopt, app, auto, deploy, web } from "../../support/scenario.ts";

const on = (ns, kubeconfig = ns.kubeconfig) => ["--kubeconfig", kubeconfig, "-n", ns.name];

describe("status", () => {
  test("suspects stale pods before Restamp is installed, and writes nothing", async ({ ns, proxy }) => {
    await deploy(ns, app("A"), web({ annotations: {} }));
    await ns.nextSecond();
    const [written] = await ns.apply(app("B"));

    expect((await restamp(["status", ...on(ns)])).stdout).toContain("add --auto-reload-all");
    const args = ["status", ...on(ns, proxy.kubeconfig), "--auto-reload-all"];
    expect(reportOf(await restamp([...args, "-o", "json"])).row("web")).toMatchObject({
      outcome: "stale",
      staleness: "suspected",
      since: written!.metadata.managedFields[0].time,
      changed: ["ConfigMap/app"],
    });
    expect((await restamp(args)).stdout).toMatch(/Deployment\/web +maybe stale +\w+ ago +1 pod started before/);
    expect(new Set(proxy.requests.map(({ method }) => method))).toEqual(new Set(["GET"]));
  });

  test("reports pods that a stamp shows to be stale, and says what the next pass will do", async ({ ns }) => {
    const held = deployment("held", {
      annotations: { ...auto, "restamp.io/hold": "true" },
      envFrom: ["ConfigMap/app"],
    });
    await adopt(ns, [app("A"), web(), held, deployment("idle", { annotations: auto })]);
    await ns.apply(app("B"));

    const report = reportOf(await restamp(["status", ...on(ns), "-o", "json"]));
    expect(report.row("web")).toMatchObject({ outcome: "stale", staleness: "known", next: "restarted" });
    expect(report.row("held")).toMatchObject({ outcome: "deferred", staleness: "known", next: "deferred" });
    expect(report.row("idle")).toMatchObject({ outcome: "current", staleness: null, since: null });
    expect(report.code).toBe(0);
    expect((await restamp(["status", ...on(ns), "--settle", "1h"])).stdout).toMatch(/web .* waiting for 1h of quiet/);
    expect((await restamp(["status", ...on(ns), "--strict"])).code).toBe(1);
  });

  test("gives a restart that waits the outcome that the metrics give it, and still fails --strict", async ({ ns }) => {
    await adopt(ns, [app("A"), web({ annotations: { ...auto, "restamp.io/window": "0 0 29 2 *" } })]);
    await ns.apply(app("B"));
    const file = `${ns.kubeconfig}.prom`;
    await reconcile(ns, "--metrics-file", file);

    const report = reportOf(await restamp(["status", ...on(ns), "-o", "json", "--strict"]));
    expect(report).toMatchObject({ code: 1, summary: { deferred: 1 } });
    expect(sample(await readFile(file, "utf8"), "restamp_workloads", 'outcome="deferred"')).toBe(1);
  });

  test("--watch redraws on a terminal, prints what moves in a pipe, and outlasts an error", async ({ ns, proxy }) => {
    await adopt(ns, [app("A"), web()]);
    const stop = new AbortController();
    const watch = (args: string[], terminal = false) => start(["status", ...args], { signal: stop.signal, terminal });
    const [pipe, terminal, json] = [
      watch([...on(ns, proxy.kubeconfig), "--watch"]),
      watch([...on(ns), "-w"], true),
      watch([...on(ns), "-w", "-o", "json"]),
    ];
    const shows = (run, text) => eventually(() => expect(run.output.stdout).toMatch(text));
    try {
      await Promise.all([shows(pipe, "1 current"), shows(terminal, "1 current"), shows(json, '"current"')]);
      proxy.intercept(to("GET", "/deployments"), answer(403), 1);
      await shows(pipe, /Z error: .*deployments/);
      await ns.apply(app("B"));
      await shows(pipe, /Z ConfigMap\/app in \S+: waiting, 0 of 1 done\n/);
      await Promise.all([shows(terminal, "goes in the next pass"), shows(json, '"stale"')]);
    } finally {
      stop.abort();
    }
    expect((await Promise.all([pipe.done, terminal.done, json.done])).map(({ code }) => code)).toEqual([0, 0, 0]);
    expect([pipe, terminal].map(({ output }) => output.stdout.includes("\x1b[2K"))).toEqual([false, true]);
    const documents = json.output.stdout.trimEnd().split("\n");
    expect(documents.map((line) => JSON.parse(line).summary)).toEqual([{ current: 1 }, { stale: 1 }]);
  });
});

describe("explain", () => {
  test("shows what is selected and by what, what is passed over, and what matches nothing", async ({ ns }) => {
    const annotations = {
      "configmap.reloader.stakater.com/auto": "true",
      "configmap.reloader.stakater.com/reload": "tpyo",
      "configmaps.exclude.reloader.stakater.com/reload": "noisy",
      "secret.reloader.stakater.com/search-by-label": "plugins=web",
      "restamp.io/after": "sts/db",
    };
    const env = [{ name: "VALUE", valueFrom: { configMapKeyRef: { name: "app", key: "value" } } }];
    await adopt(ns, [
      configMap("app", { value: "A", unused: "x" }),
      configMap("noisy", {}),
      configMap("quiet", {}, { annotations: { "reloader.stakater.com/ignore": "true" } }),
      secret("plugin", { token: "hunter2" }, { labels: { plugins: "web" } }),
      secret("db", { password: "hunter2" }),
      web({ annotations, envFrom: ["ConfigMap/noisy", "ConfigMap/quiet", "Secret/db"], container: { env } }),
    ]);
    await ns.apply(configMap("app", { value: "B", unused: "x" }));

    const { stdout, code } = await restamp(["explain", "deploy/web", ...on(ns)]);
    expect(stdout.replaceAll(/\d{4}-\S+Z/g, "2000-01-01T00:00:00Z")).toBe(`${ns.name}/Deployment/web
Restamp has not restarted it

SOURCE         KEYS IN USE  LAST WRITE            SELECTED BY
ConfigMap/app  value        2000-01-01T00:00:00Z  configmap.reloader.stakater.com/auto
Secret/plugin  all (token)  2000-01-01T00:00:00Z  secret.reloader.stakater.com/search-by-label: plugins=web

PASSED OVER      WHY
ConfigMap/noisy  it is listed in configmaps.exclude.reloader.stakater.com/reload
ConfigMap/quiet  it has reloader.stakater.com/ignore
Secret/db        the pod uses it, but no rule selects it

MATCHES NOTHING
configmap.reloader.stakater.com/reload: tpyo
restamp.io/after: StatefulSet/db

Next pass: restarted (ConfigMap/app changed)
`);
    expect(code).toBe(0);
    const json = JSON.parse((await restamp(["explain", "Deployment/web", ...on(ns), "-o", "json"])).stdout);
    expect(json).toMatchObject({ outcome: "restarted", sources: [{ id: "ConfigMap/app", keys: ["value"] }, {}] });
  });

  test("fails on a forbidden list, and does not call the workload missing", async ({ ns, proxy }) => {
    await ns.apply(app("A"), web({ replicas: 0 }));
    proxy.intercept(to("GET", "/deployments"), answer(403));

    const result = await restamp(["explain", "deployment/web", ...on(ns, proxy.kubeconfig)]);
    expect(result).toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(/list deployments/) });
  });

  test("tells a workload that has not opted in from one that does not exist", async ({ ns }) => {
    await ns.apply(app("A"), web({ annotations: { "reloader.stakater.com/atuo": "true" } }));

    const left = await restamp(["explain", "deployment/web", ...on(ns)]);
    expect(left.stdout).toContain("has not opted in");
    expect(left.stderr).toContain("did you mean reloader.stakater.com/auto?");
    expect(await restamp(["explain", "deployment/nope", ...on(ns)])).toEqual({
      code: 1,
      stdout: "",
      stderr: `error: ${ns.name}/Deployment/nope does not exist\n`,
    });
    expect(await restamp(["explain", "web", ...on(ns)])).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/KIND\/NAME/),
    });
  });
});
