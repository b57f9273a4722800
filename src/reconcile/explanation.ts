import type { SelectionPolicy } from "../core/model/policy.ts";
import { contentOf, type SourceId, type Sources, type Write } from "../core/model/source.ts";
import { dependenciesOf, type Dependency, isUsed, type Standing } from "../core/selection/dependencies.ts";
import { settingKeys } from "../core/selection/keys.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import type { Reference } from "../core/selection/references.ts";
import { compareText, unique } from "../util/lists.ts";

export interface Explanation {
  sources: { id: SourceId; selectedBy: string[]; keys: string[]; allKeys: boolean; written?: Write }[];
  passedOver: { id: SourceId; why: string }[];
  /** Rules and names that come to nothing, which is what a typing mistake looks like. */
  matchNothing: string[];
}

/** `neighbours` are the namespace's other workloads that opted in, as `Kind/name`. */
export function explain(
  subject: ManagedWorkload,
  sources: Sources,
  neighbours: string[],
  policy: SelectionPolicy,
): Explanation {
  const dependencies = dependenciesOf(subject, sources, policy).sort((a, b) => compareText(a.id, b.id));
  const unchosen = subject.references.filter(({ id }) => !dependencies.some((each) => each.id === id));
  return {
    sources: dependencies.filter(isUsed).map(({ id, rules, keys, source }) => ({
      id,
      selectedBy: rules.map(({ origin }) => origin),
      keys: keys ?? source.keys,
      allKeys: keys === undefined,
      written: contentOf(source, keys).written,
    })),
    passedOver: [
      ...dependencies.filter((each) => !isUsed(each)).map((each) => ({ id: each.id, why: whyUnused(each, policy) })),
      ...unchosen.map((reference) => ({ id: reference.id, why: whyUnchosen(reference, subject, policy) })),
    ],
    matchNothing: matchNothing(subject, dependencies, neighbours, policy),
  };
}

function whyUnused({ standing, kind, reference }: Dependency, { keys }: SelectionPolicy): string {
  const reasons: Record<Exclude<Standing, "used">, string> = {
    absent: reference?.required ? "it is required, and does not exist" : "it is optional, and does not exist",
    ignored: `it has ${keys.ignore}`,
    excluded: `it is listed in ${keys.perKind[kind].exclude}`,
    hidden: "it is outside --resource-label-selector, or is Helm's or Restamp's own",
  };
  return reasons[standing as Exclude<Standing, "used">];
}

function whyUnchosen(
  { kind, consumed }: Reference,
  { rules, invalid }: ManagedWorkload,
  policy: SelectionPolicy,
): string {
  if (invalid) return "no rule applies while an annotation is invalid";
  if (!policy.sourceKinds.includes(kind)) return `every ${kind} is out of scope`;
  if (!consumed) return "a storage credential counts only when it is named";
  const searches = rules.all.some((rule) => rule.kind === kind && rule.type === "search");
  return searches ? `it lacks ${policy.keys.match}` : "the pod uses it, but no rule selects it";
}

function matchNothing(
  { rules, settings, references }: ManagedWorkload,
  dependencies: Dependency[],
  neighbours: string[],
  { keys, sourceKinds }: SelectionPolicy,
): string[] {
  const fruitful = new Set(dependencies.flatMap((each) => each.rules.map(({ origin }) => origin)));
  const barren = rules.all
    .filter(({ type, kind }) => (type === "name" || type === "label") && sourceKinds.includes(kind))
    .map(({ origin }) => origin)
    .filter((origin) => !fruitful.has(origin));
  const idle = sourceKinds.flatMap((kind) =>
    [...rules.excluded]
      .filter((id) => id.startsWith(`${kind}/`) && ![...dependencies, ...references].some((each) => each.id === id))
      .map((id) => `${keys.perKind[kind].exclude}: ${id.slice(kind.length + 1)}`),
  );
  const strangers = (settings.after ?? []).filter((ref) => !neighbours.includes(ref));
  return [...unique(barren), ...idle, ...strangers.map((ref) => `${settingKeys.after}: ${ref}`)];
}
