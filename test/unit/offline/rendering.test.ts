import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, existsSync, readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { repositoryOf } from "../../../src/repo/gitops/trust.ts";
import { configMap } from "../../support/objects.ts";
import { reportOf, restamp } from "../../support/restamp.ts";
import { git, pushFiles, remote, repository } from "../repo/git/repository.ts";
import { serve } from "../repo/git/server.ts";
import { env, folder, write, yaml } from "../repo/manifests/folder.ts";
import { application, byNamespace, chart, config, fluxSource, helmRelease, kustomization, url, web } from "./gitops.ts";
import { app, report, run, sops } from "./support.ts";

function packaged(): Buffer {
  const top = folder(chart("shop"));
  execFileSync("helm", ["package", "shop"], { cwd: top, env });
  return readFileSync(join(top, "shop-1.0.0.tgz"));
}

/** Serves one chart as an HTTP repository and as an OCI registry. */
async function chartServer(more: object = {}) {
  const [archive, settings] = [packaged(), Buffer.from('{"name":"shop","version":"1.0.0"}')];
  const digest = (bytes) => `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
  const blob = (mediaType, bytes) => ({
    mediaType: `application/vnd.cncf.helm.${mediaType}`,
    digest: digest(bytes),
    size: bytes.length,
  });
  const mediaType = "application/vnd.oci.image.manifest.v1+json";
  const manifest = JSON.stringify({
    schemaVersion: 2,
    mediaType,
    config: blob("config.v1+json", settings),
    layers: [blob("chart.content.v1.tar+gzip", archive)],
  });
  const files = {
    "index.yaml": yaml({
      apiVersion: "v1",
      entries: { shop: [{ apiVersion: "v2", name: "shop", version: "1.0.0", urls: ["shop.tgz"] }] },
    }),
    ...more,
    "shop.tgz": archive,
    "1.0.0": manifest,
    ...Object.fromEntries([manifest, settings, archive].map((bytes) => [digest(bytes), bytes])),
  };
  const requests: string[] = [];
  const server = createServer((request, response) => {
    requests.push(request.url!);
    const body = files[request.url!.split("/").at(-1)!] ?? "";
    const headers = { "content-type": mediaType, "content-length": body.length, "docker-content-digest": digest(body) };
    response.writeHead(body ? 200 : 404, headers).end(body);
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close());
  return { host: `127.0.0.1:${(server.address() as AddressInfo).port}`, requests };
}

test("charts are fetched over HTTP and OCI once, and --offline uses the cache alone", async () => {
  const { host, requests } = await chartServer();
  const releases = (a) => ({
    "releases.yaml": [
      fluxSource("HelmRepository", "http", { url: `http://${host}` }),
      helmRelease("http", {
        chart: { spec: { chart: "shop", version: "1.0.0", sourceRef: { kind: "HelmRepository", name: "charts" } } },
        values: { a },
      }),
      fluxSource("OCIRepository", "oci", { url: `oci://${host}/shop`, ref: { tag: "1.0.0" }, insecure: true }),
      helmRelease("oci", { chartRef: { kind: "OCIRepository", name: "charts" }, values: { a } }),
    ],
  });
  const [top, home] = [repository(releases(1)), folder()];
  write(top, releases(2));
  const diff = (...args) =>
    restamp(["diff", "HEAD", "--check", ...args], {
      cwd: top,
      env: { ...env, HOME: home, XDG_CACHE_HOME: join(home, "cache") },
    });

  for (const format of ["table", "json", "markdown"]) {
    const { code, stdout } = await diff("--offline", "-o", format);
    expect([code, requests]).toEqual([3, []]);
    expect(stdout).toContain(`the chart oci://${host}/shop 1.0.0 is not in the cache, and --offline is set`);
  }
  expect(byNamespace(reportOf(await diff("-o", "json")))).toEqual({ http: "restarted", oci: "restarted" });
  expect(requests.filter((path) => path === "/shop.tgz")).toHaveLength(1);
  expect(existsSync(join(home, "cache/restamp"))).toBe(true);
  requests.length = 0;
  expect(byNamespace(reportOf(await diff("--offline", "-o", "json")))).toEqual({ http: "restarted", oci: "restarted" });
  expect(requests).toEqual([]);
});

