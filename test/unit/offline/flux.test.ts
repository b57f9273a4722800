import { describe, expect, test } from "vitest";
import { envsubst } from "../../../src/repo/gitops/flux/envsubst.ts";
import { configMap, deployment } from "../../support/objects.ts";
import { repository } from "../repo/git/repository.ts";
import { write } from "../repo/manifests/folder.ts";
import { byNamespace, chart, config, helmRelease, kustomization, localChart, web } from "./gitops.ts";
import { app, auto, report, run } from "./support.ts";

test("a variable restarts the workloads of the cluster that sets it, also where it fills a name", async () => {
  const cluster = (name, level) => ({
    [`clusters/${name}/apps.yaml`]: [
      kustomization("apps", "./apps", {
        targetNamespace: "shop",
        postBuild: { substitute: { app: "config" }, substituteFrom: [{ kind: "ConfigMap", name: "vars" }] },
      }),
      configMap("vars", { level }, { namespace: "flux-system" }),
    ],
  });
  const top = repository({
    ...cluster("prod", "info"),
    ...cluster("staging", "info"),
    "apps/all.yaml": [web, configMap("${app}", { a: "${level:=none}" })],
  });
  write(top, cluster("staging", "debug"));
  expect((await report(top, "diff", "HEAD")).workloads).toMatchObject([
    { cluster: "clusters/prod", application: "Kustomization/apps", namespace: "shop", outcome: "current" },
    { cluster: "clusters/staging", outcome: "restarted", keys: { "ConfigMap/config": ["a"] } },
  ]);
  expect((await run(top, "diff", "HEAD")).stdout).toMatch(
    /^Cluster clusters\/staging:\n.*\nshop +Deployment\/web +Kustomization\/apps/,
  );
});

test("a Kustomization's patches, components and images apply, and its files may lie outside its folder", async () => {
  const optIn = {
    target: { kind: "Deployment" },
    patch: JSON.stringify([{ op: "add", path: "/metadata/annotations", value: auto }]),
  };
  const sync = (name, newTag) =>
    kustomization(name, "./apps/web", {
      targetNamespace: name,
      patches: [optIn],
      components: ["../config"],
      images: [{ name: "app", newTag }],
    });
  const top = repository({
    "cluster/apps.yaml": [sync("same-image", "1"), sync("new-image", "1")],
    "apps/web/kustomization.yaml": { resources: ["../../shared/web.yaml"] },
    "shared/web.yaml": deployment("web", { envFrom: ["ConfigMap/config"], image: "app:0" }),
    "apps/config/kustomization.yaml": {
      apiVersion: "kustomize.config.k8s.io/v1alpha1",
      kind: "Component",
      configMapGenerator: [
        { name: "config", files: ["../../shared/app.ini"], options: { disableNameSuffixHash: true } },
      ],
    },
    "shared/app.ini": "old",
  });
  write(top, { "shared/app.ini": "new", "cluster/apps.yaml": [sync("same-image", "1"), sync("new-image", "2")] });
  expect(byNamespace(await report(top, "diff", "HEAD"))).toEqual({
    "same-image": "restarted",
    "new-image": "restamped",
  });
});

test("a HelmRelease takes values from a ConfigMap, its own values win, and its post-renderers apply", async () => {
  const valuesFrom = [{ kind: "ConfigMap", name: "values" }];
  const patch = JSON.stringify([{ op: "remove", path: "/metadata/annotations" }]);
  const values = (a) => ({
    "cluster/values.yaml": ["from", "own", "patched"].map((namespace) =>
      configMap("values", { "values.yaml": `a: ${a}` }, { namespace }),
    ),
  });
  const top = repository({
    ...chart("charts/shop"),
    ...values(1),
    "cluster/releases.yaml": [
      helmRelease("from", { ...localChart("charts/shop"), valuesFrom }),
      helmRelease("own", { ...localChart("charts/shop"), valuesFrom, values: { a: 9 } }),
      helmRelease("patched", {
        ...localChart("charts/shop"),
        valuesFrom,
        postRenderers: [{ kustomize: { patches: [{ target: { kind: "Deployment" }, patch }] } }],
      }),
    ],
  });
  write(top, values(2));
  expect(byNamespace(await report(top, "diff", "HEAD"))).toEqual({ from: "restarted", own: "current" });
});

