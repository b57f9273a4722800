import { execFileSync } from "node:child_process";
import { chmodSync, readFileSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { configMap, deployment, secret } from "../../support/objects.ts";
import { restamp } from "../../support/restamp.ts";
import { git, remote, repository, subjects } from "../repo/git/repository.ts";
import { contents, env, folder, read, write, yaml } from "../repo/manifests/folder.ts";
import { app, auto, external, hashesIn, release, report, run, sealed, sops } from "./support.ts";

const config = (a) => configMap("config", { a });
const web = app("web", ["ConfigMap/config"]);
const files = {
  "web.yaml": `# ours\n${yaml([web, deployment("other", { envFrom: ["ConfigMap/config"] })])}`,
  "config.yaml": config("1"),
};
const filter = (stdin, ...args) => restamp(["stamp", "-", ...args], { stdin });
const hashOf = async (objects, ...args) => hashesIn((await filter(yaml(objects), ...args)).stdout).web;

test("the hash is added once, follows the config, and comes back with it", async () => {
  const top = folder(files);
  expect((await run(top, "stamp", ".", "--check")).code).toBe(3);
  expect(read(top, "web.yaml")).toBe(files["web.yaml"]);

  expect((await run(top, "stamp", ".")).stdout).toContain("rolls 1 workload once");
  const first = read(top, "web.yaml");
  expect(first.replace(/ {6}annotations:\n {8}restamp\.io\/git-hash: "[0-9a-f]{32}"\n/, "")).toBe(files["web.yaml"]);
  expect(await report(top, "stamp", ".", "--check")).toMatchObject({ code: 0, outcomes: { web: "current" } });

  write(top, { "config.yaml": config("2") });
  expect((await run(top, "stamp", ".")).stdout).not.toContain("once");
  expect(read(top, "web.yaml")).not.toBe(first);
  write(top, { "config.yaml": config("1") });
  await run(top, "stamp", "web.yaml", "config.yaml");
  expect(read(top, "web.yaml")).toBe(first);
});

test("the hash is stored data, and does not move between releases", async () => {
  expect(await hashOf([web, config("1")])).toBe("5542bf716b3956128a0631ebe2139412");
});

describe("stamp selects the sources that diff does", () => {
  const listing = (list, more = {}) =>
    deployment("web", { annotations: { "configmap.reloader.stakater.com/reload": list, ...more } });
  const sources = [config("1"), configMap("other", { a: "1" })];

  test.each(["config other", "config; other", "config\nother\n", "[config, other]", "- config\n- other"])(
    "in the list %j",
    async (list) => {
      const hash = await hashOf([listing(list), ...sources]);
      expect(hash).toMatch(/^[0-9a-f]{32}$/);
      expect(hash).toBe(await hashOf([listing("config,other"), ...sources]));
    },
  );

  test("in a list of exclusions", async () => {
    const excluding = listing("config,other", { "configmaps.exclude.reloader.stakater.com/reload": "other more" });
    expect(await hashOf([excluding, ...sources])).toBe(await hashOf([web, config("1")]));
  });

  test("where a SealedSecret in another folder patches a Secret", async () => {
    const stamp = async (ciphertext) => {
      const patch = sealed("s", ciphertext);
      Object.assign(patch.metadata, { annotations: { "sealedsecrets.bitnami.com/patch": "true" } });
      const top = folder({ "a/all.yaml": [app("web", ["Secret/s"]), sops("s", "x")], "b/patch.yaml": patch });
      await run(top, "stamp", ".");
      return hashesIn(read(top, "a/all.yaml")).web;
    };
    expect(await stamp("a")).not.toBe(await stamp("b"));
  });

  test("where an operator makes the Secret that another cluster keeps in Git", async () => {
    const spec = { secretName: "s" };
    const certificate = { apiVersion: "cert-manager.io/v1", kind: "Certificate", metadata: { name: "c" }, spec };
    const top = folder({ "prod/all.yaml": [app("web", ["Secret/s"]), certificate], "dev/s.yaml": sops("s", "x") });
    expect((await report(top, "stamp", ".")).row("web")).toMatchObject({ changed: [], leftToCluster: ["Secret/s"] });
  });
});

describe("Secrets", () => {
  const user = app("web", ["ConfigMap/config", "Secret/s"]);
  const keyFile = (key) => ["--key-file", join(folder({ key: key.repeat(32) }), "key")];

  test.each([sops, sealed])("that are encrypted count by their ciphertext, with or without a key", async (make) => {
    const hash = await hashOf([user, config("1")]);
    const stamp = async (ciphertext, ...args) => {
      const top = folder({ "web.yaml": [user, config("1")], "s.yaml": make("s", ciphertext) });
      await run(top, "stamp", ".", ...args);
      expect(read(top, "s.yaml")).toBe(yaml(make("s", ciphertext)));
      return hashesIn(read(top, "web.yaml")).web;
    };
    expect(new Set([hash, await stamp("a"), await stamp("b")]).size).toBe(3);
    expect(await hashOf([user, config("1"), make("s", "a")], ...keyFile("k"))).toBe(await stamp("a"));
  });

  test("that are plain count only under a key", async () => {
    const objects = (value) => [user, config("1"), secret("s", { password: value })];
    expect(await hashOf(objects("a"))).toBe(await hashOf([user, config("1")]));
    expect((await filter(yaml(objects("a")))).stderr).toMatch(
      /warn: plain Secrets are left out without --key-file.*default\/Secret\/s/,
    );
    const keyed = [
      ["a", "k"],
      ["b", "k"],
      ["a", "l"],
      ["a", "k"],
    ].map(([value, key]) => hashOf(objects(value), ...keyFile(key)));
    expect(new Set(await Promise.all(keyed)).size).toBe(3);
  });

  test("from elsewhere are left to the cluster pass, and alone earn no stamp", async () => {
    const top = folder({ "all.yaml": [app("web", ["Secret/s", "Secret/unknown"]), external("s")] });
    expect((await report(top, "stamp", ".")).row("web")).toMatchObject({
      outcome: "current",
      leftToCluster: ["Secret/s", "Secret/unknown"],
    });
    expect(read(top, "all.yaml")).not.toContain("git-hash");
  });
});

test("an annotation map shared through an anchor stamps each workload with its own hash, and nothing else", async () => {
  const [a, b, c] = [web, app("two", ["ConfigMap/two"]), deployment("other")].map((each) => structuredClone(each));
  const shared = { team: "shop" };
  for (const each of [a, b, c]) each.spec.template.metadata.annotations = shared;
  const text = yaml({ apiVersion: "v1", kind: "List", items: [a, b, c, config("1"), configMap("two", {})] });
  expect(text).toContain("annotations: *");

  const { stdout } = await filter(text);
  expect(hashesIn(stdout)).toEqual({
    web: await hashOf([web, config("1")]),
    two: expect.any(String),
    other: undefined,
  });
  expect((await filter(stdout)).stdout).toBe(stdout);
});

test.each([
  ["CRLF with a byte-order mark", (text) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`)],
  ["UTF-16", (text) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`, "utf16le")],
])("a file in %s gets the same hash, and keeps its form", async (_, save) => {
  const text = yaml([web, config("two\nlines\n")]);
  const top = folder({ "all.yaml": save(text) });
  await run(top, "stamp", ".");
  expect(read(top, "all.yaml")).toBe(save((await filter(text)).stdout).toString());
});

