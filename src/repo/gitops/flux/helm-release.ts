import { hash } from "node:crypto";
import { dirname, join } from "node:path";
import type { Manifest } from "../../manifests/manifest.ts";
import { Unavailable } from "../../manifests/render.ts";
import { releaseNamespace } from "../../manifests/syncs.ts";
import { documentIn } from "../../manifests/syntax.ts";
import { dig, fieldsAt, listAt, textAt } from "../../manifests/tree.ts";
import { type Build, type BuildContext, failing, parseOutput, type Plan, remotePlan } from "../build.ts";
import { type Chart, planChart, type Release, renderChart } from "../helm.ts";
import { postRender } from "../kustomize.ts";
import type { Revision } from "../revision.ts";
import { inRepository } from "./artifact.ts";
import { remoteCluster, withCommonMetadata } from "./references.ts";
import { sourceFiles, sourceOf, suspendedAmong } from "./sources.ts";
import { valuesOf } from "./values.ts";

/** What helm-controller installs for a HelmRelease. */
export function helmReleaseBuild(by: Manifest, context: BuildContext): Build {
  const { remotes } = context;
  const spec = fieldsAt(by.object, "spec");
  const referenced = spec.chartRef ? sourceOf(by, spec.chartRef, context) : undefined;
  const helmChart = referenced?.kind === "HelmChart" ? referenced : undefined;
  const chartSpec = helmChart ? dig(helmChart.object, "spec") : dig(spec, "chart", "spec");
  const sourceRef = dig(chartSpec, "sourceRef") ?? spec.chartRef;
  const [path = "", kind] = [textAt(chartSpec, "chart"), textAt(sourceRef, "kind")];
  const { source, local, fetch, version } = sourceFiles(helmChart ?? by, sourceRef, path, context);
  const isFolder = kind === "GitRepository" || kind === "Bucket" || kind === "ExternalArtifact";
  const { values, flags, gaps } = valuesOf(by, context);
  const namespace = releaseNamespace(by);
  const target = {
    namespace,
    where: local ? `${local.nameOf(local.fromRoot(path))} for ${by.where}` : by.where,
  };

  const planIn = (files: Revision): Plan => {
    const chart: Chart = { revision: files, folder: isFolder ? chartFolder(files, path) : files.root };
    const valueFiles = listAt(chartSpec, "valuesFiles")
      .map((file) => files.fromRoot(String(file)))
      .filter((file) => dig(chartSpec, "ignoreMissingValuesFiles") !== true || files.typeOf(file));
    const given = local ? context.helmValues(chart.folder) : [];
    const release: Release = {
      name: releaseName(by),
      namespace,
      values: [...[...valueFiles, ...given].map((file) => ({ file })), ...values],
      flags,
      withoutDefaults: valueFiles.length > 0,
    };
    const plan = planChart(chart, release, target, remotes);
    const render = async (): ReturnType<Plan["render"]> => {
      let text = await renderChart(chart, release, remotes);
      for (const renderer of listAt(spec, "postRenderers"))
        text = await postRender(files, text, dig(renderer, "kustomize"));
      return { objects: parseOutput(text, target).map((each) => withCommonMetadata(each, spec)) };
    };
    return { ...plan, text: () => `${plan.text()}\n${JSON.stringify(spec.postRenderers)}`, render };
  };

  const plan = (): Plan => {
    if (local) return inRepository(local, planIn(local));
    const sourceName = textAt(sourceRef, "name");
    if (sourceName === undefined) return failing(new Unavailable("it names no chart source"));
    if (!source) return failing(new Unavailable(`its ${kind ?? "source"} ${sourceName} is not in the repository`));
    return remotePlan([values, flags, spec.postRenderers], "helm", async () =>
      planIn(await (isFolder ? fetch() : fetchChart(source, chartSpec, context))),
    );
  };
  // By default source-controller packages a chart again only when its name, its version or the HelmChart changes.
  const isVersioned = local && kind !== "ExternalArtifact" && textAt(chartSpec, "reconcileStrategy") !== "Revision";
  const chartYaml = isVersioned && documentIn(local.textOrEmpty(join(local.fromRoot(path), "Chart.yaml")))?.value;
  return {
    ...target,
    cluster: remoteCluster(spec),
    settings: [spec, chartSpec, version, values, flags],
    gaps,
    plan,
    suspended: suspendedAmong(by),
    suspendedSource: suspendedAmong(helmChart, local && source),
    chartVersion: chartYaml
      ? JSON.stringify([dig(chartYaml, "name"), dig(chartYaml, "version"), chartSpec])
      : undefined,
  };
}

/** An ExternalArtifact is a chart's archive, in which the chart may be one folder down. */
function chartFolder(files: Revision, path: string): string {
  const charts = path === "" ? files.names.filter((name) => /^([^/]+\/)?Chart\.yaml$/.test(name)) : [];
  return files.fromRoot(charts.length === 1 ? dirname(charts[0]!) : path);
}

function releaseName({ object, name }: Manifest): string {
  const namespace = textAt(object, "spec", "targetNamespace");
  const full = textAt(object, "spec", "releaseName") ?? (namespace ? `${namespace}-${name}` : name);
  return full.length <= 53 ? full : `${full.slice(0, 40)}-${hash("sha256", full).slice(0, 12)}`;
}

function fetchChart({ kind, object }: Manifest, chartSpec: unknown, { remotes }: BuildContext): Promise<Revision> {
  const repository = {
    repository: textAt(object, "spec", "url") ?? "",
    plainHttp: dig(object, "spec", "insecure") === true,
  };
  if (kind !== "OCIRepository")
    return remotes.chart({ ...repository, name: textAt(chartSpec, "chart"), version: textAt(chartSpec, "version") });
  const version = ["digest", "semver", "tag"].map((field) => textAt(object, "spec", "ref", field)).find(Boolean);
  return remotes.chart({ ...repository, version });
}
