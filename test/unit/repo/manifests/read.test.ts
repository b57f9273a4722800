import { symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, inject, test } from "vitest";
import { readManifests, refuseBroken } from "../../../../src/repo/manifests/read.ts";
import { parseDocuments } from "../../../../src/repo/manifests/syntax.ts";
import { configMap, deployment } from "../../../support/objects.ts";
import { env, folder, yaml } from "./folder.ts";

const readAt = (top, options = {}, paths = ["."]) =>
  readManifests(
    { paths: paths.map((path) => join(top, path)), root: top, base: top },
    { env, kustomizeArgs: [], namespace: "home", ...options },
  );
const ids = ({ objects }) =>
  objects.map(({ kind, namespace, name, where }) => `${where} ${kind} ${namespace}/${name}`).sort();
const map = (name) => configMap(name, { a: "b" });
const fluxKustomization = (spec) => ({
  apiVersion: "kustomize.toolkit.fluxcd.io/v1",
  kind: "Kustomization",
  metadata: { name: "k" },
  spec,
});

describe("plain files", () => {
  test("give their objects from documents, lists and JSON", async () => {
    const found = await readAt(
      folder({
        "a.yaml": `---\n# empty\n---\n${yaml([map("one"), { apiVersion: "v1", kind: "List", items: [map("two")] }])}---\n`,
        "sub/b.json": JSON.stringify({ ...map("three"), metadata: { name: "three", namespace: "own" } }),
      }),
    );
    expect(ids(found)).toEqual([
      "a.yaml ConfigMap home/one",
      "a.yaml ConfigMap home/two",
      "sub/b.json ConfigMap own/three",
    ]);
  });

  test("that are templates or not manifests are skipped with a reason", async () => {
    const found = await readAt(
      folder({
        "go.yaml": "{{- if .Values.on }}\napiVersion: v1\nkind: ConfigMap\n{{- end }}\n",
        "jinja.yaml": "apiVersion: v1\nkind: ConfigMap\n{% if x %}\n",
        "quoted.yaml": map("{{ name }}"),
        "tsconfig.json": '{ /* of any kind */ "a": [ }',
        "values.yaml": "replicas: 1\n",
        "alerts.yaml": configMap("alerts", { rule: "{{ $labels.pod }}\nis down" }),
      }),
    );
    expect(ids(found)).toEqual(["alerts.yaml ConfigMap home/alerts"]);
    expect(found.skipped.map(({ reason }) => reason)).toEqual([
      ...Array(3).fill("an unrendered template"),
      "not a manifest",
      "not a manifest",
    ]);
  });

  test.each([
    [
      "Go with quotes inside quotes",
      "a.yaml",
      'apiVersion: v1\nkind: Secret\nmetadata:\n  name: "{{ include "x" . }}"\n',
    ],
    ["ERB", "a.yaml", "apiVersion: v1\nkind: Secret\n<% if on %>\ntype: x\n<% end %>\n"],
    ["Terraform", "a.yaml", "apiVersion: v1\nkind: Secret\n%{ if on }\ntype: x\n%{ endif }\n"],
    ["envsubst", "a.yaml", "apiVersion: v1\nkind: Secret\n${MORE}\ntype: x\n"],
    ["JSON with comments", "a.json", '{\n  // a snippet\n  "apiVersion": "v1", "a": [ }'],
    ["Azure's JSON", "a.json", '{ "apiVersion": "2021-04-01", "kind": "x", "a": [ }'],
  ])("that are %s are skipped by name, not broken", async (_, where, text) => {
    expect(await readAt(folder({ [where]: text }))).toMatchObject({ unread: [], skipped: [{ where }] });
  });

  test("have their CRDs left unparsed, and the objects after them keep their lines", async () => {
    const crd = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nspec: [not, closed\n";
    const text = `${crd}---\n${crd}---\n${yaml(map("a"))}`;
    const { objects } = await readAt(folder({ "a.yaml": text }));
    expect(objects).toMatchObject([{ name: "a", origin: { line: 9, offset: text.lastIndexOf("apiVersion") } }]);
  });

  const head = "apiVersion: v1\nkind: Secret\nstringData:\n";
  const laughs = Array.from({ length: 12 }, (_, n) => `  l${n + 1}: &l${n + 1} [${`*l${n}, `.repeat(9)}]\n`).join("");
  test.each([
    ["a no-break space", `a:\u00a0hunter2\n${head}`, /^a\.yaml:1: a no-break space/],
    ["a tab", `${head}\ta: hunter2\n`, /^a\.yaml:4: Tabs are not allowed/],
    ["a value that looks like an alias", `${head}  a: *hunter2\n`, /^a\.yaml:4: an alias has no anchor/],
    ["a value that looks like a block header", `${head}  a: |hunter2\n`, /^a\.yaml:4: /],
    ["an alias in its own anchor", `${head}  a: &a [*a]\n`, /^a\.yaml:4: an alias is inside its own anchor/],
    ["a billion laughs", `${head}  l0: &l0 ha\n${laughs}`, /^a\.yaml:\d+: aliases expand to more than 16 MiB/],
    ...[201, 1000, 3000].map(
      (depth) =>
        [
          `nesting ${depth} deep`,
          `${head}  a: ${"[".repeat(depth)}${"]".repeat(depth)}\n`,
          /^a\.yaml:\d+: nested deeper than the limit of 200 levels/,
        ] as const,
    ),
    ["braces that are only text", `${head}  a: "{{ x }}"\n b: c\n`, /^a\.yaml:5: /],
  ])("with %s are broken: file, line and cause, and no value", async (_, text, message) => {
    const found = await readAt(folder({ "a.yaml": text, "b.yaml": map("fine") }));
    expect(() => refuseBroken(found)).toThrow(message);
    expect(JSON.stringify(found.unread)).not.toContain("hunter2");
    expect(found.objects).toHaveLength(1);
  });

  test("past the size limit are refused unread", async () => {
    const top = folder({ "a.yaml": map("a") });
    truncateSync(join(top, "a.yaml"), 33 * 2 ** 20);
    expect((await readAt(top)).unread).toMatchObject([
      { state: "broken", reason: "a.yaml: larger than the limit of 32 MiB" },
    ]);
  });

  test("are read once through links, and not through one that leaves the tree", async () => {
    const top = folder({ "a.yaml": map("a") });
    symlinkSync("a.yaml", join(top, "again.yaml"));
    symlinkSync(".", join(top, "loop"));
    symlinkSync(folder({ "b.yaml": map("b") }), join(top, "out"));
    const found = await readAt(top);
    expect(ids(found)).toEqual(["a.yaml ConfigMap home/a"]);
    expect(found.unread).toMatchObject([{ where: "out", state: "left" }]);
  });
});

describe("kustomizations", () => {
  const base = { "base/kustomization.yaml": { resources: ["web.yaml"] }, "base/web.yaml": deployment("web") };

  test("are built from the top, and their bases and unlisted files are not read alone", async () => {
    const found = await readAt(
      folder({
        ...base,
        "base/unlisted.yaml": map("unlisted"),
        "prod/kustomization.yaml": {
          resources: ["../base"],
          namespace: "prod",
          namePrefix: "p-",
          patches: [{ path: "patches/web.yaml" }],
        },
        "prod/patches/web.yaml": deployment("web", { replicas: 3 }),
        "prod/extra/plain.yaml": map("plain"),
      }),
    );
    expect(ids(found)).toEqual(["prod Deployment prod/p-web", "prod/extra/plain.yaml ConfigMap home/plain"]);
  });

  test("that fail are reported without their input, and hide nothing else", async () => {
    const found = await readAt(
      folder({
        ...base,
        "bad/kustomization.yaml": { secretGenerator: [{ name: "s", literals: ["hunter2"] }] },
        "loop/kustomization.yaml": { resources: ["../loop2"] },
        "loop2/kustomization.yaml": { resources: ["../loop"] },
      }),
    );
    expect(ids(found)).toEqual(["base Deployment home/web"]);
    expect(found.unread.map(({ where, state }) => `${where} ${state}`)).toEqual([
      "bad failed",
      "loop failed",
      "loop2 failed",
    ]);
    expect(JSON.stringify(found.unread)).not.toContain("hunter2");
  });

  test("do not have a bad line of an env file quoted, even as numbers", async () => {
    const top = folder({
      "kustomization.yaml": { secretGenerator: [{ name: "s", envs: ["e"] }] },
      e: Buffer.from("a=hunter\xff", "latin1"),
    });
    expect((await readAt(top)).unread[0].reason).toMatch(/env source files: \[e\]: line \[…$/);
  });

  test("with helmCharts name the flag that they need", async () => {
    const top = folder({
      "kustomization.yaml": { helmCharts: [{ name: "local", valuesInline: { password: "hunter2" } }] },
    });
    expect((await readAt(top)).unread[0].reason).toBe(
      "kustomize: it has helmCharts, which need --kustomize-arg=--enable-helm",
    );
  });

  test("with a remote base are left unbuilt when offline", async () => {
    const top = folder({
      "a/kustomization.yaml": { resources: ["../b"] },
      "b/kustomization.yaml": { resources: ["http://127.0.0.1:1/x.yaml"] },
    });
    expect((await readAt(top, { offline: true })).unread).toMatchObject([{ where: "a", state: "left" }]);
  });

  test("are built by kubectl where there is no kustomize, and say so where there is neither", async () => {
    const [top, bin] = [folder(base), folder()];
    expect((await readAt(top, { env: { PATH: bin } })).unread[0].reason).toBe(
      "neither kustomize nor kubectl is on PATH",
    );
    symlinkSync(inject("binaries").kubectl, join(bin, "kubectl"));
    expect(ids(await readAt(top, { env: { PATH: bin } }))).toEqual(["base Deployment home/web"]);
  });
});

describe("Flux and Argo CD", () => {
  const files = {
    "cluster/k.yaml": fluxKustomization({ path: "./apps", targetNamespace: "shop" }),
    "apps/web/a.yaml": map("a"),
  };

  test("give the folders that they deploy a namespace", async () => {
    expect(ids(await readAt(folder(files), { follow: true }, ["cluster"]))).toContain(
      "apps/web/a.yaml ConfigMap shop/a",
    );
  });

  test("have a folder outside the scope listed, when it is not followed", async () => {
    expect((await readAt(folder(files), {}, ["cluster"])).unread).toMatchObject([{ where: "apps", state: "left" }]);
  });
});

test("in YAML 1.1 only an unquoted word is a boolean", () => {
  const [{ value }] = parseDocuments('a: [on, Off, YES, n, "off", oN, 2026-01-31]', "file", { isYaml11: true });
  expect(value).toEqual({ a: [true, false, true, false, "off", "oN", "2026-01-31"] });
});
