import { expect, test } from "vitest";
import { deployment } from "../../support/objects.ts";
import { repository } from "../repo/git/repository.ts";
import { write, yaml } from "../repo/manifests/folder.ts";
import { application, byNamespace, chart, config, object, url, web } from "./gitops.ts";
import { auto, report } from "./support.ts";

test("an app of apps that a chart makes is followed, and .argocd-source files override their own Application", async () => {
  const parameter = (value) => ({ helm: { parameters: [{ name: "a", value }] } });
  const top = repository({
    "root.yaml": application("root", { path: "apps" }),
    "apps/Chart.yaml": { apiVersion: "v2", name: "apps", version: "1.0.0" },
    "apps/templates/apps.yaml": `{{ range list "one" "two" }}\n---\n${yaml(application("{{ . }}", { path: "shop" }))}{{ end }}`,
    ...chart("shop"),
    "shop/.argocd-source.yaml": parameter("1"),
  });
  write(top, { "shop/.argocd-source-two.yaml": parameter("2") });
  const result = await report(top, "diff", "HEAD");
  expect(byNamespace(result)).toEqual({ one: "current", two: "restarted" });
  expect(result.workloads[1].application).toBe("Application/two");
});

test("Kustomize, directory and multiple sources are rendered with the Application's settings", async () => {
  const changing = (a) => ({
    "overlay/config.yaml": config(a),
    "plain/deep/config.yaml": config(a),
    "env/prod.yaml": { a },
  });
  const top = repository({
    "apps.yaml": [
      application("kustomize", { path: "overlay", kustomize: { namePrefix: "p-", commonAnnotations: auto } }),
      application("recursive", { path: "plain", directory: { recurse: true } }),
      application("excluding", { path: "plain", directory: { recurse: true, exclude: "*config.yaml" } }),
      application("flat", { path: "plain" }),
      application("multiple", [
        { repoURL: url, path: "shop", helm: { valueFiles: ["$values/env/prod.yaml"] } },
        { repoURL: url, ref: "values" },
      ]),
    ],
    "overlay/kustomization.yaml": { resources: ["web.yaml", "config.yaml"] },
    "overlay/web.yaml": deployment("web", { envFrom: ["ConfigMap/config"] }),
    "plain/web.yaml": web,
    ...chart("shop"),
    ...changing("1"),
  });
  write(top, changing("2"));
  const result = await report(top, "diff", "HEAD");
  expect(byNamespace(result)).toEqual({
    kustomize: "restarted",
    recursive: "restarted",
    excluding: "current",
    flat: "current",
    multiple: "restarted",
  });
  expect(result.outcomes["p-web"]).toBe("restarted");
});

test.each([
  [false, "{{cluster}}", "{{path.basename}}", "{{path}}"],
  [true, "{{ .cluster | lower }}", "{{ .path.basename }}", "{{ .path.path }}"],
])(
  "an ApplicationSet's matrix of list and git gives each cluster its own config (goTemplate: %s)",
  async (goTemplate, cluster, name, path) => {
    const generators = [
      { list: { elements: [{ cluster: "prod" }, { cluster: "staging" }] } },
      { git: { repoURL: url, directories: [{ path: `${cluster}/*` }, { path: "*/off", exclude: true }] } },
    ];
    const { metadata, spec } = application(`${cluster}-${name}`, { path }, { name: cluster, namespace: "shop" });
    const top = repository({
      "set.yaml": object("argoproj.io/v1alpha1", "ApplicationSet", "set", "argocd", {
        goTemplate,
        generators: [{ matrix: { generators } }],
        template: { metadata, spec },
      }),
      ...Object.fromEntries(
        ["prod", "staging"].flatMap((at) => [
          [`${at}/web/a.yaml`, web],
          [`${at}/config/a.yaml`, config("1")],
        ]),
      ),
    });
    write(top, { "staging/config/a.yaml": config("2") });
    expect((await report(top, "diff", "HEAD")).workloads).toMatchObject([
      { cluster: "prod", outcome: "current" },
      { cluster: "staging", application: "Application/staging-web", outcome: "restarted" },
    ]);
  },
);

test("a generator that needs a cluster is named as not rendered", async () => {
  const set = object("argoproj.io/v1alpha1", "ApplicationSet", "set", "argocd", {
    generators: [{ clusters: {} }],
    template: {},
  });
  const top = repository({ "set.yaml": set, "web/all.yaml": [web, config("1")] });
  write(top, { "web/all.yaml": [web, config("2")] });
  expect(await report(top, "diff", "HEAD")).toMatchObject({
    outcomes: { web: "restarted" },
    notAnalysed: [
      {
        kind: "ApplicationSet",
        name: "set",
        touched: "possibly",
        reason: expect.stringContaining("clusters generator"),
      },
    ],
  });
});

test.each([
  [{ helm: {} }],
  [{ helm: { valueFiles: [], releaseName: "", skipCrds: false } }],
  [{ directory: { recurse: false, jsonnet: { extVars: [] } } }],
])("a block that sets nothing, such as %j, leaves the tool to the folder", async (block) => {
  const overlay = (a) => ({
    "shop/kustomization.yaml": {
      resources: ["web.yaml"],
      configMapGenerator: [{ name: "config", literals: [`a=${a}`], options: { disableNameSuffixHash: true } }],
    },
  });
  const top = repository({
    "app.yaml": application("shop", { path: "shop", ...block }),
    "shop/web.yaml": web,
    ...overlay(1),
  });
  write(top, overlay(2));
  expect(await report(top, "diff", "HEAD")).toMatchObject({ outcomes: { web: "restarted" }, notAnalysed: [] });
});

test("a values file counts once, by name before any glob, and a glob takes subfolders last", async () => {
  const listing = (name, ...valueFiles) => application(name, { path: "shop", helm: { valueFiles } });
  const changing = (a) => ({ "shop/env/a.yaml": { a }, "shop/deep/nested/a.yaml": { a } });
  const top = repository({
    "apps.yaml": [
      listing("named-first", "env/z.yaml", "env/*.yaml"),
      listing("glob-alone", "env/*.yaml"),
      listing("named-twice", "env/z.yaml", "env/a.yaml", "env/z.yaml"),
      listing("recursive", "deep/**/*.yaml"),
    ],
    ...chart("shop"),
    "shop/env/z.yaml": { a: 9 },
    "shop/deep/z.yaml": { a: 9 },
    ...changing(1),
  });
  write(top, changing(2));
  expect(byNamespace(await report(top, "diff", "HEAD"))).toEqual({
    "named-first": "restarted",
    "glob-alone": "current",
    "named-twice": "restarted",
    recursive: "restarted",
  });
});

test.each([
  [{ helm: { valueFiles: ["env/*.yaml"] } }, 'no values file matches "env/*.yaml"'],
  [{ helm: { releaseName: "a" }, directory: { recurse: true } }, "has both helm and directory"],
])("the source %j, which Argo CD refuses, is an error of the change", async (block, reason) => {
  const top = repository({ "app.yaml": application("shop", { path: "shop" }), ...chart("shop") });
  write(top, { "app.yaml": application("shop", { path: "shop", ...block }) });
  expect(await report(top, "diff", "HEAD")).toMatchObject({ code: 1, stderr: expect.stringContaining(reason) });
});
