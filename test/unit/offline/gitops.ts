import { configMap } from "../../support/objects.ts";
import { app } from "./support.ts";

export const url = "https://git.example.com/fleet.git";
export const web = app("web", ["ConfigMap/config"]);
export const config = (a: string) => configMap("config", { a });

export const object = (apiVersion: string, kind: string, name: string, namespace: string, spec: object) => ({
  apiVersion,
  kind,
  metadata: { name, namespace },
  spec,
});

export const kustomization = (name: string, path: string, spec: object = {}) =>
  object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, "flux-system", {
    path,
    sourceRef: { kind: "GitRepository", name: "flux-system" },
    ...spec,
  });

export const helmRelease = (namespace: string, spec: object) =>
  object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop", namespace, spec);

export const fluxSource = (kind: string, namespace: string, spec: object) =>
  object("source.toolkit.fluxcd.io/v1", kind, "charts", namespace, spec);

export const application = (name: string, source: object, destination: object = {}) =>
  object("argoproj.io/v1alpha1", "Application", name, "argocd", {
    destination: { namespace: name, ...destination },
    ...(Array.isArray(source) ? { sources: source } : { source: { repoURL: url, ...source } }),
  });

/** A chart with one workload, whose ConfigMap holds the value `a`. */
export const chart = (at: string, more: object = {}) => ({
  [`${at}/Chart.yaml`]: { apiVersion: "v2", name: at.split("/").at(-1), version: "1.0.0", ...more },
  [`${at}/values.yaml`]: { a: 0 },
  [`${at}/templates/all.yaml`]: [web, config("v{{ .Values.a }}")],
});

/** Each workload's outcome, by namespace. */
export const byNamespace = ({ workloads }) =>
  Object.fromEntries(workloads.map(({ namespace, outcome }) => [namespace, outcome]));

export const localChart = (chart: string, more: object = {}) => ({
  chart: { spec: { chart, sourceRef: { kind: "GitRepository", name: "flux-system" }, ...more } },
});

export const generator = (spec: object) =>
  object("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "artifacts", "flux-system", {
    sources: [{ alias: "repo", kind: "GitRepository", name: "flux-system" }],
    ...spec,
  });

export const fromArtifact = (name: string) => ({ sourceRef: { kind: "ExternalArtifact", name } });

export const resourceSet = (spec: object) =>
  object("fluxcd.controlplane.io/v1", "ResourceSet", "apps", "flux-system", spec);