test("a repository that only the change names is not contacted, until a flag allows it", async () => {
  const { host, requests } = await chartServer();
  const at = (path) => `http://${host}/${path}`;
  const top = repository({
    "links.yaml": configMap("links", { "links.yaml": `url: ${at("flux")}` }),
    "README.md": at("argo"),
  });
  const sourceRef = { kind: "HelmRepository", name: "charts" };
  const transformer = {
    apiVersion: "builtin",
    kind: "PatchTransformer",
    metadata: { name: "p" },
    path: at("plugin/a/p.yaml"),
  };
  write(top, {
    "apps.yaml": [
      fluxSource("HelmRepository", "flux", { url: at("flux") }),
      helmRelease("flux", { chart: { spec: { chart: "shop", version: "1.0.0", sourceRef } } }),
      application("argo", { repoURL: at("argo"), chart: "shop", targetRevision: "1.0.0" }),
      application("git", { repoURL: at("git.git"), path: "deploy" }),
    ],
    ...chart("parent", { dependencies: [{ name: "shop", version: "1.0.0", repository: at("dependency") }] }),
    "base/kustomization.yaml": { resources: [at("base/a//deploy?ref=main")] },
    "inflated/kustomization.yaml": { helmCharts: [{ name: "shop", version: "1.0.0", repo: at("inflated") }] },
    "plugin/kustomization.yaml": { transformers: ["patch.yaml"] },
    "plugin/patch.yaml": transformer,
  });
  const options = { cwd: top, env: { ...env, HOME: folder() } };
  const diff = (...args) => restamp(["diff", "HEAD", "--check", "-o", "json", ...args], options);

  const refused = await diff();
  expect([refused.code, requests]).toEqual([3, []]);
  const reasons = JSON.parse(refused.stdout).notAnalysed.map(({ reason }) => reason);
  expect(reasons.sort()).toEqual(
    ["argo", "base/a", "dependency", "flux", "git.git", "inflated", "plugin/a"].map(
      (path) => `${at(path)} is not fetched, since only the change names it; allow it with --allow-repository`,
    ),
  );
  expect(byNamespace(reportOf(await diff("--allow-repository", at("flux"))))).toEqual({ flux: "adopted" });
  expect(requests.every((path) => path.startsWith("/flux/"))).toBe(true);
});

test("a new release is fetched from a repository that the old revision names, even through a variable", async () => {
  const { host } = await chartServer();
  const sourceRef = { kind: "HelmRepository", name: "charts" };
  const release = (namespace, a) =>
    helmRelease(namespace, { chart: { spec: { chart: "shop", version: "1.0.0", sourceRef } }, values: { a } });
  const top = repository({
    "cluster.yaml": [
      fluxSource("HelmRepository", "unused", { url: `http://${host}/unused` }),
      kustomization("apps", "apps", { postBuild: { substitute: { host } } }),
    ],
    "apps/source.yaml": fluxSource("HelmRepository", "variable", { url: "http://${host}/variable" }),
    "apps/releases.yaml": release("variable", 1),
  });
  write(top, { "apps/releases.yaml": [release("variable", 2), release("unused", 1)] });
  const result = await restamp(["diff", "HEAD", "-o", "json"], { cwd: top, env: { ...env, HOME: folder() } });
  expect(byNamespace(reportOf(result))).toEqual({ variable: "restarted", unused: "adopted" });
});

test("a remote base is fetched once, and another commit of it cannot name a new repository", async () => {
  const { host, requests } = await chartServer();
  const { bare, checkout } = remote({ "base/kustomization.yaml": { resources: ["web.yaml"] }, "base/web.yaml": web });
  git(checkout, "push", "origin", "main:refs/tags/v1.0");
  pushFiles(checkout, { "base/kustomization.yaml": { resources: [`http://${host}/other/app//base`] } });
  const address = (await serve(bare, "me:token")).replace("//", "//me:token@");
  const overlay = (ref, a) => ({
    "app/kustomization.yaml": { resources: [`${address}//base?ref=${ref}`, "config.yaml"] },
    "app/config.yaml": config(a),
  });
  const top = repository(overlay("v1.0", "1"));
  const options = { cwd: top, env: { ...env, HOME: folder() } };
  const diff = (...args) => restamp(["diff", "HEAD", "-o", "json", ...args], options);

  write(top, overlay("v1.0", "2"));
  expect(reportOf(await diff()).outcomes).toEqual({ web: "restarted" });
  expect(reportOf(await diff("--offline")).outcomes).toEqual({ web: "restarted" });
  write(top, overlay("main", "2"));
  expect((await diff()).stdout).toContain(`http://${host}/other/app is not fetched`);
  expect(requests).toEqual([]);
});