test("only the builds that the change can reach are rendered, a user in another Kustomization among them", async () => {
  const folder = (name, objects) => ({
    [`cluster/${name}.yaml`]: kustomization(name, `./${name}`, { targetNamespace: "shop" }),
    [`${name}/kustomization.yaml`]: { resources: ["all.yaml"] },
    [`${name}/all.yaml`]: objects,
  });
  const top = repository({
    ...folder("settings", config("1")),
    ...folder("user", web),
    ...folder("bystander", app("other", [])),
  });
  write(top, folder("settings", config("2")));
  const { outcomes, unreached } = await report(top, "diff", "HEAD");
  expect([outcomes, unreached]).toEqual([{ web: "restarted" }, 1]);
  expect((await report(top, "diff", "HEAD", "--all")).outcomes).toEqual({ web: "restarted", other: "current" });

  // The provider of a new reference is rendered too, so that the reference is not taken for a typo.
  write(top, { ...folder("settings", config("1")), ...folder("bystander", app("other", ["ConfigMap/config"])) });
  expect((await report(top, "diff", "HEAD")).row("other")).toMatchObject({
    outcome: "current",
    reason: "nothing changed",
  });
});

test.each([
  ["${a}", "one.two"],
  ["$a $${a}", "$a ${a}"],
  ["${unset}", ""],
  ["${unset:=x} ${a:-x} ${unset:-${a}}", "x one.two one.two"],
  ["${a:4:2} ${#a} ${a^^}", "tw 7 ONE.TWO"],
  ["${a/./-} ${a%.*} ${a#*.}", "one-two one two"],
])("Flux's %s gives %j", (text, result) => {
  expect(envsubst(text, (name) => (name === "a" ? "one.two" : undefined))).toBe(result);
});

test("a later reference overrides a targetPath, and a targetPath overrides what came before", async () => {
  const whole = { kind: "ConfigMap", name: "values" };
  const single = (valuesKey) => ({ ...whole, valuesKey, targetPath: "a.b" });
  const specs = {
    "file-last": { valuesFrom: [single("fixed"), whole] },
    "path-last": { valuesFrom: [whole, single("fixed")] },
    "two-paths": { valuesFrom: [{ ...single("fixed"), literal: true }, single("moving")] },
    "over-inline": { valuesFrom: [single("moving")], values: { a: { b: 9 } } },
  };
  const values = (b) => ({
    "cluster/values.yaml": Object.keys(specs).map((namespace) =>
      configMap("values", { "values.yaml": `a: { b: ${b} }`, fixed: "0", moving: b }, { namespace }),
    ),
  });
  const top = repository({
    ...chart("shop"),
    "shop/values.yaml": {},
    "shop/templates/all.yaml": [web, config("v{{ .Values.a.b }}")],
    "cluster/releases.yaml": Object.entries(specs).map(([name, spec]) =>
      helmRelease(name, { ...localChart("shop"), ...spec }),
    ),
    ...values("1"),
  });
  write(top, values("2"));
  expect(byNamespace(await report(top, "diff", "HEAD"))).toEqual({
    "file-last": "restarted",
    "path-last": "current",
    "two-paths": "restarted",
    "over-inline": "restarted",
  });
});

describe("a variable that is not set", () => {
  const files = (a, postBuild: object = {}) => ({
    "cluster.yaml": kustomization("apps", "apps", { postBuild: { substitute: { HOST: "h" }, ...postBuild } }),
    "apps/all.yaml": [web, config(a)],
  });
  const change = (before, after, ...args) => {
    const top = repository(before);
    write(top, after);
    return report(top, "diff", "HEAD", ...args);
  };

  test.each(["${HSOT}", "${HOST:=${HSOT}}"])("is an error of the change that writes %s", async (text) => {
    expect(await change(files("${HOST}"), files(text), "--strict")).toMatchObject({
      code: 1,
      workloads: [],
      notAnalysed: [
        { error: "failed", reason: expect.stringContaining("ConfigMap/config uses ${HSOT}, which is not set") },
      ],
    });
  });

  test("is not named if it stands in a Secret", async () => {
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "s" }, stringData: { a: "x${hunter2}" } };
    const result = await change(files("1"), { "apps/secret.yaml": secret });
    expect(result.code).toBe(1);
    expect(JSON.stringify(result)).not.toContain("hunter2");
  });

  const optional = { substituteFrom: [{ kind: "Secret", name: "vars", optional: true }] };
  const copied = (PORT) => ({
    ...files("${PORT}", { substituteFrom: [{ kind: "ConfigMap", name: "copy" }] }),
    "vars.yaml": [
      configMap(
        "copy",
        {},
        { namespace: "flux-system", annotations: { "fluxcd.controlplane.io/copyFrom": "shared/vars" } },
      ),
      configMap("vars", { PORT }, { namespace: "shared" }),
    ],
  });
  test.each([
    ["is in the ConfigMap that a copy is filled from", copied("1"), copied("2")],
    ["has a default", files("1"), files("${PORT:=2}")],
    ["was unset before too", files("1${OLD}"), files("2${OLD}")],
    ["may be in an optional Secret", files("1", optional), files("${PORT}", optional)],
  ])("is no error if it %s", async (_, before, after) => {
    expect(await change(before, after, "--strict")).toMatchObject({ code: 0, outcomes: { web: "restarted" } });
  });
});

