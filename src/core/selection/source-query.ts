import type { Strings } from "../model/objects.ts";
import { isPossibleName, keySetId, type SourceId, sourceId, type SourceKind } from "../model/source.ts";
import type { ManagedWorkload } from "./managed-workload.ts";
import { isOpenEnded, picks, type Rule } from "./rules.ts";

/** The sources that one namespace's workloads need to have read. */
export interface SourceQuery {
  /** Sources known by name, each with the narrower sets of its keys that are in use. */
  named: Map<SourceId, readonly string[][]>;
  /** Rules that need a look at every source. */
  openEnded: Set<Rule>;
  /** Where only some sources are read again: the sets of keys of all, in place of those in `named`. */
  keySets?: Map<SourceId, readonly string[][]>;
}

const wholeOnly: readonly string[][] = [];

export function sourceQueryOf(workloads: ManagedWorkload[], inScope: readonly SourceKind[]): SourceQuery {
  const query: SourceQuery = { named: new Map(), openEnded: new Set() };
  const add = (id: SourceId, keys?: string[]): void => {
    const keySets = query.named.get(id) ?? wholeOnly;
    const isNew = keys && !keySets.some((known) => keySetId(known) === keySetId(keys));
    query.named.set(id, isNew ? [...keySets, keys] : keySets);
  };

  for (const workload of workloads) {
    for (const { id, keys } of neededByName(workload, inScope)) add(id, keys);
    for (const rule of workload.rules.all) {
      if (isOpenEnded(rule) && inScope.includes(rule.kind)) query.openEnded.add(rule);
    }
  }
  return query;
}

/** Beside what the rules select, every source that the pod requires: no restart may run into a missing one. */
export function neededByName(
  { rules, references, invalid }: ManagedWorkload,
  inScope: readonly SourceKind[],
): { id: SourceId; kind: SourceKind; keys?: string[] }[] {
  if (invalid) return [];
  const followsReferences = (kind: SourceKind): boolean =>
    rules.all.some((rule) => rule.kind === kind && (rule.type === "auto" || rule.type === "search"));
  const literal = rules.all.flatMap((rule) =>
    rule.type === "name" && rule.pattern.literal && !rule.from
      ? [{ id: sourceId(rule.kind, rule.pattern.text), kind: rule.kind }]
      : [],
  );
  const referenced = references.filter(({ kind, required }) => required || followsReferences(kind));
  return [...referenced, ...literal].filter(({ kind }) => inScope.includes(kind));
}

export function matchesQuery(
  query: SourceQuery,
  source: { kind: SourceKind; name: string; labels?: Strings },
): boolean {
  if (query.named.has(sourceId(source.kind, source.name))) return true;
  for (const rule of query.openEnded) if (picks(rule, source)) return true;
  return false;
}

/** A pod may name a source that cannot exist, such as `a/b`. The API server cannot be asked for such a name. */
export function namesIn({ named }: SourceQuery, kind: SourceKind): string[] {
  return [...named.keys()]
    .filter((id) => id.startsWith(`${kind}/`))
    .map((id) => id.slice(kind.length + 1))
    .filter(isPossibleName);
}

/** The distinct rules among these workloads that reach into other namespaces. */
export function sharedRulesOf(workloads: ManagedWorkload[], inScope: readonly SourceKind[]): Rule[] {
  const rules = workloads.flatMap(({ rules }) => rules.all.filter(({ from, kind }) => from && inScope.includes(kind)));
  return [...new Map(rules.map((rule) => [rule.id, rule])).values()];
}