test("a remote file is downloaded, also at a new version", async () => {
  const { host } = await chartServer({
    "all-1.yaml": yaml([web, config("1")]),
    "all-2.yaml": yaml([web, config("2")]),
  });
  const overlay = (version) => ({
    "kustomization.yaml": { resources: [`http://${host}/team/app/all-${version}.yaml`] },
  });
  const top = repository(overlay(1));
  write(top, overlay(2));
  expect((await report(top, "diff", "HEAD")).outcomes).toEqual({ web: "restarted" });
});

test.each([
  ["https://git.example.com/team/app/deploy?ref=v2", "https://git.example.com/team/app"],
  ["https://git.example.com/team/group/app//deploy", "https://git.example.com/team/group/app"],
  ["git@git.example.com:team/group/app.git/deploy", "git@git.example.com:team/group/app.git"],
  ["github.com/team/app/deploy", "github.com/team/app"],
  ["https://git.example.com/team/app/releases/download/v2/all.yaml", "https://git.example.com/team/app"],
  ["https://git.example.com/team/app/../../other/app", "https://git.example.com/team/app/../../other/app"],
])("the remote base %s is in the repository %s", (base, repository) => {
  expect(repositoryOf(base)).toBe(repository);
});

test("a chart's lookup asks no cluster, whatever KUBECONFIG names", async () => {
  const { host, requests } = await chartServer();
  const home = folder({
    "kubeconfig.yaml": {
      "current-context": "a",
      contexts: [{ name: "a", context: { cluster: "a" } }],
      clusters: [{ name: "a", cluster: { server: `http://${host}` } }],
    },
  });
  const looksUp = config("v{{ .Values.a }}{{ len (lookup `v1` `Secret` `default` `s`) }}");
  const top = repository({ ...chart("shop"), "shop/templates/all.yaml": [web, looksUp] });
  write(top, { "shop/values.yaml": { a: 1 } });
  const options = { cwd: top, env: { ...env, HOME: home, KUBECONFIG: join(home, "kubeconfig.yaml") } };
  const result = await restamp(["diff", "HEAD", "-o", "json"], options);
  expect(requests).toEqual([]);
  expect(reportOf(result).outcomes).toEqual({ web: "restarted" });
});

test("a file:// dependency comes from each revision, and not from a stale archive", async () => {
  const top = repository({
    ...chart("shop"),
    "parent/Chart.yaml": {
      apiVersion: "v2",
      name: "parent",
      version: "1.0.0",
      dependencies: [{ name: "shop", version: "1.0.0", repository: "file://../shop" }],
    },
    "parent/charts/shop-1.0.0.tgz": packaged(),
  });
  write(top, { "shop/templates/all.yaml": [web, config("new")] });
  expect((await report(top, "diff", "HEAD")).workloads).toMatchObject([{ path: "parent", outcome: "restarted" }]);
});

test("a remote base on a branch of this repository comes from each revision", async () => {
  const top = repository({
    "prod/kustomization.yaml": { resources: ["https://127.0.0.1/team/fleet//base?ref=main"], namespace: "prod" },
    "base/kustomization.yaml": { resources: ["all.yaml"] },
    "base/all.yaml": [web, config("1")],
  });
  git(top, "remote", "add", "fork", "git@127.0.0.1:team/fleet.git");
  write(top, { "base/all.yaml": [web, config("2")] });
  expect(byNamespace(await report(top, "diff", "HEAD", "--offline"))).toEqual({ prod: "restarted" });
});

test("a chart by itself takes --helm-values from its own folder first", async () => {
  const top = repository({ ...chart("shop"), "shop/prod.yaml": { a: 1 }, "prod.yaml": { a: 1 } });
  write(top, { "shop/prod.yaml": { a: 2 } });
  expect((await report(top, "diff", "HEAD", "--helm-values", "prod.yaml")).outcomes).toEqual({ web: "restarted" });
});

