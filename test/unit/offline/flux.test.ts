import { expect, test } from "vitest";
import { envsubst } from "../../../src/repo/gitops/flux/envsubst.ts";
import { configMap, deployment } from "../../support/objects.ts";
import { repository } from "../repo/git/repository.ts";
import { write } from "../repo/manifests/folder.ts";
import { byNamespace, chart, config, helmRelease, kustomization, web } from "./gitops.ts";
import { app, auto, report, run } from "./support.ts";

const localChart = (chart) => ({
  chart: { spec: { chart, sourceRef: { kind: "GitRepository", name: "flux-system" } } },
});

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
