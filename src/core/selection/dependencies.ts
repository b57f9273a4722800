import type { SelectionPolicy } from "../model/policy.ts";
import {
  isPossibleName,
  type Source,
  type SourceId,
  sourceId,
  type SourceKind,
  type Sources,
} from "../model/source.ts";
import type { ManagedWorkload } from "./managed-workload.ts";
import type { Reference } from "./references.ts";
import { isOpenEnded, picks, type Rule } from "./rules.ts";
import { neededByName } from "./source-query.ts";

/** Only a `used` source can restart the workload. The others say why one that a rule chose does not. */
export type Standing = "used" | "absent" | "ignored" | "excluded" | "hidden";

export interface Dependency {
  id: SourceId;
  kind: SourceKind;
  standing: Standing;
  /** The rules that chose it. */
  rules: Rule[];
  /** The keys in use. `undefined` stands for all. */
  keys?: string[];
  source?: Source;
  reference?: Reference;
}

export interface UsedDependency extends Dependency {
  source: Source;
}

type Scope = Pick<SelectionPolicy, "sourceKinds">;

const helmReleasePrefix = "Secret/sh.helm.release.v1.";

export function isUsed(dependency: Dependency): dependency is UsedDependency {
  return dependency.standing === "used";
}

export function isWaived({ standing }: Dependency): boolean {
  return standing === "ignored" || standing === "excluded";
}

/** The union of what the workload's rules select. */
export function dependenciesOf(subject: ManagedWorkload, { found }: Sources, { sourceKinds }: Scope): Dependency[] {
  const chosen = new Map<SourceId, Dependency>();
  const references = new Map(subject.references.map((reference) => [reference.id, reference]));
  const choose = (id: SourceId, rule: Rule, keys?: string[]): void => {
    const earlier = chosen.get(id);
    if (earlier) {
      // A rule that is given twice follows itself.
      if (earlier.rules.at(-1)!.id !== rule.id) earlier.rules.push(rule);
      earlier.keys &&= keys;
    } else {
      const source = found.get(id);
      const standing = standingOf(source, subject.rules.excluded.has(id));
      chosen.set(id, { id, kind: rule.kind, standing, rules: [rule], keys, source, reference: references.get(id) });
    }
  };

  for (const rule of subject.rules.all.filter(({ kind }) => sourceKinds.includes(kind))) {
    if (isOpenEnded(rule)) {
      for (const [id, source] of found) if (picks(rule, source)) choose(id, rule);
    } else if (rule.type === "name") {
      const id = sourceId(rule.kind, rule.pattern.text);
      if (found.has(id)) choose(id, rule);
    } else {
      for (const { id, kind, name, consumed, keys } of subject.references) {
        const unmatched = rule.type === "search" && found.get(id)?.matched === false;
        if (kind === rule.kind && consumed && !unmatched && isPossibleName(name)) choose(id, rule, keys);
      }
    }
  }
  return [...chosen.values()];
}

function standingOf(source: Source | undefined, excluded: boolean): Standing {
  if (source?.hidden) return "hidden";
  if (excluded) return "excluded";
  if (!source) return "absent";
  return source.ignored ? "ignored" : "used";
}

/** Why the workload cannot be judged, if a read that it needs failed. */
export function unreadableFor(
  subject: ManagedWorkload,
  { unreadable }: Sources,
  { sourceKinds }: Scope,
): string | undefined {
  if (unreadable.size === 0) return undefined;
  const named = neededByName(subject, sourceKinds).flatMap(({ id, kind }) => [id, kind]);
  const searched = subject.rules.all.filter(isOpenEnded).map(({ kind }) => kind);
  const failed = [...unreadable.keys()].find(
    (key) => named.includes(key) || searched.some((kind) => key === kind || key.startsWith(`${kind}/`)),
  );
  return failed && unreadable.get(failed);
}

/** The sources and keys that the pod cannot start without, and that are not there. Out of scope is not missing. */
export function missingFor(
  subject: ManagedWorkload,
  { found }: Sources,
  scope: Scope,
): { id: SourceId; key?: string }[] {
  return subject.references.flatMap(({ id, kind, required }) => {
    if (!required || !scope.sourceKinds.includes(kind) || id.startsWith(helmReleasePrefix)) return [];
    const source = found.get(id);
    if (!source) return [{ id }];
    if (source.hidden || required.keys.length === 0) return [];
    const present = new Set(source.keys);
    return required.keys.filter((key) => !present.has(key)).map((key) => ({ id, key }));
  });
}

export function describeMissing({ id, key }: { id: SourceId; key?: string }): string {
  return key ? `key ${key} of ${id}` : id;
}
