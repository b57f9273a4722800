import type { KubeObject, Resource, Strings } from "../core/model/objects.ts";
import { dependenciesOf } from "../core/selection/dependencies.ts";
import type { Api } from "../kube/api.ts";
import { isForbidden } from "../kube/errors.ts";
import type { Reader } from "../observe/reader.ts";
import type { Context } from "../pass/context.ts";
import type { WorkloadFilter } from "../pass/settings.ts";

export interface FluxRef {
  namespace: string;
  name: string;
}

export interface HookOptions {
  argocdApp: string[];
  fluxKustomization: FluxRef[];
  fluxHelmrelease: FluxRef[];
}

/** What the run is a hook for, such as `Application shop`. `undefined` when it is no hook. */
export function hookName({ argocdApp, fluxKustomization, fluxHelmrelease }: HookOptions): string | undefined {
  const path = ({ namespace, name }: FluxRef): string => `${namespace}/${name}`;
  const names = [
    ...argocdApp.map((name) => `Application ${name}`),
    ...fluxKustomization.map((ref) => `Kustomization ${path(ref)}`),
    ...fluxHelmrelease.map((ref) => `HelmRelease ${path(ref)}`),
  ];
  return names.join(", ") || undefined;
}

/** An application's workloads, and the consumers of its sources, which often belong to another application. */
export async function hookFilter(options: HookOptions, context: Context): Promise<WorkloadFilter> {
  const followed = await Promise.all(options.fluxKustomization.map((ref) => helmReleasesOf(ref, context)));
  const owners = {
    applications: options.argocdApp,
    kustomizations: options.fluxKustomization,
    helmReleases: [...options.fluxHelmrelease, ...followed.flat()],
  };
  return (workload, sources) =>
    isOwned(workload, owners) ||
    dependenciesOf(workload, sources, context.policy).some(
      ({ source, status }) => source && status !== "unmatched" && isOwned(source, owners),
    );
}

/** The marks that GitOps tools leave on what they apply. */
export interface Tracked {
  labels?: Strings;
  trackingId?: string;
}

export interface Owners {
  applications: string[];
  kustomizations: FluxRef[];
  helmReleases: FluxRef[];
}

type FluxController = "kustomize" | "helm";

export function fluxLabels(controller: FluxController, { namespace, name }: FluxRef): [string, string][] {
  return [
    [`${controller}.toolkit.fluxcd.io/namespace`, namespace],
    [`${controller}.toolkit.fluxcd.io/name`, name],
  ];
}

export function isOwned({ labels = {}, trackingId }: Tracked, owners: Owners): boolean {
  // Argo CD tracks by the annotation since 3.0, and before that by a label, which its own Helm chart renames.
  // Other charts set the default label too, so it counts last.
  const application =
    trackingId?.split(":")[0] ?? labels["argocd.argoproj.io/instance"] ?? labels["app.kubernetes.io/instance"];
  const appliedBy = (controller: FluxController, refs: FluxRef[]): boolean =>
    refs.some((ref) => fluxLabels(controller, ref).every(([key, value]) => labels[key] === value));
  return (
    owners.applications.some((name) => name === application) ||
    appliedBy("kustomize", owners.kustomizations) ||
    appliedBy("helm", owners.helmReleases)
  );
}

const versions = ["v2", "v2beta2", "v2beta1"];

/** The HelmReleases that a Kustomization applied. What they install carries their labels, and not the Kustomization's. */
export async function helmReleasesOf(kustomization: FluxRef, { api, scope, warnOnce }: Reader): Promise<FluxRef[]> {
  const resource = await servedResource(api);
  if (!resource) return [];
  const labelSelector = fluxLabels("kustomize", kustomization)
    .map((label) => label.join("="))
    .join(",");

  const listIn = async (namespace?: string): Promise<FluxRef[]> => {
    try {
      return await api.list({ resource, namespace, labelSelector, metadataOnly: true }, ({ metadata }: KubeObject) => ({
        namespace: metadata.namespace ?? "",
        name: metadata.name,
      }));
    } catch (error) {
      if (!isForbidden(error)) throw error;
      // A HelmRelease may live outside the namespace that it installs into, so the whole cluster is asked first.
      if (!namespace && scope.namespaces) return (await Promise.all(scope.namespaces.map(listIn))).flat();
      warnOnce(`--flux-kustomization leaves out the workloads of HelmReleases: ${error.message}`);
      return [];
    }
  };
  return listIn();
}

async function servedResource(api: Api): Promise<Resource | undefined> {
  for (const version of versions) {
    const resource = { apiVersion: `helm.toolkit.fluxcd.io/${version}`, plural: "helmreleases" };
    if ((await api.resources(resource.apiVersion))?.some(({ name }) => name === resource.plural)) return resource;
  }
  return undefined;
}
