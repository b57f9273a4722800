import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { configMap, deployment } from "../../support/objects.ts";
import { commit, git, repository } from "../repo/git/repository.ts";
import { type Files, folder, write, yaml } from "../repo/manifests/folder.ts";
import {
  application,
  chart,
  config,
  fromArtifact,
  generator,
  helmRelease,
  kustomization,
  localChart,
  object,
  resourceSet,
  web,
} from "./gitops.ts";
import { app, auto, report, run } from "./support.ts";

const placed = (namespace, each) => ({ ...each, metadata: { ...each.metadata, namespace } });

describe("a change to each file of a repository in turn", () => {
  const value = "old-value";
  const files: Record<string, [content: Files[string], expected: "restart" | "admission" | "nothing"]> = {
    "cluster/plain.yaml": [
      kustomization("plain", "plain", { targetNamespace: "plain", postBuild: { substitute: { b: value } } }),
      "restart",
    ],
    "plain/all.yaml": [[web, config(`${value} \${b}`)], "restart"],
    "plain/settings.toml": [`a = "${value}"`, "admission"],
    "overlay/kustomization.yaml": [
      {
        namespace: "overlay",
        resources: ["web.yaml"],
        configMapGenerator: [
          { name: "config", envs: [".env"], literals: [`b=${value}`], options: { disableNameSuffixHash: true } },
        ],
      },
      "restart",
    ],
    "overlay/web.yaml": [app("web", ["ConfigMap/config"], { image: value }), "nothing"],
    "overlay/.env": [`a=${value}`, "restart"],
    "overlay/fleet.yaml": [{ defaultNamespace: value }, "admission"],
    "shop/Chart.yaml": [{ apiVersion: "v2", name: "shop", version: "1.0.0", appVersion: value }, "restart"],
    "shop/values.yaml": [{ a: value }, "restart"],
    "shop/files/app.ini": [value, "restart"],
    "shop/templates/all.yaml": [
      [
        web,
        configMap("config", {
          a: `${value} {{ .Values.a }} {{ .Values.b }}`,
          b: "v{{ .Chart.AppVersion }}",
          c: "v{{ .Files.Get `files/app.ini` }}",
        }),
      ],
      "restart",
    ],
    "shop/values-helmfile.yaml": [{ a: value }, "admission"],
    "shop/fleet.yaml": [{ helm: { values: { a: value } } }, "admission"],
    "cluster/argo.yaml": [application("argo", { path: "shop", helm: { values: `b: ${value}` } }), "restart"],
    "cluster/set.yaml": [
      resourceSet({ inputs: [{ a: value }], resources: [placed("set", web), placed("set", config("<< inputs.a >>"))] }),
      "restart",
    ],
    "cluster/artifact.yaml": [
      [
        generator({ artifacts: [{ name: "copy", copy: [{ from: `@repo/${value}/**`, to: "@artifact/" }] }] }),
        kustomization("copied", "./", { ...fromArtifact("copy"), targetNamespace: "copied" }),
      ],
      "restart",
    ],
    "old-value/all.yaml": [[web, config(value)], "restart"],
    "new-value/all.yaml": [[web, config(`other ${value}`)], "restart"],
    "cluster/k3s.yaml": [
      object("helm.cattle.io/v1", "HelmChart", "shop", "kube-system", { valuesContent: value }),
      "admission",
    ],
    "helmfile/helmfile.yaml.gotmpl": [`releases: [{ name: {{ .Environment.Name }}, version: ${value} }]`, "admission"],
    "helmfile/values/prod.yaml": [{ a: value }, "admission"],
    "jsonnet/main.jsonnet": [`{ a: "${value}" }`, "admission"],
    "terraform/prod.tfvars": [`a = "${value}"`, "admission"],
    ".env": [`A=${value}`, "admission"],
    "README.md": [value, "nothing"],
    ".github/workflows/ci.yaml": [{ name: value }, "nothing"],
    ".yamllint.yaml": [{ extends: value }, "nothing"],
  };
  const texts = Object.fromEntries(
    Object.entries(files).map(([name, [content]]) => [name, typeof content === "string" ? content : yaml(content)]),
  );
  const cases = Object.entries(files).map(([name, [, expected]]) => [name, expected]);

  test.each(cases)("%s gives: %s", async (name, expected) => {
    const top = repository(texts);
    write(top, { [name]: texts[name]!.replace(value, "new-value") });
    const { code, workloads, notAnalysed } = await report(top, "diff", "HEAD", "--check", "--offline");
    const isAdmitted = notAnalysed.some(({ path, touched }) => path === name && touched === "directly");
    const restarts = workloads.some(({ outcome }) => outcome === "restarted");
    expect({ code, restarts, isAdmitted }).toEqual({
      code: expected === "nothing" ? 0 : 3,
      restarts: expected === "restart",
      isAdmitted: expected === "admission",
    });
  });
});

async function admitted(top: string, ...args: string[]): Promise<Record<string, string>> {
  const { code, notAnalysed } = await report(top, "diff", ...(args.length > 0 ? args : ["HEAD"]), "--check");
  expect(code).toBe(3);
  return Object.fromEntries(notAnalysed.filter(({ touched }) => touched).map(({ path, reason }) => [path, reason]));
}

test("a deleted file that nothing reads is admitted, and a manifest that is commented out is not", async () => {
  const top = repository({ "values.yaml": { a: 1 }, "web.yaml": web, "unused.yaml": configMap("unused", {}) });
  rmSync(join(top, "values.yaml"));
  write(top, { "unused.yaml": "---\n# kind: ConfigMap\n" });
  expect(await admitted(top)).toEqual({ "values.yaml": "skipped as not a manifest" });
});