test("--helm-arg tells a chart what the cluster has", async () => {
  const guard = '{{ if not (.Capabilities.APIVersions.Has "example.com/v1") }}{{ fail "no such API" }}{{ end }}';
  const top = repository({ ...chart("shop"), "shop/templates/guard.yaml": guard });
  write(top, { "shop/values.yaml": { a: 2 } });
  expect((await run(top, "diff", "HEAD")).stdout).toMatch(/no such API\n\nNo opted-in workload was rendered; 1 item/);
  const { outcomes } = await report(top, "diff", "HEAD", "--helm-arg=--api-versions=example.com/v1");
  expect(outcomes).toEqual({ web: "restarted" });
});

test("the files of a KSOPS generator are compared by their ciphertext, without the plugin", async () => {
  const top = repository({
    "prod/kustomization.yaml": { resources: ["web.yaml"], generators: ["ksops.yaml"] },
    "prod/web.yaml": app("web", ["Secret/s"]),
    "prod/ksops.yaml": {
      apiVersion: "viaduct.ai/v1",
      kind: "ksops",
      metadata: { name: "k" },
      files: ["../s.enc.yaml"],
    },
    "s.enc.yaml": sops("s", "old"),
  });
  write(top, { "s.enc.yaml": sops("s", "new") });
  expect(await report(top, "diff", "HEAD")).toMatchObject({
    workloads: [{ outcome: "restarted", reason: "Secret/s changed (password)" }],
    notAnalysed: [],
  });
});

test.each([
  ["merge", "Secret/s changed (password, user)"],
  ["replace", "Secret/s changed (password)"],
])("a KSOPS file with the behavior %s is laid over its base's Secret", async (behavior, reason) => {
  const metadata = { name: "s", annotations: { "kustomize.config.k8s.io/behavior": behavior } };
  const secrets = (value) => ({
    "base/s.yaml": { apiVersion: "v1", kind: "Secret", metadata: { name: "s" }, stringData: { user: value } },
    "prod/s.enc.yaml": { ...sops("s", value), metadata },
  });
  const top = repository({
    "base/kustomization.yaml": { resources: ["web.yaml", "s.yaml"] },
    "base/web.yaml": app("web", ["Secret/s"]),
    "prod/kustomization.yaml": { namespace: "shop", resources: ["../base"], generators: ["ksops.yaml"] },
    "prod/ksops.yaml": { apiVersion: "viaduct.ai/v1", kind: "ksops", metadata: { name: "k" }, files: ["s.enc.yaml"] },
    ...secrets("old"),
  });
  write(top, secrets("new"));
  expect(await report(top, "diff", "HEAD")).toMatchObject({ workloads: [{ reason }], notAnalysed: [] });
});

const random = "{{ randAlphaNum 20 }}";
const withIni = (ini) => ({
  "shop/templates/all.yaml": [
    app("web", ["Secret/s"]),
    { apiVersion: "v1", kind: "Secret", metadata: { name: "s" }, stringData: { ini } },
  ],
});

test("a random password is no restart, and is said to be unknown", async () => {
  const top = repository({ ...chart("shop"), ...withIni(`url=db://user:${random}@host/db\nid={{ uuidv4 }}\n`) });
  write(top, { "shop/README.md": "Hello" });
  expect(await report(top, "diff", "HEAD", "--check")).toMatchObject({
    code: 0,
    workloads: [{ outcome: "current", reason: expect.stringContaining("Secret/s (ini) cannot be known") }],
  });
});

test.each([
  ["another line changes", `host=a\npassword=${random}`, `host=b\npassword=${random}`],
  ["what follows it changes", `db://user:${random}@a/db`, `db://user:${random}@b/db`],
  ["what precedes it changes", `db://a:${random}@host`, `db://b:${random}@host`],
  ["a fixed one replaces it", random, "fixed"],
])("a random password hides no restart when %s", async (_, before, after) => {
  const top = repository({ ...chart("shop"), ...withIni(before) });
  write(top, withIni(after));
  expect((await report(top, "diff", "HEAD")).outcomes).toEqual({ web: "restarted" });
});

