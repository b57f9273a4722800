import { describe, expect, test } from "vitest";
import { configMap } from "../../support/objects.ts";
import { git, repository } from "../repo/git/repository.ts";
import { type Files, write, yaml } from "../repo/manifests/folder.ts";
import {
  byNamespace,
  chart,
  config,
  fluxSource,
  fromArtifact,
  generator,
  helmRelease,
  kustomization,
  localChart,
  object,
  resourceSet,
  url,
  web,
} from "./gitops.ts";
import { report } from "./support.ts";

/** The report on a change to the files that `files` makes from a value. */
function change(files: (a: string) => Files, ...args: string[]) {
  const top = repository(files("1"));
  git(top, "remote", "add", "origin", url);
  write(top, files("2"));
  return report(top, "diff", "HEAD", "--offline", ...args);
}

describe("a source that is not Git", () => {
  const from = (kind, name, path) =>
    kustomization(name, path, { sourceRef: { kind, name: "charts" }, targetNamespace: name });

  test.each(["OCIRepository", "Bucket", "ExternalArtifact"])("such as %s has a top of its own", async (kind) => {
    const result = await change((a) => ({
      "cluster/apps.yaml": [from(kind, "vendor", "./"), kustomization("apps", "apps", { targetNamespace: "shop" })],
      "apps/all.yaml": [web, config(a)],
    }));
    expect([result.code, byNamespace(result)]).toEqual([0, { shop: "restarted" }]);
  });

  test.each([
    ["oci://127.0.0.1/team/fleet", "latest", "shop"],
    ["oci://127.0.0.1/team/fleet", "1.2.3", "default"],
    ["oci://127.0.0.1/team/vendor", "latest", "default"],
  ])("is this repository only by its name, and on a tag that moves: %s:%s", async (url, tag, namespace) => {
    const result = await change((a) => ({
      "cluster/apps.yaml": [
        from("OCIRepository", "shop", "./apps"),
        fluxSource("OCIRepository", "flux-system", { url, ref: { tag } }),
      ],
      "apps/all.yaml": [web, config(a)],
    }));
    expect(byNamespace(result)).toEqual({ [namespace]: "restarted" });
  });

  test("is named with each Kustomization's own path when it is missing", async () => {
    const { notAnalysed } = await change((a) => ({
      "apps.yaml": ["one", "two"].map((name) => kustomization(name, name, { namePrefix: a })),
    }));
    expect(notAnalysed.map(({ name, reason }) => [name, reason.split(" ").at(-1)])).toEqual([
      ["one", "one"],
      ["two", "two"],
    ]);
  });
});