test("a chart that Helmfile installs is not passed on its default values", async () => {
  const helmfile = { releases: [{ name: "shop", chart: "./charts/shop", values: [{ annotations: auto }] }] };
  const templates = (a) => ({ "charts/shop/templates/all.yaml": [deployment("web"), config(a)] });
  const top = repository({
    ...chart("charts/shop"),
    ...templates("1"),
    "helmfile.yaml": helmfile,
    "web.yaml": app("other", []),
  });
  write(top, templates("2"));
  expect(await admitted(top)).toEqual({
    "charts/shop": expect.stringContaining("without the values in helmfile.yaml"),
  });
});

test("a change to what was broken before fails --check, and so does one that mends it", async () => {
  const broken = (a) => ({
    "app/kustomization.yaml": { resources: ["gone.yaml"], namePrefix: a },
    "job.yaml": `kind: Job\n  a: ${a}\n`,
  });
  const top = repository({ ...broken("a"), "web.yaml": web });
  write(top, broken("b"));
  expect(Object.keys(await admitted(top))).toEqual(["app", "job.yaml"]);
  write(top, { ...broken("a"), "job.yaml": config("1") });
  expect(await admitted(top)).toEqual({ "job.yaml": expect.stringContaining("unreadable before the change") });
});

test("a changed source fails --check if a chart that may use it cannot be rendered", async () => {
  const top = repository({
    "all.yaml": [helmRelease("default", localChart("elsewhere")), app("other", [])],
    "config.yaml": config("1"),
  });
  write(top, { "config.yaml": config("2") });
  expect(Object.keys(await admitted(top))).toEqual(["all.yaml"]);
});

describe("a variable whose value is not known", () => {
  const unreadable = { postBuild: { substituteFrom: [{ kind: "Secret", name: "vars" }] } };
  test.each([
    ["a source's name", {}, "${APP}-config", "web-config"],
    ["a source's name under Flux", unreadable, "${APP}-config", "web-config"],
    ["a workload's reference", unreadable, "web-config", "${APP}-config"],
  ])("in %s is admitted when the source changes", async (_, spec, name, reference) => {
    const top = repository({
      "cluster.yaml": ["user", "settings"].map((each) =>
        kustomization(each, each, { targetNamespace: "shop", ...spec }),
      ),
      "user/kustomization.yaml": { resources: ["web.yaml"] },
      "user/web.yaml": app("web", [`ConfigMap/${reference}`]),
      "settings/config.yaml": configMap(name, { a: "1" }),
    });
    write(top, { "settings/config.yaml": configMap(name, { a: "2" }) });
    expect(await admitted(top)).toMatchObject({
      "settings/config.yaml": expect.stringContaining("whose value is not known"),
    });
  });
});

test("a source whose namespace is not known is admitted once, however many workloads may use it", async () => {
  const top = repository({
    ...chart("shop"),
    "shop/templates/all.yaml": placed("{{ .Release.Namespace }}", config("v{{ .Values.a }}")),
    "apps/kustomization.yaml": { namespace: "apps", resources: ["all.yaml"] },
    "apps/all.yaml": ["a", "b", "c", "d", "e"].map((name) => app(name, ["ConfigMap/config"])),
  });
  write(top, { "shop/values.yaml": { a: 1 } });
  const { code, stdout, stderr } = await run(top, "diff", "HEAD", "--check", "--output", "markdown");
  expect([code, stderr, stdout.match(/may be used by/g)?.length]).toEqual([3, "", 1]);
  expect((await report(top, "diff", "HEAD", "--namespace", "apps")).outcomes.e).toBe("restarted");
  expect((await run(top, "diff", "HEAD", "--check", "--namespace", "default")).code).toBe(0);
});

test("a file whose name is not UTF-8 is named in every mode", async () => {
  const save = (top, a) => writeFileSync(Buffer.from(`${top}/caf\xe9.yaml`, "latin1"), yaml([web, config(a)]));
  const named = { "caf\uFFFD.yaml": expect.stringContaining("its name is not UTF-8") };
  const [top, old, now] = [
    repository({ "other.yaml": [app("other", []), configMap("other", {})] }),
    folder(),
    folder(),
  ];
  save(top, "1");
  expect(await admitted(top)).toEqual(named);
  commit(top, {});
  expect(await admitted(top, "HEAD~", "HEAD")).toEqual(named);
  expect((await run(top, "diff", "HEAD", "--check")).code).toBe(0);
  expect((await run(top, "stamp", ".")).stderr).toContain("its name is not UTF-8");
  // It may hold a user of any source.
  write(top, { "other.yaml": [app("other", []), configMap("other", { a: "1" })] });
  expect(await admitted(top)).toEqual(named);
  save(old, "1");
  save(now, "2");
  expect(await admitted(top, "--rendered", old, now)).toEqual(named);
});

test("a source that a controller copies to other namespaces is admitted", async () => {
  const annotations = { "reflector.v1.k8s.emberstack.com/reflection-allowed": "true" };
  const original = (a) => ({ "config.yaml": configMap("config", { a }, { namespace: "shared", annotations }) });
  const top = repository({ ...original("1"), "web.yaml": placed("shop", web) });
  write(top, original("2"));
  expect(await admitted(top)).toEqual({ "config.yaml": expect.stringContaining("its copies are not followed") });
});

test("a submodule that moves is admitted", async () => {
  const top = repository({ "web.yaml": web });
  for (const digit of ["1", "2"]) {
    git(top, "update-index", "--add", "--cacheinfo", `160000,${digit.repeat(40)},vendor`);
    git(top, "commit", "--message=Move");
  }
  expect(await admitted(top, "HEAD~", "HEAD")).toEqual({ vendor: "a submodule, which is not read" });
  expect((await run(top, "diff", "HEAD", "HEAD", "--check")).code).toBe(0);
});
