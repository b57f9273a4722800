import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { deployment, type KubeObject } from "../../../support/objects.ts";
import { passArgs, reportOf, restamp } from "../../../support/restamp.ts";
import { app, auto, deploy, rollouts, running, stampOf, web } from "../../../support/scenario.ts";
import { env, write } from "../../../unit/repo/manifests/folder.ts";
import { type Fleet, gitToken, objectsIn, test } from "./fleet.ts";

const optedIn = { annotations: auto, envFrom: ["ConfigMap/app"] };
const theirs = { kustomize: { images: [{ name: "app", newTag: "1" }] } };

function release(name: string, spec = {}): KubeObject {
  return {
    apiVersion: "helm.toolkit.fluxcd.io/v2",
    kind: "HelmRelease",
    metadata: { name },
    spec: { interval: "1h", ...spec },
  };
}

function madeBy(name: string, release: string, namespace: string): KubeObject {
  const labels = { "helm.toolkit.fluxcd.io/name": release, "helm.toolkit.fluxcd.io/namespace": namespace };
  return deployment(name, { ...optedIn, labels });
}

function deploying(path: string, targetNamespace: string): KubeObject {
  const [apiVersion, metadata] = ["kustomize.toolkit.fluxcd.io/v1", { name: path.replaceAll("/", "-") }];
  return { apiVersion, kind: "Kustomization", metadata, spec: { path: `./${path}`, targetNamespace } };
}

/** Does what Flux does with a release's post-renderers, with the real kustomize. */
async function postRendered(fleet: Fleet, releases: KubeObject[], workloads: KubeObject[]): Promise<KubeObject[]> {
  const patches = releases
    .flatMap(({ spec }) => spec.postRenderers)
    .flatMap(({ kustomize }) => kustomize.patches ?? []);
  const folder = join(fleet.top, "rendered");
  write(folder, { "chart.yaml": workloads, "kustomization.yaml": { resources: ["chart.yaml"], patches } });
  return fleet.build(folder);
}

function tokenIn({ spec }: KubeObject): string | undefined {
  return spec.template.metadata.annotations?.[gitToken];
}

test("an overlay gets a generated patch, and its shared base stays as it is", async ({ ns, fleet }) => {
  await fleet.start({
    "base/web.yaml": web(),
    "base/kustomization.yaml": { resources: ["web.yaml"] },
    "cluster/kustomization.yaml": { resources: ["../base"], namespace: ns.name, namePrefix: "prod-" },
    "staging/kustomization.yaml": { resources: ["../base"], namespace: ns.name, namePrefix: "prod-" },
  });
  await deploy(ns, app("1"), ...(await fleet.build("cluster")));
  expect((await fleet.pass()).summary).toEqual({ adopted: 1 });
  await ns.apply(app("2"));
  expect((await fleet.pass()).summary).toEqual({ committed: 1 });

  await fleet.pull();
  expect(await fleet.git("diff", "--name-only", "HEAD~")).toBe(
    "cluster/kustomization.yaml\ncluster/restamp-patch.yaml",
  );
  await ns.apply(...(await fleet.build("cluster")));
  expect([await rollouts(ns, "prod-web"), await running(ns)]).toEqual([2, ["2"]]);
  expect((await fleet.pass()).summary).toEqual({ restamped: 1 });
});

test.for(["file", "overlay"])(
  "HelmReleases in one %s get post-renderers after their own",
  async (form, { ns, fleet }) => {
    const workloads = [madeBy("a", "shop", ns.name), madeBy("b", "shop", ns.name), madeBy("c", "blog", ns.name)];
    const declared = [web(), release("shop"), release("blog", { postRenderers: [theirs] })];
    await fleet.start(
      form === "file"
        ? { "cluster/apps.yaml": declared.map((each) => fleet.placed(each)) }
        : {
            "base/apps.yaml": declared,
            "base/kustomization.yaml": { resources: ["apps.yaml"] },
            "cluster/kustomization.yaml": { resources: ["../base"], namespace: ns.name },
          },
    );
    await deploy(ns, app("1"), web(), ...workloads);
    await fleet.pass();

    for (const value of ["2", "3"]) {
      await ns.apply(app(value));
      expect((await fleet.pass()).summary).toEqual({ committed: 4 });
    }
    await fleet.pull();
    const objects = form === "file" ? objectsIn(fleet.read("cluster/apps.yaml")) : await fleet.build("cluster");
    const [plain, shop, blog] = ["web", "shop", "blog"].map((name) =>
      objects.find((each) => each.metadata.name === name)!,
    );
    expect(shop.spec.postRenderers).toHaveLength(2);
    expect(blog.spec.postRenderers).toEqual([theirs, expect.anything()]);

    const rendered = [plain, ...(await postRendered(fleet, [shop, blog], workloads))];
    expect(rendered.map(tokenIn)).toEqual(Array(4).fill(`${(await stampOf(ns)).pending.commit.hash}-2`));
    await ns.apply(...rendered);
    expect((await fleet.pass()).summary).toEqual({ restamped: 4 });
  },
);