describe("an ArtifactGenerator", () => {
  test("gives each cluster its own copy of the folders, and a change is traced through it", async () => {
    const cluster = (name) => ({
      [`clusters/${name}/apps.yaml`]: kustomization("apps", `./${name}`, fromArtifact("apps")),
      [`clusters/${name}/artifacts.yaml`]: generator({
        artifacts: [
          {
            name: "apps",
            copy: [
              { from: "@repo/shared/base/", to: "@artifact/" },
              { from: `@repo/apps/${name}/**`, to: `@artifact/${name}/` },
            ],
          },
        ],
      }),
      [`apps/${name}/kustomization.yaml`]: { namespace: name, resources: ["../base", "config.yaml"] },
    });
    const files = (a) => ({
      ...cluster("prod"),
      ...cluster("staging"),
      "shared/base/kustomization.yaml": { resources: ["web.yaml"] },
      "shared/base/web.yaml": web,
      "apps/prod/config.yaml": config("1"),
      "apps/staging/config.yaml": config(a),
    });
    expect(await change(files, "--all")).toMatchObject({
      notAnalysed: [],
      workloads: [
        { cluster: "clusters/prod", path: "apps/prod", outcome: "current" },
        { cluster: "clusters/staging", path: "apps/staging", outcome: "restarted" },
      ],
    });
  });

  test("makes an artifact for each folder of a pathPattern, without what it excludes", async () => {
    const copy = [{ from: "@repo/apps/{app}/**", to: "@artifact/", exclude: ["draft.yaml"] }];
    const { workloads } = await change((a) => ({
      "cluster.yaml": [
        generator({ pathPattern: "@repo/apps/{app}", artifacts: [{ name: "{app}-files", copy }] }),
        kustomization("shop", "./", { ...fromArtifact("shop-files"), targetNamespace: "shop" }),
      ],
      "apps/Shop/all.yaml": [web, config(a)],
      "apps/Shop/draft.yaml": { ...web, metadata: { ...web.metadata, name: "draft" } },
    }));
    expect(workloads.filter(({ namespace }) => namespace === "shop")).toMatchObject([
      { name: "web", path: "apps/Shop/all.yaml", outcome: "restarted" },
    ]);
  });

  test("merges a values file into a chart", async () => {
    const copy = [
      { from: "@repo/charts/shop", to: "@artifact/" },
      { from: "@repo/prod.yaml", to: "@artifact/shop/values.yaml", strategy: "Merge" },
    ];
    const chartRef = { kind: "ExternalArtifact", name: "shop", namespace: "flux-system" };
    const result = await change((a) => ({
      ...chart("charts/shop"),
      "cluster.yaml": [generator({ artifacts: [{ name: "shop", copy }] }), helmRelease("shop", { chartRef })],
      "prod.yaml": { a },
    }));
    expect([byNamespace(result), result.notAnalysed]).toEqual([{ shop: "restarted" }, []]);
  });
});

describe("a ResourceSet", () => {
  const release = (namespace, a) =>
    helmRelease(namespace, { ...localChart("shop"), values: { a, text: "{{ .Release.Name }}" } });
  const provider = (spec) =>
    object("fluxcd.controlplane.io/v1", "ResourceSetInputProvider", "team-a", "flux-system", spec);

  test("feeds each of its inputs to the HelmRelease inside it", async () => {
    const result = await change(
      (a) => ({
        ...chart("shop"),
        "set.yaml": resourceSet({
          inputs: [
            { tenant: "Team A", a },
            { tenant: "b", a: "1" },
          ],
          resources: [release("<< inputs.tenant | slugify >>", "<< inputs.a | quote >>")],
        }),
      }),
      "--all",
    );
    expect([byNamespace(result), result.notAnalysed]).toEqual([{ "team-a": "restarted", b: "current" }, []]);
  });

  test("permutes its inputs with those of a Static provider, in a template of a step", async () => {
    const result = await change((a) => ({
      ...chart("shop"),
      "provider.yaml": provider({ type: "Static", defaultValues: { a } }),
      "set.yaml": resourceSet({
        inputStrategy: { name: "Permute" },
        inputs: [{ tenant: "one" }, { tenant: "two" }],
        inputsFrom: [{ name: "team-a" }],
        steps: [
          { name: "apps", resourcesTemplate: yaml(release("<< inputs.apps.tenant >>", "<< inputs.team_a.a >>")) },
        ],
      }),
    }));
    expect(byNamespace(result)).toEqual({ one: "restarted", two: "restarted" });
  });

  const copy = configMap("copy", {}, { annotations: { "fluxcd.controlplane.io/copyFrom": "shared/config" } });
  test.each([
    [
      "has inputs from an API",
      (a) => [
        resourceSet({ inputsFrom: [{ name: "team-a" }] }),
        provider({ type: "GitHubBranch", defaultValues: { a } }),
      ],
    ],
    [
      "copies a ConfigMap that changed",
      (a) => [resourceSet({ resources: [copy] }), configMap("config", { a }, { namespace: "shared" })],
    ],
  ])("that %s is not analysed", async (_, objects) => {
    const result = await change((a) => ({ "all.yaml": objects(a) }), "--check");
    expect(result).toMatchObject({ code: 3, notAnalysed: [{ kind: "ResourceSet" }] });
  });
});