describe("a change that Flux holds back", () => {
  const rows = ({ workloads }) =>
    Object.fromEntries(workloads.map(({ namespace, outcome, reason }) => [namespace, `${outcome}: ${reason}`]));
  const changed = "ConfigMap/config changed (a)";

  test("to a chart comes with its next version", async () => {
    const releases = (a) => ({
      "releases.yaml": [
        helmRelease("by-version", localChart("shop")),
        helmRelease("by-revision", localChart("shop", { reconcileStrategy: "Revision" })),
        helmRelease("with-values", { ...localChart("shop"), values: { a } }),
      ],
    });
    const top = repository({ ...chart("shop"), ...releases(1) });
    write(top, { "shop/values.yaml": { a: 5 }, ...releases(2) });
    expect(rows(await report(top, "diff", "HEAD"))).toEqual({
      "by-version": `deferred: ${changed}; it will be restarted when the version in Chart.yaml changes`,
      "by-revision": `restarted: ${changed}`,
      "with-values": `restarted: ${changed}; part of that may be deployed only when the version in Chart.yaml changes`,
    });
  });

  test("to a chart comes with a new version, which alone may bring earlier ones", async () => {
    const top = repository({ ...chart("shop"), "release.yaml": helmRelease("shop", localChart("shop")) });
    write(top, chart("shop", { version: "1.0.1" }));
    expect(await report(top, "diff", "HEAD", "--check")).toMatchObject({
      code: 3,
      notAnalysed: [{ reason: expect.stringContaining("since its last version") }],
    });
    write(top, { "shop/values.yaml": { a: 5 } });
    expect(await report(top, "diff", "HEAD")).toMatchObject({ outcomes: { web: "restarted" }, notAnalysed: [] });
  });

  test("comes when what is suspended is resumed, unless a live Kustomization below it brings it", async () => {
    const files = (a) => ({
      "cluster/apps.yaml": [
        kustomization("paused", "paused", { suspend: true }),
        helmRelease("release", { ...localChart("shop"), suspend: true, values: { a } }),
      ],
      "paused/all.yaml": [
        helmRelease("inherited", { ...localChart("shop"), values: { a } }),
        kustomization("live", "live", { targetNamespace: "live" }),
        web,
        config(a),
      ],
      "live/all.yaml": [web, config(a)],
    });
    const top = repository({ ...chart("shop"), ...files("1") });
    write(top, files("2"));
    const result = await report(top, "diff", "HEAD", "--check");
    const waiting = (object) => `deferred: ${changed}; it will be restarted when ${object} is resumed`;
    expect(result.code).toBe(3);
    expect(rows(result)).toEqual({
      default: waiting("Kustomization/paused"),
      inherited: waiting("Kustomization/paused"),
      release: waiting("HelmRelease/shop"),
      live: `restarted: ${changed}`,
    });
  });

  test("may be deployed by the change that resumes", async () => {
    const sync = (suspend) => ({ "cluster.yaml": kustomization("apps", "apps", { suspend }) });
    const top = repository({ ...sync(true), "apps/all.yaml": [web, config("1")] });
    write(top, sync(false));
    expect(await report(top, "diff", "HEAD", "--check")).toMatchObject({
      code: 3,
      notAnalysed: [{ reason: expect.stringContaining("resuming Kustomization/apps") }],
    });
  });
});