test("a workload with no single manifest to edit fails on its first pass, and delays no other", async ({
  ns,
  fleet,
}) => {
  const names = ["placed", "followed", "absent", "elsewhere", "twice", "shared", "tenants"];
  const [placed, followed, , elsewhere, twice, shared, tenants] = names.map((name) => deployment(name, optedIn));
  await fleet.start({
    "cluster/apps.yaml": [fleet.placed(placed), fleet.placed(elsewhere, "other"), fleet.placed(twice)],
    "cluster/again.yaml": [fleet.placed(twice), fleet.placed(release("shop"), "other")],
    "cluster/broken.yaml": "apiVersion: v1\nkind: [",
    "cluster/flux.yaml": [
      ...["apps/own", "apps/all", "apps/each"].map((path) => deploying(path, ns.name)),
      deploying("apps/each", "other"),
    ],
    "staging/flux.yaml": deploying("apps/all", ns.name),
    "apps/own/app.yaml": followed,
    "apps/all/app.yaml": shared,
    "apps/each/app.yaml": tenants,
  });
  await deploy(ns, app("1"), ...names.map((name) => deployment(name, optedIn)), madeBy("impostor", "shop", "other"));

  const first = await fleet.pass();
  expect([first.code, first.summary]).toEqual([1, { adopted: 2, failed: 6 }]);
  expect(Object.fromEntries(first.workloads.map(({ name, reason }) => [name, reason]))).toMatchObject({
    absent: expect.stringMatching(/^nothing under --git-path renders to .*absent; .*cluster\/broken.yaml/),
    elsewhere: expect.stringContaining("nothing under --git-path"),
    twice: expect.stringContaining("one --git-path serves one cluster"),
    shared: "apps/all/app.yaml is shared by cluster/flux.yaml, staging/flux.yaml",
    tenants: expect.stringContaining("which would all restart"),
    impostor: expect.stringContaining(`other/HelmRelease/shop with a chart that installs into ${ns.name}`),
  });
  expect(await stampOf(ns, "absent")).toBeUndefined();
  expect((await fleet.pass("--git-fallback=patch")).row("absent")).toMatchObject({
    outcome: "adopted",
    reason: expect.stringContaining("nothing under --git-path"),
  });

  await ns.apply(app("2"));
  const rotation = await fleet.pass("--max-rollouts=2");
  expect(rotation.outcomes).toMatchObject({ placed: "committed", followed: "committed", absent: "failed" });
  await fleet.pull();
  expect(await fleet.git("diff", "--name-only", "HEAD~2")).toBe("apps/own/app.yaml\ncluster/apps.yaml");
  expect((await fleet.pass("--git-fallback=patch")).summary).toEqual({ restarted: 6, deferred: 2 });
});

test("--git-namespace applies to manifests without a namespace, and a wrong --git-path is named", async ({
  ns,
  fleet,
}) => {
  await fleet.start({ "cluster/web.yaml": web() });
  await deploy(ns, app("1"), web());
  expect((await fleet.pass("--git-path=clustr")).row("web").reason).toBe('--git-path: the repository has no "clustr"');
  expect((await fleet.pass()).outcomes.web).toBe("failed");
  expect((await fleet.pass("--git-namespace", ns.name)).outcomes.web).toBe("adopted");
});

test("the settings of kustomize/overlays/git commit over SSH", async ({ ns, fleet }) => {
  await fleet.start({ "clusters/production/web.yaml": fleet.placed(web()) });
  await deploy(ns, app("1"), web());
  const shipped = await fleet.build(join(import.meta.dirname, "../../../../kustomize/overlays/git"));
  const container = shipped.find(({ kind }) => kind === "Deployment")!.spec.template.spec.containers[0];
  const { mountPath } = container.volumeMounts.find(({ name }) => name === "git");
  const variables = container.env
    .filter(({ name }) => name.startsWith("RESTAMP_GIT_"))
    .map(({ name, value }) => [name, value.replace(mountPath, fleet.top).replace("git.example.com", "127.0.0.1")]);

  // This ssh opens no connection. It checks the key that it is given, and serves the bare repository.
  write(fleet.top, { identity: "the key\n", known_hosts: "the host\n" });
  const ssh = `#!/bin/sh
for word; do [ "$last" = -i ] && grep -q "the key" "$word" && key=yes; last=$word; done
[ "$key" ] && exec \${last%% *} ${fleet.bare}\n`;
  writeFileSync(join(fleet.top, "ssh"), ssh, { mode: 0o755 });
  const podEnv = { ...env, ...Object.fromEntries(variables), PATH: `${fleet.top}:${env.PATH}` };
  const pass = async () => reportOf(await restamp(passArgs(ns), { env: podEnv })).row("web");

  expect(await pass()).toMatchObject({ outcome: "adopted" });
  await ns.apply(app("2"));
  expect(await pass()).toMatchObject({ outcome: "committed" });
  expect(await fleet.commits()).toHaveLength(1);
});

test.for([
  [["--git-path=cluster", "--git-repo="], "--git-path needs --git-repo"],
  [["--git-repo=fleet.git", "--git-path=../up"], '--git-path: "../up" leads out of the repository'],
  [["--git-repo=fleet.git", "--webhook-url=http://127.0.0.1/"], "choose one"],
] as const)("%j is bad usage", async ([args, complaint], { ns }) => {
  expect(await restamp([...passArgs(ns), ...args])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(complaint),
  });
});
