import { ParseError } from "../../util/errors.ts";
import { shortHash } from "../../util/hash.ts";
import { commaList } from "../../util/lists.ts";
import { parseBoolean } from "../../util/scalars.ts";
import { own, type Strings } from "../model/objects.ts";
import type { SelectionPolicy } from "../model/policy.ts";
import { hasNegation, parseSelector, type Selector, selects } from "../model/selector.ts";
import { providerClass, type SourceKind, sourceKindNames } from "../model/source.ts";
import { type Annotated, parsed, parsedAnywhere, unlessEmpty } from "./annotations.ts";
import { byLabelKey, byLabelSwitch } from "./keys.ts";
import { type NamePattern, parsePatterns } from "./patterns.ts";

interface RuleBase {
  /** The kind of source and a hash of the rule's text. A stamp tells by it whether the rule was edited. */
  id: string;
  kind: SourceKind;
  /** Where the rule comes from, as shown in messages. */
  origin: string;
}

/** One reason to depend on sources of one kind. */
export type Rule =
  | (RuleBase & { type: "auto" | "search" })
  | (RuleBase & { type: "name"; pattern: NamePattern })
  | (RuleBase & { type: "label"; selectors: Selector[]; negates: boolean });

export interface Rules {
  all: Rule[];
  /** Source ids from the exclude lists. */
  excluded: Set<string>;
}

const longestLabelRule = 4096;
const flag = unlessEmpty(parseBoolean);

/** Throws a ParseError that names the annotation. */
export function readRules(places: Annotated, labels: Strings, policy: SelectionPolicy): Rules {
  const byLabel = parsed(labels, byLabelSwitch, flag) !== false;
  const kinds = sourceKindNames.filter((kind) => kind !== providerClass || policy.sourceKinds.includes(kind));
  const all = kinds.flatMap((kind) => [
    ...reloaderRules(kind, places, policy),
    ...(byLabel ? labelRules(kind, places, policy) : []),
  ]);
  const excluded = sourceKindNames.flatMap((kind) =>
    commaList(own(places.metadata, policy.keys.perKind[kind].exclude) ?? "").map((name) => `${kind}/${name}`),
  );
  return { all, excluded: new Set(excluded) };
}

/** Whether a name or label rule picks this source. The other rules go by the pod's references. */
export function picks(rule: Rule, source: { kind: SourceKind; name: string; labels?: Strings }): boolean {
  if (rule.kind !== source.kind) return false;
  if (rule.type === "name") return rule.pattern.matches(source.name);
  return rule.type === "label" && rule.selectors.some((selector) => selects(selector, source.labels));
}

/** Such a rule can pick sources whose names are not known beforehand. */
export function isOpenEnded(rule: Rule): boolean {
  return rule.type === "label" || (rule.type === "name" && !rule.pattern.literal);
}

function reloaderRules(kind: SourceKind, places: Annotated, { keys, autoReloadAll }: SelectionPolicy): Rule[] {
  const { auto: typedAuto, named } = keys.perKind[kind];
  // Reloader never merges the two places: any of these keys on the workload hides the pod template's.
  const onWorkload = [named, typedAuto, keys.auto, keys.search].some((key) => Object.hasOwn(places.metadata, key));
  const annotations = onWorkload ? places.metadata : places.template;

  const autos = [keys.auto, typedAuto].map((key) => ({ key, on: parsed(annotations, key, flag) }));
  const byDefault = autoReloadAll && autos.every(({ on }) => on === undefined);
  const autoOrigin = byDefault ? "--auto-reload-all" : autos.find(({ on }) => on)?.key;

  const rules: Rule[] = (parsed(annotations, named, parsePatterns) ?? []).map((pattern) => ({
    ...identity(kind, `name ${pattern.text}`, `${named}: ${pattern.text}`),
    type: "name",
    pattern,
  }));
  if (autoOrigin) rules.push({ ...identity(kind, "auto", autoOrigin), type: "auto" });
  if (parsed(annotations, keys.search, flag)) rules.push({ ...identity(kind, "search", keys.search), type: "search" });
  return rules;
}

function labelRules(kind: SourceKind, places: Annotated, { keys }: SelectionPolicy): Rule[] {
  const typedKey = keys.perKind[kind].byLabel;
  return (typedKey ? [byLabelKey, typedKey] : []).flatMap(
    (key) =>
      parsedAnywhere(places, key, (text): Rule => {
        if (text.length > longestLabelRule) throw new ParseError(`it is over ${longestLabelRule} characters long`);
        const selectors = text.split(";").map(parseSelector);
        const negates = selectors.some(hasNegation);
        return { ...identity(kind, `label ${text}`, `${key}: ${text}`), type: "label", selectors, negates };
      }) ?? [],
  );
}

function identity(kind: SourceKind, text: string, origin: string): RuleBase {
  return { id: `${kind}/${shortHash(text)}`, kind, origin };
}
