import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect } from "vitest";
import type { Io } from "../../src/cli/io.ts";
import { parseCommandLine } from "../../src/cli/parse.ts";
import { loopArgs } from "../cluster/runner/running.ts";
import { scratchDirectory } from "../support/control-plane/scratch.ts";
import { configMap, deployment } from "../support/objects.ts";
import { passArgs, restamp, type RunOptions, start } from "../support/restamp.ts";
import { eventually, test as base } from "../support/sandbox.ts";
import { app, auto, deploy, web } from "../support/scenario.ts";
import { write } from "../unit/repo/manifests/folder.ts";
import { startReceiver } from "../unit/telemetry/receiver.ts";
import options from "./fixtures/options.json" with { type: "json" };

/** `cwd` is an empty folder, so that no command finds the project's own manifests. */
const test = base.extend<{ cwd: string }>({
  // eslint-disable-next-line no-empty-pattern -- vitest reads a fixture's dependencies from this pattern
  cwd: async ({}, use) => {
    const scratch = scratchDirectory("restamp-test-");
    await use(scratch.path);
    scratch.remove();
  },
});

/** These say how to reach Git, so they never affected a command that only reads the cluster. */
const isAboutGit = (name: string) => /git[-_](?!repo)|kustomize[-_]arg/i.test(name);
const withEffect = (all: Record<string, string[]>) =>
  Object.fromEntries(
    Object.entries(all).map(([command, names]) => [
      command,
      ["status", "explain"].includes(command) ? names.filter((name) => !isAboutGit(name)) : names,
    ]),
  );
const [flags, variables] = [withEffect(options.flags), withEffect(options.variables)];
const operands: Record<string, string[]> = { explain: ["Deployment/web"], diff: ["HEAD"] };
const text = expect.any(String);
const time = expect.stringMatching(/^\d{4}-\d\d-\d\dT[\d:]{8}Z$/);

const series = [
  "restamp_last_success_timestamp_seconds",
  'restamp_workloads{kind="Deployment",outcome="current",cause=',
  'restamp_outcomes_total{kind="Deployment",outcome="restarted",cause="changed"}',
  'restamp_passes_total{result="success"}',
  'restamp_pass_duration_seconds_count{scope="whole"}',
  'restamp_api_requests_total{method="GET",code="200"}',
  "restamp_api_response_bytes_total",
  'reloader_reload_executed_total{success="true"}',
  'reloader_reload_executed_total_by_namespace{success="true",namespace=',
];

