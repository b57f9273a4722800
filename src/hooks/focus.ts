import type { FluxRef, hooks } from "../cli/options/hooks.ts";
import type { Values } from "../cli/options/option.ts";
import type { Context, Focus } from "../pass/context.ts";
import { dependenciesOf } from "../rules/dependencies.ts";
import { helmReleasesOf } from "./helm-releases.ts";
import { isOwned } from "./ownership.ts";

type HookOptions = Values<typeof hooks>;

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
export async function hookFocus(options: HookOptions, context: Context): Promise<Focus> {
  const followed = await Promise.all(options.fluxKustomization.map((ref) => helmReleasesOf(ref, context)));
  const owners = {
    applications: options.argocdApp,
    kustomizations: options.fluxKustomization,
    helmReleases: [...options.fluxHelmrelease, ...followed.flat()],
  };
  return (subject, sources) =>
    isOwned(subject.workload, owners) ||
    dependenciesOf(subject, sources, context.policy).some(({ source }) => source && isOwned(source, owners));
}
