import { ParseError, quote } from "../../util/errors.ts";
import { shortHash } from "../../util/hash.ts";
import { typedList } from "../../util/lists.ts";
import { parseBoolean } from "../../util/scalars.ts";
import { sourceNamespacesKey } from "../model/names.ts";
import { hasNamespace, type NamespaceSet, parseNamespace, parseNamespaceSet } from "../model/namespaces.ts";
import type { Strings } from "../model/objects.ts";
import type { AnnotationKeys, SelectionPolicy } from "../model/policy.ts";
import { hasNegation, parseSelector, type Selector, selects } from "../model/selector.ts";
import { isPossibleName, providerClass, type SourceKind, sourceKindNames } from "../model/source.ts";
import { type Annotated, parsed, parsedAnywhere, unlessEmpty } from "./annotations.ts";
import { byLabelKey, byLabelSwitch, waveKeys } from "./keys.ts";
import { exactName, type NamePattern, parsePatterns } from "./patterns.ts";

interface RuleBase {
  /** The kind of source and a hash of the rule's text. A stamp tells by it whether the rule was edited. */
  id: string;
  kind: SourceKind;
  /** Where the rule comes from, as shown in messages. */
  origin: string;
  /** Set for a rule that picks sources in these other namespaces, and none in the workload's own. */
  from?: NamespaceSet;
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
const mostExtras = 500;
const flag = unlessEmpty(parseBoolean);

/** Throws a ParseError that names the annotation. */
export function readRules(places: Annotated, labels: Strings, policy: SelectionPolicy): Rules {
  const byLabel = parsed(labels, byLabelSwitch, flag) !== false;
  const kinds = sourceKindNames.filter((kind) => kind !== providerClass || policy.sourceKinds.includes(kind));
  const onWorkload = { ...places.central?.annotations, ...places.metadata };
  const local = kinds.flatMap((kind) => [
    ...reloaderRules(kind, places, policy),
    ...(byLabel ? labelRules(kind, places, policy) : []),
  ]);
  const wave = policy.wave ? waveRules(onWorkload, places.namespace) : [];
  const from = parsedAnywhere(places, sourceNamespacesKey, unlessEmpty(parseNamespaceSet));
  const widenable = [...local, ...wave].filter((rule) => isListed(rule) && !rule.from && rule.kind !== providerClass);
  const shared = from ? widenable.map((rule) => widened(rule, from, policy)) : [];
  const excluded = sourceKindNames.flatMap((kind) =>
    (parsedAnywhere(places, policy.keys.perKind[kind].exclude, typedList) ?? []).map((name) => `${kind}/${name}`),
  );
  const extra = wave.filter(({ id }, index) => ![...local, ...wave.slice(0, index)].some((rule) => rule.id === id));
  return { all: [...local, ...extra, ...shared], excluded: new Set(excluded) };
}

interface Pickable {
  kind: SourceKind;
  name: string;
  labels?: Strings;
}

/** Whether a name or label rule picks this source in the workload's namespace. The others go by the pod's references. */
export function picks(rule: Rule, source: Pickable): boolean {
  return !rule.from && fits(rule, source);
}

/** The same for a rule that reaches into other namespaces. The source's consent is not looked at. */
export function picksShared(rule: Rule, source: Pickable & { namespace: string }): boolean {
  return hasNamespace(rule.from, source.namespace) && fits(rule, source);
}

/** Such a rule can pick sources in the workload's namespace whose names are not known beforehand. */
export function isOpenEnded(rule: Rule): boolean {
  return !rule.from && (rule.type === "label" || (rule.type === "name" && !rule.pattern.literal));
}

/** Name and label rules are listed in the stamp, because a source can join them. */
export function isListed({ type }: Rule): boolean {
  return type === "name" || type === "label";
}

function fits(rule: Rule, source: Pickable): boolean {
  if (rule.kind !== source.kind) return false;
  if (rule.type === "name") return rule.pattern.matches(source.name);
  return rule.type === "label" && rule.selectors.some((selector) => selects(selector, source.labels));
}

/** It is a rule of its own, so that a change of namespaces counts as an edit of the rule and not of its members. */
function widened(rule: Rule, from: NamespaceSet, { scopeId = "" }: SelectionPolicy): Rule {
  const where = from === "*" ? `* ${scopeId}` : from.join();
  return { ...rule, ...identity(rule.kind, `${rule.id} in ${where}`, `${rule.origin} (${sourceNamespacesKey})`), from };
}

/** As in Wave, the extras count only beside the main annotation, and each is `name` or `namespace/name`. */
function waveRules(annotations: Strings, home: string | undefined): Rule[] {
  const isOn = parsed(annotations, waveKeys.update, (text) => {
    if (!["true", "false", ""].includes(text)) throw new ParseError(`Wave takes only "true", and not ${quote(text)}`);
    return text === "true";
  });
  if (!isOn) return [];
  return (["ConfigMap", "Secret"] as const).flatMap((kind): Rule[] => [
    { ...identity(kind, "auto", waveKeys.update), type: "auto" },
    ...(parsed(annotations, waveKeys[kind], (text) => waveExtras(kind, text, home)) ?? []),
  ]);
}

function waveExtras(kind: "ConfigMap" | "Secret", text: string, home: string | undefined): Rule[] {
  const extras = typedList(text);
  if (extras.length > mostExtras) throw new ParseError(`it names more than ${mostExtras} sources`);
  return extras.map((extra): Rule => {
    const [name = "", namespace, ...more] = extra.split("/").reverse();
    if (!isPossibleName(name) || more.length > 0) throw new ParseError(`${quote(extra)} is not NAME or NAMESPACE/NAME`);
    const from = namespace === undefined || namespace === home ? undefined : [parseNamespace(namespace)];
    const origin = `${waveKeys[kind]}: ${extra}`;
    return { ...identity(kind, `name ${extra}`, origin), type: "name", pattern: exactName(name), from };
  });
}

/** Reloader never merges the two places: any of these keys on the workload hides all of them on the pod template. */
export function keysReadTogether(kind: SourceKind, { perKind, auto, search }: AnnotationKeys): string[] {
  return [perKind[kind].named, perKind[kind].auto, auto, search];
}

function reloaderRules(kind: SourceKind, places: Annotated, { keys, autoReloadAll }: SelectionPolicy): Rule[] {
  const { auto: typedAuto, named } = keys.perKind[kind];
  const onWorkload = keysReadTogether(kind, keys).some((key) => Object.hasOwn(places.metadata, key));
  const annotations = { ...places.central?.annotations, ...(onWorkload ? places.metadata : places.template) };

  const autos = [keys.auto, typedAuto].map((key) => ({ key, on: parsed(annotations, key, flag) }));
  const byDefault = autoReloadAll && autos.every(({ on }) => on === undefined);
  const autoOrigin = byDefault ? "--auto-reload-all" : autos.find(({ on }) => on)?.key;

  const rules: Rule[] = (parsed(annotations, named, (list) => parsePatterns(list)) ?? []).map((pattern) => ({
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