/** A sample matches when it has the name and all the labels, whatever their order and whichever were added. */
function hasSeries(metrics: string, wanted: string): boolean {
  const [name, ...labels] = wanted.split(/[{,}]/);
  const samples = metrics.split("\n").filter((line) => line.split(/[{ ]/)[0] === name);
  return samples.some((line) => labels.every((label) => line.includes(label)));
}

// Everything here may grow, and nothing may go.
describe("like the first release, Restamp", () => {
  const json = async (args: string[], more?: RunOptions) => {
    const { code, stdout } = await restamp([...args, "-o", "json"], more);
    return { code, ...JSON.parse(stdout) };
  };

  test.for(Object.entries(flags))("has the command %s with all its flags", async ([command, names], { cwd }) => {
    // Only the first unknown flag is named, and no value is looked at before that.
    const given = names.map((name) => (name.startsWith("--") ? `${name}=true` : `${name}x`));
    expect(await restamp([command, ...given, "--no-such-flag"], { cwd })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("'--no-such-flag'"),
    });
  });

  test.for(Object.entries(variables))("reads the variables of %s", async ([command, names], { cwd }) => {
    for (const name of names) {
      const flag = `--${name.replace("RESTAMP_", "").replaceAll("_", "-").toLowerCase()}:`;
      const { code, stderr } = await restamp([command, ...(operands[command] ?? [])], {
        cwd,
        env: { [name]: "../not valid(" },
      });
      expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringMatching(`${name}|${flag}`) });
    }
  });

  test("reads the variables that take any text", async ({ ns, cwd, onTestFinished }) => {
    const receiver = await startReceiver(onTestFinished);
    const env = {
      ...receiver.env,
      KUBECONFIG: ns.kubeconfig,
      KUBERNETES_NAMESPACE: ns.name,
      ALERT_SINK: "slack",
      ALERT_ADDITIONAL_INFO: "production",
      RESTAMP_METRICS_FILE: join(cwd, "metrics"),
    };
    await ns.apply(deployment("web", { annotations: { ...auto, "restamp.io/cooldown": "x" }, replicas: 0 }));

    expect(await json(["reconcile"], { env })).toMatchObject({ workloads: [{ namespace: ns.name }] });
    expect(receiver.posts.map(({ body }) => JSON.stringify(JSON.parse(body)))).toEqual([
      expect.stringContaining("production"),
    ]);
    expect(await readFile(env.RESTAMP_METRICS_FILE, "utf8")).toContain("restamp_passes_total");
  });

  test("gives the JSON fields and exit codes of reconcile, status and explain", async ({ ns }) => {
    const annotations = { "configmap.reloader.stakater.com/reload": "app,typo" };
    await deploy(ns, app("A"), configMap("other", {}), web({ annotations, envFrom: ["ConfigMap/other"] }));
    expect(await json(passArgs(ns))).toMatchObject({ code: 0, summary: { adopted: 1 } });
    await ns.apply(app("B"));
    const scope = passArgs(ns).slice(1);
    const row = { kind: "Deployment", namespace: ns.name, name: "web", reason: text, changed: ["ConfigMap/app"] };

    expect(await json(["reconcile", ...scope, "--check"])).toMatchObject({
      code: 3,
      workloads: [{ ...row, outcome: "restarted" }],
      summary: { restarted: 1 },
    });
    expect(await json(["status", ...scope, "--strict"])).toMatchObject({
      code: 1,
      workloads: [{ ...row, outcome: "stale", staleness: "known", since: time, next: "restarted" }],
      summary: { stale: 1 },
    });
    expect(await json(["explain", "Deployment/web", ...scope])).toMatchObject({
      code: 0,
      ...row,
      outcome: "restarted",
      sources: [{ id: "ConfigMap/app", selectedBy: [text], keys: ["value"], allKeys: true, written: time }],
      passedOver: [{ id: "ConfigMap/other", why: text }],
      matchNothing: [text],
    });
    expect(await json(["reconcile", ...scope, "--workload=Deployment/absent"])).toMatchObject({
      code: 1,
      errors: [text],
    });
  });

  test("gives the JSON fields and exit codes of diff and stamp", async ({ cwd }) => {
    const workload = web({ envFrom: ["ConfigMap/app", "Secret/elsewhere"] });
    const sourceRef = { kind: "HelmRepository", name: "elsewhere" };
    const spec = { chart: { spec: { chart: "web", sourceRef } }, values: { annotations: auto } };
    const chart = { apiVersion: "helm.toolkit.fluxcd.io/v2", kind: "HelmRelease", metadata: { name: "chart" }, spec };
    write(cwd, { "a.yaml": [app("A"), workload, chart], "b.yaml": [app("B"), workload, chart] });
    const row = { kind: "Deployment", namespace: "default", name: "web", reason: text, changed: ["ConfigMap/app"] };
    const release = { path: "b.yaml", kind: "HelmRelease", name: "chart", reason: text };
    const notAnalysed = expect.arrayContaining([expect.objectContaining(release)]);

    expect(await json(["diff", "--rendered", "a.yaml", "b.yaml", "--check"], { cwd })).toMatchObject({
      code: 3,
      workloads: [{ ...row, outcome: "restarted", path: "b.yaml", keys: { "ConfigMap/app": ["value"] } }],
      summary: { restarted: 1 },
      notAnalysed,
    });
    expect(await json(["stamp", "b.yaml"], { cwd })).toMatchObject({
      code: 0,
      workloads: [{ ...row, outcome: "restamped", path: "b.yaml", leftToCluster: ["Secret/elsewhere"] }],
      summary: { restamped: 1 },
      notAnalysed,
    });
    expect((await restamp(["stamp", "a.yaml", "--check"], { cwd })).code).toBe(3);
    expect((await restamp(["stamp", "absent.yaml"], { cwd })).code).toBe(2);
  });

  test("serves the routes and the metrics of the loop", async ({ ns, onTestFinished }) => {
    await deploy(ns, app("A"), web(), deployment("idle", { annotations: auto, replicas: 0 }));
    await restamp(passArgs(ns));
    await ns.apply(app("B"));
    const stop = new AbortController();
    const env = { METRICS_COUNT_BY_NAMESPACE: "enabled" };
    const loop = start(loopArgs(ns), { env, signal: stop.signal });
    onTestFinished(() => stop.abort());
    const port = await eventually(() => /on port (\d+)/.exec(loop.output.stderr)![1]);
    const get = (path: string) => fetch(`http://127.0.0.1:${port}${path}`);

    await eventually(async () => {
      const metrics = await (await get("/metrics")).text();
      expect(series.filter((each) => !hasSeries(metrics, each))).toEqual([]);
    });
    for (const path of ["/readyz", "/healthz", "/live"]) {
      await eventually(async () => expect((await get(path)).status, path).toBe(200));
    }
    expect((await get("/absent")).status).toBe(404);
    stop.abort();
    expect((await loop.done).code).toBe(0);
  });
});

// No value of these is refused at once, so the tests above cannot tell whether they are read.
test.for([
  ["reconcile", "git-repo git-branch git-push-branch git-ssh-key-file git-known-hosts-file git-token-file"],
  ["reconcile", "git-username kustomize-arg key-file alert-sink alert-additional-info"],
  ["diff HEAD", "path helm-values"],
  ["stamp", "repo branch"],
])("%s takes from variables: %s", ([command, names]) => {
  const parse = (args: string[], env = {}) =>
    parseCommandLine([...command.split(" "), ...args], { env, stdout: {} } as Io)!.options;
  for (const name of names.split(" ")) {
    const fromVariable = parse([], { [`RESTAMP_${name.replaceAll("-", "_").toUpperCase()}`]: "slack" });
    expect(fromVariable, name).toEqual(parse([`--${name}=slack`]));
    expect(fromVariable, name).not.toEqual(parse([]));
  }
});
