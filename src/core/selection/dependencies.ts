import { shortHash } from "../../util/hash.ts";
import { compareText, unique } from "../../util/lists.ts";
import { hasNamespace } from "../model/namespaces.ts";
import type { SelectionPolicy } from "../model/policy.ts";
import {
  isPossibleName,
  isSharedId,
  localId,
  type Reference,
  type Source,
  type SourceId,
  sourceId,
  type SourceKind,
  type Sources,
} from "../model/source.ts";
import type { ManagedWorkload } from "./managed-workload.ts";
import { isListed, isOpenEnded, picks, picksShared, type Rule } from "./rules.ts";
import { neededByName } from "./source-query.ts";

/**
 * Only a `used` source can restart the workload. The others say why one that a rule chose does not.
 * Nothing about an `unshared` one may be stored or shown: it is here only to tell withdrawn consent from deletion.
 */
export type DependencyStatus = "used" | "absent" | "ignored" | "excluded" | "unmatched" | "hidden" | "unshared";

export interface Dependency {
  id: SourceId;
  kind: SourceKind;
  status: DependencyStatus;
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
  return dependency.status === "used";
}

export function isWaived({ status }: Dependency): boolean {
  return status === "ignored" || status === "excluded" || status === "unmatched" || status === "unshared";
}

/** The union of what the workload's rules select. */
export function dependenciesOf(workload: ManagedWorkload, sources: Sources, { sourceKinds }: Scope): Dependency[] {
  const { found, shared } = sources;
  const chosen = new Map<SourceId, Dependency>();
  const unmatched: Dependency[] = [];
  const references = new Map(workload.references.map((reference) => [reference.id, reference]));
  const choose = (id: SourceId, rule: Rule, keys?: string[], source = found.get(id)): void => {
    const earlier = chosen.get(id);
    if (earlier) {
      // Duplicate rules are adjacent, so only the last one is compared.
      if (earlier.rules.at(-1)!.id !== rule.id) earlier.rules.push(rule);
      earlier.keys &&= keys;
    } else {
      const status = statusOf(id, source, workload);
      chosen.set(id, { id, kind: rule.kind, status, rules: [rule], keys, source, reference: references.get(id) });
    }
  };

  for (const rule of workload.rules.all.filter(({ kind }) => sourceKinds.includes(kind))) {
    if (rule.from) {
      for (const source of shared?.sources ?? []) {
        if (source.namespace === workload.namespace || !picksShared(rule, source)) continue;
        choose(sharedIdOf(source), rule, undefined, source);
      }
    } else if (isOpenEnded(rule)) {
      const members: SourceId[] = [];
      for (const [id, source] of found) if (picks(rule, source)) members.push(id);
      // A cache holds sources in the order of their arrival.
      for (const id of members.sort(compareText)) choose(id, rule);
    } else if (rule.type === "name") {
      const id = sourceId(rule.kind, rule.pattern.text);
      if (found.has(id)) choose(id, rule);
    } else {
      for (const { id, kind, name, consumed, keys } of workload.references) {
        if (kind !== rule.kind || !consumed || !isPossibleName(name)) continue;
        const source = found.get(id);
        if (rule.type === "auto" || source?.matched !== false) choose(id, rule, keys);
        else unmatched.push({ id, kind, status: "unmatched", rules: [rule], keys, source });
      }
    }
  }
  return [...chosen.values(), ...unmatched.filter(({ id, source }) => !chosen.has(id) && !source!.hidden)];
}

/** The pod reads it only through its references, so what those leave out cannot reach it. */
export function isOnlyReferenced({ rules }: Dependency): boolean {
  return !rules.some(isListed);
}

/** The other namespaces that its rules name, and that this pass could not see. `*` stands for any number. */
export function unseenBy({ rules, namespace }: ManagedWorkload, { shared }: Sources): string[] {
  if (!shared) return [];
  return unique(
    rules.all.flatMap(({ from = [] }) => {
      if (from === "*") return shared.hasFailed || shared.isNarrowed ? "*" : [];
      return from.filter((each) => each !== namespace && !shared.isSeen(each));
    }),
  );
}

export function sharedIdOf({ kind, name, namespace }: Source): SourceId {
  // A stamp has room for a namespace and a name only if together they are no longer than a name may be.
  const room = 252 - namespace.length;
  return sourceId(kind, name.length > room ? name.slice(0, room - 8) + shortHash(name, 8) : name, namespace);
}

function statusOf(id: SourceId, source: Source | undefined, { rules, namespace }: ManagedWorkload): DependencyStatus {
  const isShared = source !== undefined && isSharedId(id);
  if (isShared && !hasNamespace(source.sharedWith, namespace)) return "unshared";
  if (source?.hidden) return "hidden";
  if (rules.excluded.has(id) || (isShared && rules.excluded.has(localId(id)))) return "excluded";
  if (!source) return "absent";
  return source.ignored ? "ignored" : "used";
}

/** Why the workload cannot be judged, if a read that it needs failed. */
export function unreadableFor(
  workload: ManagedWorkload,
  { unreadable }: Sources,
  { sourceKinds }: Scope,
): string | undefined {
  if (unreadable.size === 0) return undefined;
  const named = neededByName(workload, sourceKinds).flatMap(({ id, kind }) => [id, kind]);
  const searched = workload.rules.all.filter(isOpenEnded).map(({ kind }) => kind);
  const failed = [...unreadable.keys()].find(
    (key) => named.includes(key) || searched.some((kind) => key === kind || key.startsWith(`${kind}/`)),
  );
  return failed && unreadable.get(failed);
}

/** The sources and keys that the pod cannot start without, and that are not there. Out of scope is not missing. */
export function missingFor(
  workload: ManagedWorkload,
  { found }: Sources,
  scope: Scope,
): { id: SourceId; key?: string }[] {
  return workload.references.flatMap(({ id, kind, required }) => {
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

/** The volumes that an injected container would have to mount for the pod to read this source at all. */
export function unmountedOf(dependency: Dependency): string[] | undefined {
  return isOnlyReferenced(dependency) ? dependency.reference?.unmounted : undefined;
}
