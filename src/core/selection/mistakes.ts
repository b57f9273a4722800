import { closest } from "fastest-levenshtein";
import { quote } from "../../util/errors.ts";
import { typedList, unique } from "../../util/lists.ts";
import { settingKeys, sourceNamespacesKey } from "../model/names.ts";
import { own, type Strings } from "../model/objects.ts";
import type { AnnotationKeys, SelectionPolicy } from "../model/policy.ts";
import { isPossibleName, providerClass } from "../model/source.ts";
import type { Annotated } from "./annotations.ts";
import { byLabelSwitch, selectingKeys, sourceKeys, waveKeys, workloadKeys, writtenKeys } from "./keys.ts";
import { keysReadTogether } from "./rules.ts";

export const mostWarnings = 5;

/** It has Reloader's or Restamp's name in it, however the rest is spelt. */
export function looksLikeOurs(key: string): boolean {
  return /(^|\.)(reloader\.stakater|stakater\.reloader|restamp)\.[a-z]+(\/|$)|^reloader\.stak/i.test(key);
}

/** Warnings about annotations that look as if they do something, and do not. */
export function findMistakes(places: Annotated, labels: Strings, policy: SelectionPolicy): string[] {
  const { metadata, template } = places;
  const { keys } = policy;
  const real = workloadKeys(keys);
  const mistakeIn = (key: string): string[] => {
    if (key === waveKeys.update && !policy.wave) return [`${key} does nothing without --wave`];
    if (real.includes(key) || writtenKeys.includes(key)) return [];
    if (sourceKeys(keys).includes(key)) return [`${key} belongs on a ConfigMap or Secret`];
    if (key === byLabelSwitch) return [`${key} is a label, not an annotation`];
    return looksLikeOurs(key) ? [`unknown annotation ${quote(key)}; did you mean ${closest(key, real)}?`] : [];
  };

  return [
    ...Object.keys({ ...metadata, ...template }).flatMap(mistakeIn),
    ...misplacedLabels(labels, { ...metadata, ...template }, real),
    ...hiddenOnTemplate(places, policy),
    ...Object.values(waveKeys)
      .filter((key) => Object.hasOwn(template, key) && !Object.hasOwn(metadata, key))
      .map((key) => `${key} belongs on the workload, not on its pod template`),
    ...impossibleNames({ ...template, ...metadata }, keys),
    ...switchedOff(places, policy),
  ].slice(0, mostWarnings);
}

/** Many charts put the same annotations in both places, and a key that the workload repeats loses nothing. */
function hiddenOnTemplate({ metadata, template }: Annotated, { keys, sourceKinds }: SelectionPolicy): string[] {
  const sets = sourceKinds.flatMap((kind) => [keysReadTogether(kind, keys), [keys.perKind[kind].exclude]]);
  return unique(
    sets.flatMap((set) => {
      const hider = set.find((key) => Object.hasOwn(metadata, key));
      const hidden = set.filter((key) => hider && own(template, key) && template[key] !== metadata[key]);
      return hidden.map((key) => `${hider} on the workload hides ${key} on its pod template; put them in one place`);
    }),
  );
}

/** Settings on a workload that nothing opts in. */
export function findIdleSettings({ metadata, template }: Annotated, { keys }: SelectionPolicy): string[] {
  const annotations = { ...metadata, ...template };
  if (selectingKeys(keys).some((key) => Object.hasOwn(annotations, key))) return [];
  return [keys.pausePeriod, sourceNamespacesKey, ...Object.values(settingKeys)]
    .filter((key) => own(annotations, key))
    .map((key) => `${key} does nothing, because the workload has not opted in; add ${keys.auto}: "true"`);
}

/** A label that repeats an annotation may be there for a selector. */
export function misplacedLabels(labels: Strings | undefined, annotations: Strings, real: string[]): string[] {
  return Object.keys(labels ?? {})
    .filter((key) => real.includes(key) && !Object.hasOwn(annotations, key))
    .map((key) => `${key} is among the labels, where it does nothing; move it to the annotations`);
}

function impossibleNames(annotations: Strings, keys: AnnotationKeys): string[] {
  return Object.values(keys.perKind).flatMap(({ named, exclude }) =>
    [named, exclude].flatMap((key) =>
      typedList(own(annotations, key) ?? "")
        // An exclude list takes no patterns.
        .filter((name) => !isPossibleName(name) && (key === exclude || /^[\w./-]+$/.test(name)))
        .map((name) => `${key}: no source can be called ${quote(name)}; ${adviceOn(name)}`),
    ),
  );
}

/** Why a rule's pattern for names will not match what its writer meant, if it looks like one of the usual slips. */
export function mistakeInPattern(pattern: string): string | undefined {
  // Anything with more of RE2's syntax was written by somebody who knows that it is a pattern.
  if (!/^[\w.*/,\s-]+$/.test(pattern)) return undefined;
  const meant = pattern
    .split(/[,\s]+/)
    .filter(Boolean)
    .map((each) =>
      each
        .split("/")
        .at(-1)!
        .toLowerCase()
        .replaceAll("_", "-")
        .replace(/(?<!\.)\*/g, ".*"),
    );
  if (meant.length === 1 && meant[0] === pattern) return undefined;
  const why = /[^a-z0-9.*-]/.test(pattern)
    ? "matches no name"
    : "is an RE2 pattern, in which * repeats the character before it";
  return `${quote(pattern)} ${why}; did you mean ${meant.length === 1 ? meant[0] : `[${meant.join(", ")}]`}?`;
}

function adviceOn(name: string): string {
  const likely = name.split("/").at(-1)!.toLowerCase().replaceAll("_", "-");
  return isPossibleName(likely) ? `did you mean ${likely}?` : "this list takes whole names, not patterns";
}

function switchedOff({ metadata, template }: Annotated, { keys, sourceKinds }: SelectionPolicy): string[] {
  if (sourceKinds.includes(providerClass)) return [];
  const { auto, named } = keys.perKind[providerClass];
  return [auto, named]
    .filter((key) => Object.hasOwn(metadata, key) || Object.hasOwn(template, key))
    .map((key) => `${key} does nothing without --enable-csi-integration`);
}
