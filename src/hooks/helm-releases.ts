import type { FluxRef } from "../cli/options/hooks.ts";
import type { Api } from "../kube/api.ts";
import { isForbidden } from "../kube/errors.ts";
import type { KubeObject } from "../model/objects.ts";
import type { Resource } from "../model/resource.ts";
import type { Reader } from "../snapshot/reader.ts";
import { fluxLabels } from "./ownership.ts";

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