test.each([
  ["Windows-1252", "latin1", 1],
  ["UTF-16 with no mark", "utf16le", 2],
] as const)("a workload in %s is refused by name, and keeps its bytes", async (_, encoding, code) => {
  const bytes = Buffer.from(`# café\n${yaml([web, config("1")])}`, encoding);
  const top = folder({ "all.yaml": bytes });
  const stderr = expect.stringContaining("all.yaml: neither UTF-8 nor UTF-16 with a byte order mark");
  expect(await run(top, "stamp", ".")).toMatchObject({ code, stderr });
  expect(readFileSync(join(top, "all.yaml"))).toEqual(bytes);
});

test.each([
  ["syntax", "apiVersion: v1\nkind: ConfigMap\ndata: [\n", /^error: z\.yaml:4: /],
  [
    "shape",
    `---\n${yaml({ ...config("1"), data: ["hunter2"] })}`,
    /^error: z\.yaml:2: ConfigMap\/config: data must be a map\n$/,
  ],
  [
    "pod spec",
    yaml(app("x", [], { pod: { volumes: { a: 1 } } })),
    /z\.yaml:1: Deployment\/x: spec\.template\.spec\.volumes must be a list/,
  ],
])("a manifest with broken %s gives exit 2, and no file changes", async (_, text, message) => {
  const top = folder({ ...files, "z.yaml": text });
  const before = contents(top);
  expect(await run(top, "stamp", ".")).toMatchObject({ code: 2, stdout: "", stderr: expect.stringMatching(message) });
  expect(contents(top)).toEqual(before);
});

