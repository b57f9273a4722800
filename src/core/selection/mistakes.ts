import { closest } from "fastest-levenshtein";
import { quote } from "../../util/errors.ts";
import { rolloutStrategyKey } from "../kinds/argo.ts";
import { ownDomain, settingKeys, urgentKey } from "../model/names.ts";
import type { AnnotationKeys, SelectionPolicy, SourceKindKeys } from "../model/policy.ts";
import { providerClass } from "../model/source.ts";
import type { Annotated } from "./annotations.ts";
import { byLabelKey, byLabelSwitch, reloaderDomain, writtenKeys } from "./keys.ts";

const mostWarnings = 5;

export function isInOurDomains(key: string): boolean {
  const domain = `.${key.split("/", 1)[0]}`;
  return domain.endsWith(`.${reloaderDomain}`) || domain.endsWith(`.${ownDomain}`);
}

/** Every key that means something on a workload. */
export function workloadKeys(keys: AnnotationKeys): string[] {
  const typed = Object.values(keys.perKind).flatMap(({ auto, named, exclude, byLabel }: SourceKindKeys) =>
    byLabel ? [auto, named, exclude, byLabel] : [auto, named, exclude],
  );
  return [
    keys.auto,
    keys.search,
    keys.pausePeriod,
    byLabelKey,
    rolloutStrategyKey,
    ...typed,
    ...Object.values(settingKeys),
  ];
}

/** Warnings about annotations that look as if they do something, and do not. */
export function findMistakes({ metadata, template }: Annotated, keys: AnnotationKeys): string[] {
  const real = workloadKeys(keys);
  const excludeKeys = Object.values(keys.perKind).map(({ exclude }) => exclude);

  const mistakeIn = (key: string): string[] => {
    if (real.includes(key) || writtenKeys.includes(key)) return [];
    if ([keys.match, keys.ignore, urgentKey].includes(key)) return [`${key} belongs on a ConfigMap or Secret`];
    if (key === byLabelSwitch) return [`${key} is a label, not an annotation`];
    return isInOurDomains(key) ? [`unknown annotation ${quote(key)}; did you mean ${closest(key, real)}?`] : [];
  };
  return [
    ...Object.keys({ ...metadata, ...template }).flatMap(mistakeIn),
    ...excludeKeys
      .filter((key) => Object.hasOwn(template, key) && !Object.hasOwn(metadata, key))
      .map((key) => `${key} belongs on the workload, not on its pod template`),
  ].slice(0, mostWarnings);
}

export function findSwitchedOff({ metadata, template }: Annotated, { keys, sourceKinds }: SelectionPolicy): string[] {
  if (sourceKinds.includes(providerClass)) return [];
  const { auto, named } = keys.perKind[providerClass];
  return [auto, named]
    .filter((key) => Object.hasOwn(metadata, key) || Object.hasOwn(template, key))
    .map((key) => `${key} does nothing without --enable-csi-integration`);
}
