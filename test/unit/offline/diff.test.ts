import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { configMap, deployment } from "../../support/objects.ts";
import { restamp } from "../../support/restamp.ts";
import { commit, git, repository } from "../repo/git/repository.ts";
import { contents, env, folder, write } from "../repo/manifests/folder.ts";
import { app, auto, report, run } from "./support.ts";

const config = (a) => configMap("config", { a });
const web = app("web", ["ConfigMap/config"]);
const plain = { "k8s/web.yaml": web, "k8s/config.yaml": config("1") };

test("HEAD defaults to the working tree, which with the index is left as it was", async () => {
  const top = repository({ ...plain, ".gitignore": "out\n" });
  write(top, {
    "k8s/config.yaml": config("2"),
    "k8s/new.yaml": app("untracked", []),
    "out/ignored.yaml": app("ignored", []),
  });
  const [files, index] = [contents(top), readFileSync(join(top, ".git/index"))];
  const { outcomes, row } = await report(join(top, "k8s"), "diff", "HEAD");
  expect(outcomes).toEqual({ web: "restarted", untracked: "adopted" });
  expect(row("web")).toMatchObject({
    path: "k8s/web.yaml",
    changed: ["ConfigMap/config"],
    keys: { "ConfigMap/config": ["a"] },
  });
  expect([contents(top), readFileSync(join(top, ".git/index"))]).toEqual([files, index]);
});

test("three dots compare a branch with where it forked", async () => {
  const top = repository(plain);
  git(top, "branch", "topic");
  commit(top, { "k8s/config.yaml": config("2") });
  expect((await report(top, "diff", "main", "topic")).outcomes).toEqual({ web: "restarted" });
  expect((await report(top, "diff", "main...topic")).outcomes).toEqual({ web: "current" });
});

test("overlays are built: common annotations opt in, generators roll by name, and a failed folder hides nothing", async () => {
  const overlay = (literal, options = {}) => ({
    resources: ["../base"],
    namePrefix: "p-",
    commonAnnotations: auto,
    configMapGenerator: [{ name: "config", literals: [literal], options }],
  });
  const overlays = (literal) => ({
    "fixed/kustomization.yaml": { ...overlay(literal, { disableNameSuffixHash: true }), namespace: "fixed" },
    "hashed/kustomization.yaml": { ...overlay(literal), namespace: "hashed" },
  });
  const top = repository({
    "base/kustomization.yaml": { resources: ["web.yaml"] },
    "base/web.yaml": deployment("web", { envFrom: ["ConfigMap/config"] }),
    ...overlays("a=1"),
    ...plain,
    "k8s/config.yaml": "",
    "shared/kustomization.yaml": { resources: ["config.yaml"] },
    "shared/config.yaml": config("1"),
  });
  write(top, { ...overlays("a=2"), "shared/kustomization.yaml": { resources: ["config.yaml", "typo.yaml"] } });

  const { workloads, notAnalysed, code } = await report(top, "diff", "HEAD");
  expect(workloads.map(({ namespace, name, outcome }) => `${namespace}/${name} ${outcome}`)).toEqual([
    "default/web current",
    "fixed/p-web restarted",
    "hashed/p-web restamped",
  ]);
  expect(notAnalysed).toEqual([
    {
      path: "shared",
      error: "failed",
      touched: "directly",
      reason: expect.stringContaining("shared/typo.yaml: no such file"),
    },
  ]);
  expect(code).toBe(1);
});

test("a chart is rendered with the values file of each revision", async () => {
  const top = repository({
    "chart/Chart.yaml": { apiVersion: "v2", name: "shop", version: "1.0.0" },
    "chart/templates/all.yaml": [web, config("v{{ .Values.a }}")],
    "env/prod.yaml": { a: 1 },
  });
  write(top, { "env/prod.yaml": { a: 2 } });
  expect((await report(top, "diff", "HEAD", "--path", "chart", "--helm-values", "env/prod.yaml")).outcomes).toEqual({
    web: "restarted",
  });
  expect(await run(top, "diff", "HEAD", "--helm-values", "typo.yaml")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("typo.yaml"),
  });
});

test("a broken manifest stops the change that brings it, and not the one that mends it", async () => {
  const top = repository(plain);
  commit(top, { "k8s/config.yaml": "apiVersion: v1\nkind: ConfigMap\n  data: {}\n" });
  expect(await run(top, "diff", "HEAD~")).toMatchObject({
    code: 2,
    stdout: expect.stringContaining("k8s/config.yaml:2: "),
    stderr: expect.stringMatching(/^error: k8s\/config\.yaml:2: .*\n$/),
  });
  expect(await report(top, "diff", "HEAD", "HEAD~")).toMatchObject({
    code: 0,
    outcomes: { web: "current" },
    notAnalysed: [{ path: "k8s/config.yaml" }],
  });
});