test.each([
  ["a source with no name", yaml([web, configMap("", {})]), "a ConfigMap has no name"],
  ["a source with an invalid name", yaml([web, configMap("Config", {})]), 'the invalid name "Config"'],
  ["a kind with a full stop", yaml([web, { ...config("1"), kind: "ConfigMap." }]), "write ConfigMap"],
  ["a kind in full-width letters", yaml([web, { ...config("1"), kind: "ＣｏｎｆｉｇＭａｐ" }]), "write ConfigMap"],
  ["empty input", "", "found no Kubernetes objects"],
])("%s passes through the filter with a warning", async (_, text, warning) => {
  expect(await filter(text)).toEqual({ code: 0, stdout: text, stderr: expect.stringContaining(warning) });
});

test.each([
  ["a plain file", {}],
  ["an overlay", { "kustomization.yaml": { resources: ["all.yaml"] } }],
])("in %s every kind is stamped on its pod template, but for a Job", async (_, kustomization) => {
  const { metadata, spec } = web;
  const rollout = (name, spec) => ({
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Rollout",
    metadata: { ...metadata, name },
    spec,
  });
  const objects = [
    web,
    { apiVersion: "batch/v1", kind: "CronJob", metadata, spec: { jobTemplate: { spec } } },
    { apiVersion: "batch/v1", kind: "Job", metadata, spec },
    { apiVersion: "example.com/v1", kind: "Fleet", metadata, spec: { pods: spec.template } },
    rollout("own", spec),
    rollout("borrowing", { workloadRef: { kind: "Deployment", name: "lender" } }),
    rollout("astray", { workloadRef: { kind: "Deployment", name: "elsewhere" } }),
    deployment("lender", { envFrom: ["ConfigMap/config"] }),
  ];
  const top = folder({ "all.yaml": [...objects, config("1")], ...kustomization });
  const flags = ["--is-argo-rollouts", "--custom-kind=example.com/v1/Fleet:spec.pods"];
  const { stdout } = await run(top, "stamp", ".", ...flags);
  expect(stdout).toContain("6 workloads: 5 restamped, 1 current; 1 item not analysed");
  expect(stdout).toContain("rolls 4 workloads once");
  expect(await report(top, "stamp", ".", "--check", ...flags)).toMatchObject({
    summary: { current: 6 },
    notAnalysed: [{ name: "astray" }],
  });
});

test("each overlay is stamped in its own folder, with the hash of what it renders", async () => {
  const overlay = (a) => ({
    resources: ["../base"],
    namePrefix: "x-",
    commonAnnotations: auto,
    patches: [{ patch: yaml(config(a)) }],
  });
  const top = folder({
    "base/kustomization.yaml": { resources: ["all.yaml"] },
    "base/all.yaml": [deployment("web", { envFrom: ["ConfigMap/config"] }), config("0")],
    "dev/kustomization.yaml": overlay("1"),
    "prod/kustomization.yaml": overlay("2"),
  });
  const base = contents(join(top, "base"));
  expect((await report(top, "stamp", ".")).summary).toEqual({ restamped: 2 });
  const [dev, prod] = ["dev", "prod"].map((name) =>
    execFileSync("kustomize", ["build", join(top, name)], { env, encoding: "utf8", stdio: "pipe" }),
  );
  expect(hashesIn(dev)["x-web"]).not.toBe(hashesIn(prod)["x-web"]);
  expect((await filter(prod, "--check")).code).toBe(0);
  expect(contents(join(top, "base"))).toEqual(base);

  const stamped = contents(top);
  expect((await report(top, "stamp", ".")).summary).toEqual({ current: 2 });
  expect(contents(top)).toEqual(stamped);
});

