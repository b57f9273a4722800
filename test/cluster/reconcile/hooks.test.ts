import { expect } from "vitest";
import { test } from "../../support/client.ts";
import { configMap, deployment, type Metadata } from "../../support/objects.ts";
import { answer, type Fault, to } from "../../support/proxy.ts";
import { passArgs, reconcile, restamp } from "../../support/restamp.ts";
import type { Sandbox } from "../../support/sandbox.ts";
import { adopt, auto, stampOf, tokenOf } from "../../support/scenario.ts";

const argo = (app: string): Metadata => ({ annotations: { "argocd.argoproj.io/tracking-id": `${app}:/Kind:ns/x` } });
const flux = (controller: string, name: string, namespace = "flux-system"): Metadata => ({
  labels: { [`${controller}.toolkit.fluxcd.io/name`]: name, [`${controller}.toolkit.fluxcd.io/namespace`]: namespace },
});

function consumer(name: string, source: string, { labels, annotations }: Metadata, replicas = 0) {
  return deployment(name, {
    labels,
    annotations: { ...auto, ...annotations },
    envFrom: [`ConfigMap/${source}`],
    replicas,
  });
}

async function inScope(ns: Pick<Sandbox, "name" | "kubeconfig">, ...args: string[]): Promise<string[]> {
  return Object.keys((await reconcile(ns, "--dry-run", ...args)).outcomes);
}

test("a hook restarts its application's workloads and the consumers of its sources, and no other", async ({ ns }) => {
  const sources = (value: string) => [configMap("ours", { value }, argo("shop")), configMap("theirs", { value })];
  await adopt(ns, [
    ...sources("1"),
    consumer("own", "theirs", argo("shop"), 1),
    consumer("guest", "ours", argo("billing"), 1),
    consumer("stranger", "theirs", argo("shop-2"), 1),
  ]);
  const untouched = await stampOf(ns, "stranger");
  await ns.apply(...sources("2"));

  const report = await reconcile(ns, "--argocd-app", "shop", "--wait");

  expect(report).toMatchObject({ code: 0, stderr: expect.not.stringContaining("warn") });
  expect(report.outcomes).toEqual({ own: "restarted", guest: "restarted" });
  expect([await tokenOf(ns, "stranger"), await stampOf(ns, "stranger")]).toEqual([undefined, untouched]);
});

test("Argo CD's annotation counts before its chart's label, and that before the default label", async ({ ns }) => {
  const labels = { "app.kubernetes.io/instance": "shop" };
  await ns.apply(
    configMap("app", {}),
    consumer("by-label", "app", { labels }),
    consumer("same-release-name", "app", { labels, ...argo("billing") }),
    consumer("by-chart-label", "app", { labels: { "argocd.argoproj.io/instance": "shop" } }),
    consumer("other-chart-label", "app", { labels: { ...labels, "argocd.argoproj.io/instance": "billing" } }),
    consumer("namespaced", "app", argo("team_shop")),
  );
  expect(await inScope(ns, "--argocd-app", "shop")).toEqual(["by-chart-label", "by-label"]);
  expect(await inScope(ns, "--argocd-app", "team/shop")).toEqual(["namespaced"]);
});

test("--flux-kustomization includes the workloads of its HelmReleases, also with only namespaced rights", async ({
  ns,
  proxy,
}) => {
  await ns.apply(
    configMap("app", {}),
    configMap("charted", {}, flux("helm", "web", ns.name)),
    consumer("applied", "app", flux("kustomize", "shop")),
    consumer("installed", "app", flux("helm", "web", ns.name)),
    consumer("guest", "charted", {}),
    consumer("same-name", "app", flux("kustomize", "shop", "elsewhere")),
  );
  // Flux's CRD is cluster-wide, so the proxy stands in for it.
  const group = "/apis/helm.toolkit.fluxcd.io";
  const json = (body: object): Fault => answer(200, { body });
  const selector = "kustomize.toolkit.fluxcd.io/namespace=flux-system,kustomize.toolkit.fluxcd.io/name=shop";
  const releases = to("GET", `${group}/v2beta2/namespaces/${ns.name}/helmreleases`);
  proxy.intercept(to("GET", `${group}/v2`), answer(404), 2);
  proxy.intercept(
    to("GET", `${group}/v2beta2`),
    json({ kind: "APIResourceList", resources: [{ name: "helmreleases" }] }),
    2,
  );
  proxy.intercept(to("GET", `${group}/v2beta2/helmreleases`), answer(403), 2);
  proxy.intercept(
    (request) => releases(request) && request.query.labelSelector === selector,
    json({ kind: "HelmReleaseList", items: [{ metadata: { namespace: ns.name, name: "web" } }] }),
  );
  proxy.intercept(releases, answer(403));
  const proxied = { name: ns.name, kubeconfig: proxy.kubeconfig };

  expect(await inScope(proxied, "--flux-kustomization", "flux-system/shop")).toEqual(["applied", "guest", "installed"]);
  expect(await inScope(ns, "--flux-helmrelease", `${ns.name}/web`)).toEqual(["guest", "installed"]);

  const forbidden = await reconcile(proxied, "--dry-run", "--flux-kustomization", "flux-system/shop");
  expect(Object.keys(forbidden.outcomes)).toEqual(["applied"]);
  expect(forbidden.stderr).toContain("warn: --flux-kustomization leaves out the workloads of HelmReleases");
});

test("an empty scope warns, and a malformed one is bad usage", async ({ ns }) => {
  await ns.apply(configMap("app", {}), consumer("web", "app", argo("shop")));
  expect(await reconcile(ns, "--argocd-app", "shpo")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("warn: no workload that opted in belongs to Application shpo"),
  });
  for (const arg of ["--flux-kustomization=shop", "--flux-helmrelease=a/b=c", "--argocd-app=$(ARGOCD_APP)"]) {
    const stderr = expect.stringMatching(new RegExp(`^error: ${arg.split("=")[0]}: .* is not `));
    expect(await restamp([...passArgs(ns), arg])).toMatchObject({ code: 2, stderr });
  }
});
