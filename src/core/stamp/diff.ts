import type { Change } from "../model/change.ts";
import type { SelectionPolicy, VerdictPolicy } from "../model/policy.ts";
import { contentOf, splitSourceId, type SourceId } from "../model/source.ts";
import { isUsed, type Dependency, type UsedDependency } from "../selection/dependencies.ts";
import { picks, type Rule, type Rules } from "../selection/rules.ts";
import { stableDigestOf } from "./digest.ts";
import { entryFor, isListed, isRecorded, mayHaveLostKey, membership } from "./entries.ts";
import { baseOf, digestsOfGroup, possibleGroups, type Group } from "./groups.ts";
import type { Entry, Recorded, RecordedSources } from "./schema.ts";
import { changedKeys } from "./values.ts";

/** Comparing needs no clock and no cluster, so manifests in files can be compared too. */
interface DiffContext {
  policy: SelectionPolicy & Pick<VerdictPolicy, "reloadOnCreate" | "reloadOnDelete">;
  key?: Uint8Array;
}

export interface Drift {
  changes: Change[];
  /** Sources that the stamp cannot speak for. */
  firstSight: UsedDependency[];
  /** The stamp no longer says what the workload consumes, whether or not that calls for a restart. */
  outdated: boolean;
}

/**
 * Per source, the stamp against now:
 *
 *   same digest                                            nothing
 *   another digest over the same keys in use               changed
 *   joined or left a label rule whose text is the same     changed
 *   an optional or named source appeared or vanished       changed, unless switched off
 *   dropped out through ignore, exclude or an edit         nothing; the stamp follows
 *   hidden by a flag                                       nothing; its entry stays
 *   came in, or its keys in use changed, in those ways     first sight
 */
export function compare(
  recorded: RecordedSources | undefined,
  rules: Rules,
  dependencies: Dependency[],
  context: DiffContext,
): Drift {
  if (!recorded) return { changes: [], firstSight: dependencies.filter(isUsed), outdated: true };

  const { policy } = context;
  const inScope = (id: string): boolean => policy.sourceKinds.includes(splitSourceId(id).kind);
  const unedited = rules.all.filter(({ id }) => recorded.rules.includes(id));
  const possible = recorded.groups ? possibleGroups(rules.all, dependencies, policy) : [];
  const groups = possible.filter(({ id }) => recorded.groups?.[id]);
  const folded = new Set(groups.flatMap((group) => group.rules.map(({ id }) => id)));
  const isFolded = ({ id }: Rule): boolean => folded.has(id);

  const rulesEdited =
    rules.all.some((rule) => isListed(rule) && inScope(rule.id) && !unedited.includes(rule) && !isFolded(rule)) ||
    recorded.rules.some((id) => inScope(id) && !unedited.some((rule) => rule.id === id)) ||
    Object.keys(recorded.groups ?? {}).some((id) => inScope(id) && !possible.some(({ base }) => base === baseOf(id)));
  const drift: Drift = { changes: [], firstSight: [], outdated: rulesEdited };
  const markOutdated = (change: Change | undefined): void => {
    drift.outdated = true;
    if (change) drift.changes.push(change);
  };

  for (const group of groups) {
    const [then, now] = [recorded.groups![group.id]!, digestsOfGroup(group, context.key)];
    if (then.digest !== now.digest) markOutdated(now.twin && now.twin === then.twin ? undefined : groupChange(group));
  }

  for (const dependency of dependencies) {
    const then = recorded.sources[dependency.id];
    if (!then && dependency.rules.every(isFolded)) continue;
    const now = entryFor(dependency, then);
    if (isSame(then, now)) continue;

    const change = isUsed(dependency)
      ? compareUsed(then, now as Recorded, dependency, unedited, context)
      : dependency.status === "absent"
        ? departure(dependency.id, then, unedited, context, true)
        : undefined;
    if (change !== "first sight") markOutdated(change);
    else {
      markOutdated(undefined);
      if (!dependency.rules.some(isFolded)) drift.firstSight.push(dependency as UsedDependency);
    }
  }

  const present = new Set(dependencies.map(({ id }) => id));
  for (const id of Object.keys(recorded.sources).filter((each) => inScope(each) && !present.has(each))) {
    const named = unedited.some((rule) => rule.type === "name" && picks(rule, splitSourceId(id)));
    markOutdated(rules.excluded.has(id) ? undefined : departure(id, recorded.sources[id], unedited, context, named));
  }
  return drift;
}

function isSame(then: Entry | undefined, now: Entry | undefined): boolean {
  if (!isRecorded(then) || !isRecorded(now)) return then === now;
  return then.digest === now.digest && then.use === now.use && String(then.in) === String(now.in);
}

function compareUsed(
  then: Entry | undefined,
  now: Recorded,
  dependency: UsedDependency,
  unedited: Rule[],
  { policy, key }: DiffContext,
): Change | "first sight" | undefined {
  const { id, source, keys, reference } = dependency;
  const change = (how: Change["how"], writtenAt?: Change["writtenAt"]): Change => ({
    id,
    how,
    writtenAt,
    source,
    reference,
    inUse: keys,
  });
  if (then === "skipped") return "first sight";

  const [wasIn, isIn] = [labelRulesOf(id, then, unedited), labelRulesOf(id, now, unedited)];
  const joined = isIn.filter((rule) => !wasIn.includes(rule));
  const lostKey = (): boolean => isRecorded(then) && mayHaveLostKey(then, dependency);
  if (wasIn.some((rule) => !isIn.includes(rule))) return change("left");
  if (joined.length > 0) {
    const untraceable = joined.some((rule) => rule.type === "label" && rule.negates) || lostKey();
    return change("joined", untraceable ? undefined : source.touched);
  }

  const { written } = contentOf(source, keys);
  if (!isRecorded(then)) {
    const expected = then === "absent" || dependency.rules.some((rule) => unedited.includes(rule));
    if (!expected) return "first sight";
    return policy.reloadOnCreate ? change("appeared", written) : undefined;
  }
  if (then.use !== now.use) return "first sight";
  // Dynamic credentials and certificates have a version of their own in each pod, so a new pod's report is no change.
  if (source.reported?.rotated === false) return undefined;
  if (then.digest === now.digest || (key && then.twin === stableDigestOf(source, keys, key))) return undefined;
  return {
    ...change("edited", lostKey() ? undefined : written),
    keys: changedKeys(then, dependency),
    // A stamp with no digests of values may be from the first release, which did not record `immutable`.
    replacedImmutable: then.immutable ?? (then.values === undefined && source.immutable),
  };
}

/** A source that was in use and is no longer. `deleted` is false where an edit of the workload may explain that. */
function departure(
  id: SourceId,
  then: Entry | undefined,
  unedited: Rule[],
  { policy }: DiffContext,
  deleted: boolean,
): Change | undefined {
  if (labelRulesOf(id, then, unedited).length > 0) return { id, how: "left" };
  return isRecorded(then) && deleted && policy.reloadOnDelete ? { id, how: "vanished" } : undefined;
}

function labelRulesOf(id: SourceId, entry: Entry | undefined, rules: Rule[]): Rule[] {
  const memberships = (isRecorded(entry) && entry.in) || [];
  return rules.filter((rule) => rule.kind === splitSourceId(id).kind && memberships.includes(membership(rule)));
}

function groupChange({ kind, members }: Group): Change {
  const sources = members.filter(isUsed).map(({ source }) => source);
  const source = sources.toSorted((a, b) => (a.touched?.at ?? 0) - (b.touched?.at ?? 0)).at(-1);
  return { id: `${kind}/*`, how: "group", source };
}