test("a folder that fails to build holds back only the workloads whose sources it may have", async () => {
  const top = folder({
    ...files,
    "two.yaml": app("two", ["ConfigMap/config", "ConfigMap/far"]),
    "far/kustomization.yaml": { resources: ["typo.yaml"] },
  });
  expect(await report(top, "stamp", ".")).toMatchObject({ code: 1, outcomes: { web: "restamped", two: "failed" } });
});

test("--check does not pass on releases and charts alone", async () => {
  const top = folder({ "a.yaml": release({ podAnnotations: auto }), "chart/Chart.yaml": { name: "shop" } });
  expect(await report(top, "stamp", ".", "--check")).toMatchObject({
    code: 3,
    notAnalysed: [{ name: "plex" }, { path: "chart" }],
  });
});

describe("with Git", () => {
  test("--commit takes only the stamped files, and its message names workloads and sources", async () => {
    const top = repository(files);
    write(top, { "notes.txt": "mine" });
    expect((await report(top, "stamp", "web.yaml", "config.yaml", "--commit")).outcomes).toEqual({ web: "committed" });
    expect(git(top, "show", "--name-only", "--format=%B")).toMatch(
      /^Restamp Deployment\/web\n[^]*- default\/Deployment\/web: ConfigMap\/config\n+web\.yaml$/,
    );
    await run(top, "stamp", ".", "--commit");
    expect(subjects(top)).toHaveLength(2);
  });

  test("--push pushes from the checkout", async () => {
    const { bare, checkout } = remote(files);
    expect((await run(checkout, "stamp", ".", "--push")).stdout).toContain("Pushed");
    expect(subjects(bare)).toEqual(["Restamp Deployment/web", "Start"]);
  });

  test("--repo stamps a clone, and no path outside it", async () => {
    const [{ bare }, elsewhere] = [remote(files), folder(files)];
    const inClone = (...args) => run(elsewhere, "stamp", "--repo", bare, "--branch", "main", ...args);
    expect((await inClone("--push", elsewhere)).code).toBe(2);
    expect((await inClone("--push")).code).toBe(0);
    expect(hashesIn(git(bare, "show", "main:web.yaml")).web).toBe(await hashOf([web, config("1")]));
    expect(read(elsewhere, "web.yaml")).toBe(files["web.yaml"]);
  });
});

test("the Helm plugin stamps what Helm renders, in the release's namespace", async () => {
  const placed = { ...web, metadata: { ...web.metadata, namespace: "shop" } };
  const top = folder({
    "chart/Chart.yaml": { apiVersion: "v2", name: "shop", version: "1.0.0" },
    "chart/templates/all.yaml": [placed, config("1")],
    "bin/restamp": `#!/bin/sh\ncd '${resolve(".")}' && exec '${process.execPath}' --import tsx src/restamp.ts "$@"\n`,
  });
  chmodSync(join(top, "bin/restamp"), 0o755);
  const options = {
    cwd: top,
    encoding: "utf8",
    env: { HOME: top, PATH: join(top, "bin") + delimiter + env.PATH },
  } as const;
  execFileSync("helm", ["plugin", "install", resolve("manifests/helm-plugin")], options);
  const rendered = execFileSync(
    "helm",
    ["template", "chart", "--namespace", "shop", "--post-renderer", "restamp"],
    options,
  );
  expect(hashesIn(rendered).web).toBe(await hashOf([web, config("1")]));
});

test.each([
  [[], "name the files or folders"],
  [["nope"], '"nope" is not a file or a folder'],
  [["-", "--commit"], "- is a filter"],
  [[".", "--check", "--push"], "--check writes nothing"],
  [[".", "--commit"], "in one Git repository"],
])("stamp %j is bad usage", async (args, message) => {
  const top = folder(files);
  expect(await run(top, "stamp", ...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect(read(top, "web.yaml")).toBe(files["web.yaml"]);
});
