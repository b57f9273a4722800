import type { FluxRef } from "../cli/options/hooks.ts";
import type { Strings } from "../model/objects.ts";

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
  // Charts set the label too, so it counts only without the annotation, which Argo CD has used by default since 3.0.
  const application = trackingId?.split(":")[0] ?? labels["app.kubernetes.io/instance"];
  const appliedBy = (controller: FluxController, refs: FluxRef[]): boolean =>
    refs.some((ref) => fluxLabels(controller, ref).every(([key, value]) => labels[key] === value));
  return (
    owners.applications.some((name) => name === application) ||
    appliedBy("kustomize", owners.kustomizations) ||
    appliedBy("helm", owners.helmReleases)
  );
}