test("a manifest that was broken already is mentioned, fails nothing and hides nothing", async () => {
  const top = repository({ ...plain, "old.yaml": "kind: Job\n  a: b\n" });
  write(top, { "k8s/config.yaml": config("2") });
  expect(await report(top, "diff", "HEAD")).toMatchObject({
    code: 0,
    notAnalysed: [{ path: "old.yaml", alreadyBroken: true }],
    outcomes: { web: "restarted" },
    stderr: expect.stringContaining("old.yaml:1: "),
  });
});

test("bad usage gets one line and exit 2", async () => {
  const top = repository(plain);
  for (const [cwd, args, message] of [
    [top, ["nope"], '"nope" is not a commit'],
    [top, ["HEAD", "--path", "nope"], '"nope" is in neither revision'],
    [top, ["--rendered", "k8s"], "takes two files or folders"],
    [top, ["--rendered", "k8s", "nope"], '"nope" is not a file or a folder'],
    [folder(), ["HEAD"], "is not in a Git repository"],
  ] as const) {
    const { code, stderr } = await run(cwd, "diff", ...args);
    expect([code, stderr.trim().split("\n")]).toEqual([2, [expect.stringContaining(message)]]);
  }
});

test("central rules opt a workload in, and a source in another namespace counts only with consent", async () => {
  const inNamespace = (namespace, object) => ({ ...object, metadata: { ...object.metadata, namespace } });
  const board = (name, a) => inNamespace("team", configMap(name, { a }, { labels: { board: "yes" } }));
  const gathering = { "reloader.stakater.com/search-by-label": "board", "restamp.io/source-namespaces": "*" };
  const top = repository({
    "k8s/grafana.yaml": inNamespace("monitoring", deployment("grafana")),
    "k8s/open.yaml": board("open", "1"),
    "k8s/private.yaml": board("private", "1"),
    "rules.yaml": {
      workloads: [{ match: { names: ["grafana"] }, annotations: gathering }],
      sources: [{ match: { names: ["open"] }, annotations: { "restamp.io/share-with": "monitoring" } }],
    },
  });
  write(top, { "k8s/open.yaml": board("open", "2"), "k8s/private.yaml": board("private", "2") });
  expect((await report(top, "diff", "HEAD")).outcomes).toEqual({});
  const { row } = await report(top, "diff", "HEAD", "--config", "rules.yaml");
  expect(row("grafana")).toMatchObject({ outcome: "restarted", changed: ["ConfigMap/team/open"] });
});

test("the file of --config is not listed as not analysed, and without the flag it is suggested", async () => {
  const top = repository(plain);
  const rules =
    'workloads:\n  - match: { kinds: [Deployment] }\n    annotations:\n      reloader.stakater.com/auto: "true"\n';
  write(top, { "k8s/rules.yaml": rules });
  const cwd = join(top, "k8s");
  for (const args of [
    ["diff", "HEAD"],
    ["stamp", ".", "--check"],
  ]) {
    expect((await report(cwd, ...args, "--config", "rules.yaml")).notAnalysed).toEqual([]);
    expect((await report(cwd, ...args)).notAnalysed).toMatchObject([{ reason: expect.stringContaining("--config") }]);
  }
});

test.each([[["diff", "--rendered", "k8s", "k8s"]], [["stamp", "k8s"]]])(
  "a signal stops %j, and nothing is written",
  async (args) => {
    const top = folder(plain);
    const before = contents(top);
    const { code, stdout, stderr } = await restamp(args, { cwd: top, env, signal: AbortSignal.abort() });
    expect([code, stdout, stderr]).toEqual([1, "", "error: stopped before the work was done\n"]);
    expect(contents(top)).toEqual(before);
  },
);

test("a pod may require a key that Kubernetes writes into a service account's Secret", async () => {
  const token = {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "sa" },
    type: "kubernetes.io/service-account-token",
  };
  const variable = { name: "CA", valueFrom: { secretKeyRef: { name: "sa", key: "ca.crt" } } };
  const top = repository({ ...plain, "k8s/token.yaml": token });
  write(top, { "k8s/web.yaml": app("web", ["ConfigMap/config"], { container: { env: [variable] } }) });
  expect((await report(top, "diff", "HEAD")).outcomes).toEqual({ web: "current" });
});

test("a CronJob is run for a change only if it asks, as in a pass", async () => {
  const cronJob = (name, more = {}) => ({
    apiVersion: "batch/v1",
    kind: "CronJob",
    metadata: { name, annotations: { ...auto, ...more } },
    spec: { jobTemplate: { spec: { template: web.spec.template } } },
  });
  const top = repository({
    ...plain,
    "k8s/web.yaml": [cronJob("plain"), cronJob("asks", { "restamp.io/rerun": "true" })],
  });
  write(top, { "k8s/config.yaml": config("2") });
  expect((await report(top, "diff", "HEAD")).outcomes).toEqual({ plain: "restamped", asks: "restarted" });
  expect((await report(top, "diff", "HEAD", "--rerun-jobs")).outcomes).toEqual({
    plain: "restarted",
    asks: "restarted",
  });
});
