import { hash } from "node:crypto";
import type { Manifest } from "../../manifests/manifest.ts";
import { Unavailable } from "../../manifests/render.ts";
import { releaseNamespace } from "../../manifests/syncs.ts";
import { dig, fieldsAt, listAt, textAt } from "../../manifests/tree.ts";
import { type Build, type BuildContext, failing, parseOutput, type Plan, remotePlan } from "../build.ts";
import { type Chart, planChart, type Release, renderChart } from "../helm.ts";
import { postRender } from "../kustomize.ts";
import type { Revision } from "../revision.ts";
import { fetchGit, gitRefOf, remoteCluster, sourceOf, versionOf, withCommonMetadata } from "./references.ts";
import { valuesOf } from "./values.ts";

/** What helm-controller installs for a HelmRelease. */
export function helmReleaseBuild(by: Manifest, context: BuildContext): Build {
  const { revision, remotes } = context;
  const spec = fieldsAt(by.object, "spec");
  const referenced = spec.chartRef ? sourceOf(by, spec.chartRef, context) : undefined;
  const helmChart = referenced?.kind === "HelmChart" ? referenced : undefined;
  const chartSpec = helmChart ? dig(helmChart.object, "spec") : dig(spec, "chart", "spec");
  const sourceRef = dig(chartSpec, "sourceRef") ?? spec.chartRef;
  const source = sourceOf(helmChart ?? by, sourceRef, context);
  const [path = "", kind] = [textAt(chartSpec, "chart"), textAt(sourceRef, "kind")];
  const isInGit = kind === "GitRepository" || kind === "Bucket";
  const isLocal = isInGit && remotes.isLocal(gitRefOf(source), path, revision);
  const { values, flags, gaps } = valuesOf(by, context);
  const namespace = releaseNamespace(by);
  const target = {
    namespace,
    where: isLocal ? `${revision.nameOf(revision.fromRoot(path))} for ${by.where}` : by.where,
  };

  const planIn = (files: Revision): Plan => {
    const chart: Chart = { revision: files, folder: isInGit ? files.fromRoot(path) : files.root };
    const valueFiles = listAt(chartSpec, "valuesFiles")
      .map((file) => files.fromRoot(String(file)))
      .filter((file) => dig(chartSpec, "ignoreMissingValuesFiles") !== true || files.typeOf(file));
    const given = isLocal ? context.helmValues(chart.folder) : [];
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
    if (isLocal) return planIn(revision);
    const sourceName = textAt(sourceRef, "name");
    if (sourceName === undefined) return failing(new Unavailable("it names no chart source"));
    if (!source) return failing(new Unavailable(`its ${kind ?? "source"} ${sourceName} is not in the repository`));
    const fetch = (): Promise<Revision> =>
      isInGit ? fetchGit(source, path, context) : fetchChart(source, chartSpec, context);
    return remotePlan([values, flags, spec.postRenderers], "helm", async () => planIn(await fetch()));
  };
  const settings = [spec, chartSpec, versionOf(source), values, flags];
  return { ...target, cluster: remoteCluster(spec), settings, gaps, plan };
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
