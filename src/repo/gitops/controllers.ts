import { groupOf, type Manifest } from "../manifests/manifest.ts";
import { applicationSetBuild } from "./argocd/application-set.ts";
import { applicationBuilds } from "./argocd/application.ts";
import { type Build, type BuildContext, unknownPlan } from "./build.ts";
import { helmReleaseBuild } from "./flux/helm-release.ts";
import { kustomizationBuild } from "./flux/kustomization.ts";
import { resourceSetBuild } from "./flux/resource-set.ts";

/** Says what a controller deploys for one of its objects. */
type Controller = (by: Manifest, context: BuildContext) => Build | Build[];

/** Knowing that an object deploys others is enough to admit that a change to it was not followed. */
const notFollowed: Controller = ({ where, namespace, kind, object: { spec } }) => ({
  where,
  namespace,
  settings: spec,
  plan: () => unknownPlan(spec, `Restamp does not render a ${kind}`),
});

const controllers = new Map<string, Controller>([
  ["Kustomization.kustomize.toolkit.fluxcd.io", kustomizationBuild],
  ["HelmRelease.helm.toolkit.fluxcd.io", helmReleaseBuild],
  ["ResourceSet.fluxcd.controlplane.io", resourceSetBuild],
  ["Application.argoproj.io", applicationBuilds],
  ["ApplicationSet.argoproj.io", applicationSetBuild],
  ["HelmChart.helm.cattle.io", notFollowed],
  ["HelmChartConfig.helm.cattle.io", notFollowed],
  ["GitRepo.fleet.cattle.io", notFollowed],
  ["HelmOp.fleet.cattle.io", notFollowed],
  ["Release.helm.crossplane.io", notFollowed],
  ["App.kappctrl.k14s.io", notFollowed],
  ["PackageInstall.packaging.carvel.dev", notFollowed],
  ["ClusterProfile.config.projectsveltos.io", notFollowed],
  ["Profile.config.projectsveltos.io", notFollowed],
]);

export function controllerOf({ kind, apiVersion }: Manifest): Controller | undefined {
  return controllers.get(`${kind}.${groupOf(apiVersion)}`);
}
