import { wholeSecond } from "../../util/duration.ts";
import { shortHash } from "../../util/hash.ts";
import type { SelectionPolicy } from "../model/policy.ts";
import { formatSelector } from "../model/selector.ts";
import { keySetId, latestOf, type Source, type SourceKind, type Write } from "../model/source.ts";
import { type Dependency, type DependencyStatus, isUsed } from "../selection/dependencies.ts";
import type { Rule } from "../selection/rules.ts";
import { earliest, expiryOf } from "./certificates.ts";
import { digestOf, groupDigest, type Keying, under } from "./digest.ts";
import { witnessOf } from "./entries.ts";
import type { Digests } from "./schema.ts";

/** Sources that a stamp can keep under one digest: those of one rule, or all of one kind. */
export interface Group {
  id: string;
  /** The id without the part that differs between installs. */
  base: string;
  kind: SourceKind;
  wholeKind: boolean;
  rules: Rule[];
  members: Dependency[];
  /** What its rules pick in other namespaces without consent. */
  unshared: Dependency[];
}

/** Installs with different `--resource-label-selector`s see different members, so each keeps a digest of its own. */
export function possibleGroups(rules: Rule[], dependencies: Dependency[], policy: SelectionPolicy): Group[] {
  const view = policy.sourceSelector ? `.${shortHash(formatSelector(policy.sourceSelector))}` : "";
  const byRule = new Map(rules.map(({ id }) => [id, [] as Dependency[]]));
  for (const dependency of dependencies) for (const { id } of dependency.rules) byRule.get(id)!.push(dependency);

  return policy.sourceKinds.flatMap((kind) => {
    const ofKind = rules.filter((rule) => rule.kind === kind);
    const group = (base: string, wholeKind: boolean, itsRules: Rule[], members: Dependency[]): Group => ({
      id: base + view,
      base,
      kind,
      wholeKind,
      rules: itsRules,
      members: members.filter(({ status }) => status !== "unshared"),
      unshared: members.filter(({ status }) => status === "unshared"),
    });
    const everything = dependencies.filter((dependency) => dependency.kind === kind);
    const allRules = `${kind}/${shortHash(`all ${ofKind.map(({ id }) => id).join(" ")}`)}`;
    return [
      ...ofKind.map((rule) => group(rule.id, false, [rule], byRule.get(rule.id)!)),
      ...(ofKind.length > 0 ? [group(allRules, true, ofKind, everything)] : []),
    ];
  });
}

export function baseOf(groupId: string): string {
  return groupId.split(".", 1)[0]!;
}

export function digestOfGroup({ members }: Group, keying: Keying): string {
  const used = members.filter(isUsed);
  return under(keying, (key) => groupDigest(used.map(({ id, source, keys }) => [id, digestOf(source, keys, { key })])));
}

export function expiryOfGroup({ members }: Group): number | undefined {
  return earliest(members.filter(isUsed).map(({ source, keys }) => expiryOf(source, keys)));
}

/** The group as it would be if its members with this status still counted. */
export function counting(group: Group, status: DependencyStatus): Group {
  const members = group.members.map((each): Dependency =>
    each.source && each.status === status ? { ...each, status: "used" } : each,
  );
  return { ...group, members };
}

/**
 * The write after which a pod has every change to the group. Removing something leaves no time, so there is one only if
 * every member and every key that the stamp knew is still there.
 */
export function lastWriteTo(group: Group, then: Digests, recordedAt: number): Write | undefined {
  const used = group.members.filter(isUsed);
  const known = used.filter(({ source }) => source.createdAt < recordedAt);
  const isComplete = [used, known].some((members) => witnessOfGroup({ ...group, members }).object === then.object);
  if (!isComplete || !used.every(({ source }) => source.whole.written)) return undefined;
  const write = latestOf(used.map(({ source }) => source.touched!));
  return write && write.at >= wholeSecond(recordedAt) ? write : undefined;
}

/** What shows, under any key or none, that a group is as it was recorded. */
export function witnessOfGroup({ members }: Group): Pick<Digests, "object" | "version"> {
  const over = (textOf: (source: Source) => string): string =>
    groupDigest(members.filter(isUsed).map(({ id, source }) => [id, textOf(source)])).slice(0, 8);
  return { object: over(({ keys }) => keySetId(keys)), version: over((source) => witnessOf(source).version ?? "") };
}
