import { gitHashKey, gitTokenKey, recreatesKey, stampKey, tokenKey } from "../model/names.ts";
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