test("a chart gets an unquoted off as false, but as text from a resource that kustomize built", async () => {
  const shop = { chart: { spec: { chart: "shop", sourceRef: { kind: "GitRepository", name: "flux-system" } } } };
  const inline = { name: "shop", valuesInline: { a: "WORD" } };
  const files = (word) =>
    Object.fromEntries(
      Object.entries({
        "argo.yaml": application("argo", { path: "shop", helm: { valuesObject: { a: "WORD" } } }),
        "flux.yaml": kustomization("flux", "flux", { postBuild: { substitute: { a: "WORD" } } }),
        "flux/built.yaml": helmRelease("built", { ...shop, values: { a: "WORD", dollar: "${a}" } }),
        "inline/kustomization.yaml": { namespace: "inline", helmGlobals: { chartHome: ".." }, helmCharts: [inline] },
      }).map(([name, object]) => [name, yaml(object).replace(/"?WORD"?/, word)]),
    );
  const top = repository({
    ...chart("shop"),
    "shop/templates/all.yaml": [web, config("is{{ if .Values.a }} on{{ end }}")],
    "flux/variable.yaml": helmRelease("variable", { ...shop, values: { a: "${a}" } }),
    ...files("on"),
  });
  write(top, files("off"));
  expect(byNamespace(await report(top, "diff", "HEAD"))).toEqual({
    argo: "restarted",
    variable: "restarted",
    inline: "restarted",
    built: "current",
  });
});

test("a folder that was broken already is mentioned and passes --check, but a missing kustomize does not", async () => {
  const top = repository({
    "old/kustomization.yaml": { resources: ["gone.yaml"] },
    "a/kustomization.yaml": { resources: ["c.yaml"] },
    "a/c.yaml": config("1"),
  });
  write(top, { "a/c.yaml": config("2") });
  expect(await report(top, "diff", "HEAD", "--check")).toMatchObject({
    code: 0,
    notAnalysed: [{ path: "old", alreadyBroken: true }],
  });

  const onlyGit = folder();
  symlinkSync(execFileSync("sh", ["-c", "command -v git"], { encoding: "utf8" }).trim(), join(onlyGit, "git"));
  expect(await restamp(["diff", "HEAD"], { cwd: top, env: { ...env, PATH: onlyGit } })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("neither kustomize nor kubectl is on PATH"),
  });
});

test("a change runs no plugin or script, and reads no file outside the checkout", async () => {
  const outside = folder({
    "values.yaml": { a: "private" },
    "kustomization.yaml": { resources: ["all.yaml"] },
    "all.yaml": [web, config("1")],
  });
  const top = repository(chart("shop"));
  const up = "../".repeat(20) + outside;
  const annotations = { "config.kubernetes.io/function": "exec:\n  path: ./run.sh\n" };
  write(top, {
    "apps.yaml": [
      application("values", { path: "shop", helm: { valueFiles: [`${up}/values.yaml`] } }),
      application("plugin", { path: "scripts", plugin: { name: "any" } }),
    ],
    "base/kustomization.yaml": { resources: [up] },
    "file/kustomization.yaml": { configMapGenerator: [{ name: "c", files: [`${outside}/values.yaml`] }] },
    "link/kustomization.yaml": { resources: ["all.yaml"] },
    "dependency/Chart.yaml": {
      apiVersion: "v2",
      name: "d",
      version: "1.0.0",
      dependencies: [{ name: "x", repository: `file://${outside}` }],
    },
    "scripts/config.yaml": config("1"),
    "exec/kustomization.yaml": { generators: ["plugin.yaml"] },
    "exec/plugin.yaml": { apiVersion: "example.com/v1", kind: "Run", metadata: { name: "run", annotations } },
    "exec/run.sh": `#!/bin/sh\ntouch ${outside}/ran\n`,
  });
  chmodSync(join(top, "exec/run.sh"), 0o755);
  symlinkSync(join(outside, "all.yaml"), join(top, "link/all.yaml"));

  const { workloads, notAnalysed } = JSON.parse((await run(top, "diff", "HEAD", "-o", "json")).stdout);
  expect([workloads, existsSync(join(outside, "ran"))]).toMatchObject([[{ path: "shop", outcome: "current" }], false]);
  const outsideTheRepository = expect.stringContaining("is outside the repository");
  expect(Object.fromEntries(notAnalysed.map(({ name, path, reason }) => [name ?? path, reason]))).toMatchObject({
    values: outsideTheRepository,
    base: outsideTheRepository,
    file: outsideTheRepository,
    dependency: outsideTheRepository,
    plugin: expect.stringContaining("never runs"),
    exec: expect.stringContaining("plugins are not run"),
    "link/all.yaml": "a link that leads out of the tree",
  });
});

