import { rolloutStrategyKey } from "../kinds/argo.ts";
import {
  allowEmptyKey,
  gitHashKey,
  gitTokenKey,
  recreatesKey,
  settingKeys,
  shareWithKey,
  sourceNamespacesKey,
  stampKey,
  tokenKey,
  urgentKey,
  validateKey,
} from "../model/names.ts";
import type { AnnotationKeys, SourceKindKeys } from "../model/policy.ts";

export const reloaderDomain = "reloader.stakater.com";

export const byLabelKey = `${reloaderDomain}/search-by-label`;
/** A label, not an annotation, so that `--workload-selector` can use it. */
export const byLabelSwitch = `${reloaderDomain}/search-by-label-enabled`;

function keysFor(singular: string, plural: string): SourceKindKeys {
  return {
    auto: `${singular}.${reloaderDomain}/auto`,
    named: `${singular}.${reloaderDomain}/reload`,
    exclude: `${plural}.exclude.${reloaderDomain}/reload`,
    byLabel: `${singular}.${byLabelKey}`,
  };
}

export const defaultKeys: AnnotationKeys = {
  auto: `${reloaderDomain}/auto`,
  search: `${reloaderDomain}/search`,
  match: `${reloaderDomain}/match`,
  ignore: `${reloaderDomain}/ignore`,
  pausePeriod: `deployment.${reloaderDomain}/pause-period`,
  perKind: {
    ConfigMap: keysFor("configmap", "configmaps"),
    Secret: keysFor("secret", "secrets"),
    SecretProviderClass: { ...keysFor("secretproviderclass", "secretproviderclasses"), byLabel: undefined },
  },
};

/** Keys that Restamp or Reloader writes, and that nobody should be warned about. */
export const writtenKeys = [
  stampKey,
  tokenKey,
  gitTokenKey,
  gitHashKey,
  recreatesKey,
  `${reloaderDomain}/last-reloaded-from`,
  `deployment.${reloaderDomain}/paused-at`,
];

export const waveKeys = {
  update: "wave.pusher.com/update-on-config-change",
  ConfigMap: "wave.pusher.com/extra-configmaps",
  Secret: "wave.pusher.com/extra-secrets",
} as const;

/** The keys by which a workload opts in. */
export function selectingKeys(keys: AnnotationKeys): string[] {
  const typed = Object.values(keys.perKind).flatMap(({ auto, named, byLabel }) => [auto, named, byLabel ?? []].flat());
  return [keys.auto, keys.search, byLabelKey, ...typed, ...Object.values(waveKeys)];
}

/** Every key that means something on a workload. */
export function workloadKeys(keys: AnnotationKeys): string[] {
  return [
    ...selectingKeys(keys),
    ...Object.values(keys.perKind).map(({ exclude }) => exclude),
    keys.pausePeriod,
    rolloutStrategyKey,
    sourceNamespacesKey,
    ...Object.values(settingKeys),
  ];
}

/** Every key that means something on a ConfigMap or Secret. */
export function sourceKeys(keys: AnnotationKeys): string[] {
  return [keys.match, keys.ignore, settingKeys.pin, urgentKey, allowEmptyKey, validateKey, shareWithKey];
}