test("a plugin that the user allows runs among all the files of its own revision", async () => {
  const annotations = { "config.kubernetes.io/function": "exec:\n  path: ./run.sh\n" };
  const top = repository({
    "app/kustomization.yaml": { generators: ["plugin.yaml"] },
    "app/plugin.yaml": { apiVersion: "example.com/v1", kind: "Run", metadata: { name: "run", annotations } },
    "app/run.sh": "#!/bin/sh\ncat ../data/all.txt\n",
    "data/all.txt": [web, config("1")],
  });
  chmodSync(join(top, "app/run.sh"), 0o755);
  git(top, "commit", "--all", "--message=Allow");
  write(top, { "data/all.txt": [web, config("2")], "app/note.txt": "" });
  const flags = ["--kustomize-arg=--enable-alpha-plugins", "--kustomize-arg=--enable-exec"];
  expect(await report(top, "diff", "HEAD", ...flags)).toMatchObject({ workloads: [{ outcome: "restarted" }] });
});

test("a file parameter of an Application is read from each revision", async () => {
  const helm = { fileParameters: [{ name: "a", path: "../files/a,b.txt" }] };
  const top = repository({
    ...chart("shop"),
    "app.yaml": application("shop", { path: "shop", helm }),
    "files/a,b.txt": "1",
  });
  write(top, { "files/a,b.txt": "2" });
  expect(await report(top, "diff", "HEAD")).toMatchObject({ workloads: [{ outcome: "restarted" }] });
});

test("two commits are compared by what they hold, whatever line ends the checkout has", async () => {
  const overlay = (at) => ({
    [`${at}/kustomization.yaml`]: {
      resources: ["web.yaml"],
      configMapGenerator: [{ name: "config", files: ["app.conf"], options: { disableNameSuffixHash: true } }],
    },
    [`${at}/web.yaml`]: web,
    [`${at}/app.conf`]: "a\r\nb\r\n",
  });
  const top = repository(overlay("app"));
  write(top, { ".gitattributes": "* text=auto eol=lf\n" });
  git(top, "add", "--renormalize", ".");
  git(top, "add", "--all");
  git(top, "commit", "--message=Normalise");
  expect((await report(top, "diff", "HEAD~", "HEAD")).outcomes).toEqual({ web: "restarted" });

  git(top, "mv", "app", "moved");
  git(top, "commit", "--message=Move");
  expect((await report(top, "diff", "HEAD~", "HEAD")).outcomes).toEqual({ web: "current" });
});

test("a broken link that .helmignore hides does not stop a chart, and a submodule is named as one", async () => {
  const top = repository({
    ...chart("shop"),
    "shop/.helmignore": "docs/\n",
    "shop/docs/index.md": "",
    ".gitmodules": '[submodule "vendor"]\n\tpath = vendor\n',
    "app.yaml": application("vendored", { path: "vendor/app" }),
  });
  git(top, "remote", "add", "origin", url);
  symlinkSync("../../build/site", join(top, "shop/docs/site"));
  write(top, { "shop/values.yaml": { a: 1 } });
  expect(await report(top, "diff", "HEAD", "--offline")).toMatchObject({
    outcomes: { web: "restarted" },
    notAnalysed: [{ reason: "vendor/app: in a submodule, which is not read" }],
  });
});

test("a release whose chart is out of reach is listed once, with what will probably happen to it", async () => {
  const values = {
    annotations: { "reloader.stakater.com/auto": "true" },
    envFrom: [{ configMapRef: { name: "config" } }],
  };
  const top = repository({
    "cluster.yaml": kustomization("apps", "apps"),
    "apps/source.yaml": fluxSource("OCIRepository", "default", { url: "oci://127.0.0.1:1/shop" }),
    "apps/release.yaml": helmRelease("default", { chartRef: { kind: "OCIRepository", name: "charts" }, values }),
    "apps/config.yaml": config("1"),
  });
  write(top, { "apps/config.yaml": config("2") });
  expect((await report(top, "diff", "HEAD", "--offline")).notAnalysed).toMatchObject([
    { name: "shop", reason: expect.stringMatching(/^will probably restart: ConfigMap\/config .*not in the cache/) },
  ]);
});
