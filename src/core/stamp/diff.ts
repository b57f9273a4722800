import { second } from "../../util/duration.ts";
import type { Change, Exposure, SourceList } from "../model/change.ts";
import type { DecisionContext, SelectionPolicy, VerdictPolicy } from "../model/policy.ts";
import {
  contentOf,
  isConfidential,
  isSharedId,
  isUnseen,
  type Reference,
  type Source,
  type SourceId,
  type Sources,
  splitSourceId,
  type Write,
} from "../model/source.ts";
import {
  type Dependency,
  isOnlyReferenced,
  isUsed,
  unmountedOf,
  type UsedDependency,
} from "../selection/dependencies.ts";
import { isListed, picks, picksShared, type Rule, type Rules } from "../selection/rules.ts";
import { expiryOf } from "./certificates.ts";
import { beforeConsentChanged, cameWithConsent, type ConsentTimes } from "./consent.ts";
import { digestOf, type Keying, keyingOf } from "./digest.ts";
import { emptiedKeys } from "./empty.ts";
import {
  annotationsDigest,
  compareAnnotations,
  entryFor,
  isRecorded,
  mayHaveLostKey,
  membership,
  witnessOf,
} from "./entries.ts";
import { baseOf, counting, digestOfGroup, expiryOfGroup, type Group, lastWriteTo, possibleGroups } from "./groups.ts";
import { compareWithoutDigests, isGroupUntouched, isKeptUnderOtherKey } from "./rekey.ts";
import type { Digests, Entry, Recorded, RecordedSources } from "./schema.ts";
import { lacksParseMarks } from "./syntax.ts";
import { keyDifferences, mostChangedKeys } from "./values.ts";

/** Comparing needs no clock and no cluster, so manifests in files can be compared too. */
interface DiffContext extends Pick<DecisionContext, "key" | "keySince" | "earlierKeyUsedAt" | "installedAt"> {
  policy: SelectionPolicy & Pick<VerdictPolicy, "reloadOnCreate" | "reloadOnDelete">;
}

/** What a pass knows beside that. */
export interface Circumstances {
  recordedAt?: number;
  sources?: Sources;
  references?: Reference[];
  /** The sources for which a restart is pending. */
  pending?: SourceList;
  /** The workload is newer than its stamp, which came with it from a backup. */
  isRestored?: boolean;
  /** Another install, with other flags, may be keeping the same stamp. */
  isContested?: boolean;
}

export interface Drift {
  changes: Change[];
  /** Sources that the stamp cannot speak for. */
  firstSight: UsedDependency[];
  /** The stamp no longer says what the workload consumes, whether or not that calls for a restart. */
  outdated: boolean;
  /** It differs only in what another install selects, and is left as it is. */
  leftToOther?: boolean;
}

interface Comparison extends DiffContext, Circumstances, ConsentTimes {
  recorded: RecordedSources;
  /** The rules that the stamp lists, and that the workload still has. */
  unedited: Rule[];
}

/** `follow` means that the stamp has to be brought up to date, and no more. */
type Finding = Change | "first sight" | "follow" | undefined;

/**
 * Per source, the stamp against now:
 *
 *   same digest                                            nothing
 *   another digest over the same keys in use               changed
 *   joined or left a label rule whose text is the same     changed
 *   an optional or named source appeared or vanished       changed, unless switched off
 *   dropped out through ignore, exclude or an edit         nothing; the stamp follows
 *   consent to share it was given or withdrawn             nothing; the stamp follows
 *   hidden by a flag, or in a namespace out of sight       nothing; its entry stays
 *   came in, or its keys in use changed, in those ways     first sight
 */
export function compare(
  recorded: RecordedSources | undefined,
  rules: Rules,
  dependencies: Dependency[],
  context: DiffContext,
  circumstances: Circumstances = {},
): Drift {
  if (!recorded) return { changes: [], firstSight: dependencies.filter(isUsed), outdated: true };
  const [{ policy, key, keySince, earlierKeyUsedAt, installedAt: rulesSince }, { sources, isContested }] = [
    context,
    circumstances,
  ];
  const inScope = (id: string): boolean =>
    policy.sourceKinds.includes(splitSourceId(id).kind) && !isUnseen(id, sources);
  const unedited = rules.all.filter(({ id }) => recorded.rules.includes(id));
  const comparison: Comparison = {
    policy,
    key,
    keySince,
    earlierKeyUsedAt,
    rulesSince,
    recorded,
    unedited,
    ...circumstances,
  };
  const possible = recorded.groups ? possibleGroups(rules.all, dependencies, policy) : [];
  const groups = possible.filter(({ id }) => recorded.groups?.[id]);
  const folded = new Set(groups.flatMap((group) => group.rules.map(({ id }) => id)));
  const isFolded = ({ id }: Rule): boolean => folded.has(id);
  const rulesAdded = rules.all.some(
    (rule) => isListed(rule) && inScope(rule.id) && !unedited.includes(rule) && !isFolded(rule),
  );
  const rulesRemoved =
    recorded.rules.some((id) => inScope(id) && !unedited.some((rule) => rule.id === id)) ||
    Object.keys(recorded.groups ?? {}).some((id) => inScope(id) && !possible.some(({ base }) => base === baseOf(id)));

  const drift: Drift = { changes: [], firstSight: [], outdated: rulesAdded || rulesRemoved };
  const note = (finding: Finding): void => {
    drift.outdated ||= finding !== undefined;
    if (typeof finding === "object") drift.changes.push(finding);
  };
  for (const group of groups) note(compareGroup(group, comparison));
  for (const dependency of dependencies) {
    if (!recorded.sources[dependency.id] && dependency.rules.every(isFolded)) continue;
    const finding = compareOne(dependency, comparison);
    note(finding);
    if (finding === "first sight" && !dependency.rules.some(isFolded))
      drift.firstSight.push(dependency as UsedDependency);
  }
  const present = new Set(dependencies.map(({ id }) => id));
  for (const id of Object.keys(recorded.sources).filter((each) => inScope(each) && !present.has(each))) {
    note(rules.excluded.has(id) ? "follow" : compareGone(id, drift.changes, comparison));
  }

  const isOnlyOthers =
    isContested && drift.outdated && !rulesAdded && drift.changes.length + drift.firstSight.length === 0;
  return isOnlyOthers ? { ...drift, outdated: false, leftToOther: true } : drift;
}

function compareGroup(group: Group, comparison: Comparison): Finding {
  const { key, policy, recorded } = comparison;
  const then = recorded.groups![group.id]!;
  const keying = keyingOf(then, key);
  const used = group.members.filter(isUsed);
  if (used.length > 0 && used.every(({ source }) => cameFromBackup(then, source, comparison))) return "follow";
  if (!keying) return isGroupUntouched(then, group, comparison) ? rekeyed(comparison) : groupChange(group, comparison);
  if (then.digest === digestOfGroup(group, keying)) {
    const annotations = compareAnnotations(then.annotations, annotationsDigest(group.members, policy, keying));
    if (annotations === "changed") return groupChange(group, comparison);
    return annotations === "unknown" || then.sealed || !then.object ? "follow" : undefined;
  }
  if (key && then.stableDigest === digestOfGroup(group, { key })) return "follow";

  // A member that only stopped or began to count is no change of content.
  const earlier = [counting(group, "excluded"), counting(group, "ignored"), beforeConsentChanged(group, comparison)];
  return earlier.some((each) => digestOfGroup(each, keying) === then.digest)
    ? "follow"
    : groupChange(group, comparison);
}

/**
 * A Secret that was restored with its workload has another UID, and the key may have been left behind. Its digests then
 * say nothing, and the pods are as new as the Secret is.
 */
function cameFromBackup(then: Digests, source: Source, { isRestored, recordedAt, key }: Comparison): boolean {
  const isComparable = !isConfidential(source.kind) || (key && then.key === key.id && !then.sealed);
  const isAsCreated = (source.touched?.at ?? 0) <= source.createdAt;
  return isRestored === true && !isComparable && isAsCreated && source.createdAt > recordedAt!;
}

/** Two installs with different keys must not put the stamp under their own key in turn. */
function rekeyed(comparison: Comparison): Finding {
  return isKeptUnderOtherKey(comparison) ? undefined : "follow";
}

function compareOne(dependency: Dependency, comparison: Comparison): Finding {
  const { id, status } = dependency;
  const then = comparison.recorded.sources[id];
  const keying = (isRecorded(then) && keyingOf(then, comparison.key)) || { key: comparison.key };
  const now = entryFor(dependency, then, keying);
  if (isUsed(dependency)) {
    return isRecorded(then) && hasSameContent(then, now as Recorded)
      ? compareDetails(then, dependency, keying, comparison)
      : compareUsed(then, now as Recorded, dependency, comparison);
  }
  if (then === now) return undefined;
  // The pod may need a volume that an injected container mounts, so its deletion must not restart it.
  return status === "absent" && !unmountedOf(dependency) ? departure(id, comparison, true) : "follow";
}

function hasSameContent(then: Recorded, now: Recorded): boolean {
  return (
    then.digest === now.digest && then.keysInUse === now.keysInUse && String(then.memberOf) === String(now.memberOf)
  );
}

/** For a source whose data is as recorded. */
function compareDetails(then: Recorded, dependency: UsedDependency, keying: Keying, { policy }: Comparison): Finding {
  const { source } = dependency;
  const annotations = compareAnnotations(then.annotations, annotationsDigest([dependency], policy, keying));
  if (annotations === "changed") return changeTo(dependency, "annotated", source.touched);
  // An older report of a CSI driver leaves the entry as it is, so there would be nothing to write.
  if (source.reported && source.reported.order < (then.order ?? "")) return undefined;
  const isRecreated = then.object !== undefined && then.object !== witnessOf(source).object;
  const isIncomplete = annotations === "unknown" || lacksParseMarks(then, dependency);
  // Neither of these can be learnt any more once the source has been replaced.
  const hasNews = (source.immutable && !then.immutable) || then.expiresAt !== expiryOf(source, dependency.keys);
  return isIncomplete || then.sealed || isRecreated || hasNews ? "follow" : undefined;
}

function compareUsed(
  then: Entry | undefined,
  now: Recorded,
  dependency: UsedDependency,
  comparison: Comparison,
): Finding {
  const { id, source, keys } = dependency;
  const { policy, key, unedited, recorded } = comparison;
  const waived = isRecorded(then) ? undefined : recorded.waived?.[id];
  if (waived && waived.digest === digestOf(source, keys, keyingOf(waived, key))) return "follow";
  if (then === "skipped") return "first sight";
  if (!then && isSharedId(id) && !cameWithConsent(source, comparison)) return "first sight";

  const [wasIn, isIn] = [labelRulesOf(id, then, unedited), labelRulesOf(id, now, unedited)];
  const joined = isIn.filter((rule) => !wasIn.includes(rule));
  const lostKey = (): boolean => isRecorded(then) && mayHaveLostKey(then, dependency);
  if (wasIn.some((rule) => !isIn.includes(rule))) return changeTo(dependency, "left");
  if (joined.length > 0) {
    const untraceable = joined.some((rule) => rule.type === "label" && rule.negates) || lostKey();
    return changeTo(dependency, "joined", untraceable ? undefined : source.touched);
  }

  const { written } = contentOf(source, keys);
  if (!isRecorded(then)) {
    const expected = then === "absent" || dependency.rules.some((rule) => unedited.includes(rule));
    if (!expected) return "first sight";
    return policy.reloadOnCreate ? changeTo(dependency, "appeared", written) : "follow";
  }
  const keying = keyingOf(then, key);
  if (then.keysInUse !== now.keysInUse) {
    const isOthersView =
      comparison.isContested && !then.keysInUse && then.digest === digestOf(source, undefined, keying);
    return isOthersView ? "follow" : "first sight";
  }
  // Dynamic credentials and certificates have a version of their own in each pod, so a new pod's report is no change.
  if (source.reported?.rotated === false) return "follow";
  if (then.digest === now.digest || (key && then.stableDigest === digestOf(source, keys, { key }))) return "follow";
  if (cameFromBackup(then, source, comparison)) return "first sight";
  const byWrites = keying ? "changed" : compareWithoutDigests(then, dependency, comparison);
  if (byWrites !== "changed") return byWrites === "same" ? rekeyed(comparison) : "first sight";

  const differences = keying && keyDifferences(then, dependency, keying);
  const visible = isOnlyReferenced(dependency) ? dependency.reference?.visible : undefined;
  const inView = (some: string[]): string[] => some.filter((each) => visible?.includes(each) ?? true);
  const changed = differences && inView(differences.all);
  if (changed?.length === 0) return "follow";
  const isBackdated = written !== undefined && written.at < (then.writtenAt ?? 0);
  return {
    ...changeTo(dependency, "edited", lostKey() || isBackdated ? undefined : written),
    ...(changed &&
      changed.length <= mostChangedKeys && {
        keys: changed,
        added: inView(differences.added),
        removed: inView(differences.removed),
      }),
    expiresAt: ifRenewed(then, expiryOf(source, keys)),
    emptied: inView(emptiedKeys(then, dependency, differences)),
    // One that is immutable now may have been made so before it was replaced, with no pass in between.
    replacedImmutable:
      then.immutable || (source.immutable && source.createdAt + second > (comparison.recordedAt ?? Infinity)),
  };
}

/** A restart for any other change would not help against the expiry. */
function ifRenewed({ expiresAt }: Digests, renewedUntil = 0): number | undefined {
  return expiresAt !== undefined && renewedUntil > expiresAt ? expiresAt : undefined;
}

function changeTo(dependency: UsedDependency, how: Change["how"], writtenAt?: Write): Change {
  const { id, source, keys, reference } = dependency;
  return { id, how, writtenAt, source, reference, inUse: keys, unmounted: unmountedOf(dependency) };
}

/** For a recorded source that no rule picks now. */
function compareGone(id: SourceId, changes: Change[], comparison: Comparison): Finding {
  const { recorded, unedited } = comparison;
  const source = splitSourceId(id);
  const { namespace } = source;
  const naming = unedited.filter(
    (rule) => rule.type === "name" && (namespace ? picksShared(rule, { ...source, namespace }) : picks(rule, source)),
  );
  // A generator gives each version a new name. Once the template has moved on, nothing reads the old one.
  const then = recorded.sources[id];
  const hasSuccessor = changes.some(
    (change) => change.how === "appeared" && change.reference && naming.some((rule) => picks(rule, change.source!)),
  );
  const wasMounted = (isRecorded(then) && then.mounted) || hasSuccessor;
  const isSuperseded = wasMounted && !comparison.references?.some((reference) => reference.id === id);
  return departure(id, comparison, naming.length > 0 && !isSuperseded);
}

/** A source that was in use and is no longer. `deleted` is false where an edit of the workload may explain that. */
function departure(id: SourceId, { policy, recorded, unedited }: Comparison, deleted: boolean): Finding {
  const then = recorded.sources[id];
  if (labelRulesOf(id, then, unedited).length > 0) return { id, how: "left" };
  return isRecorded(then) && deleted && policy.reloadOnDelete ? { id, how: "vanished" } : "follow";
}

function labelRulesOf(id: SourceId, entry: Entry | undefined, rules: Rule[]): Rule[] {
  const memberships = (isRecorded(entry) && entry.memberOf) || [];
  return rules.filter((rule) => rule.kind === splitSourceId(id).kind && memberships.includes(membership(rule)));
}

function groupChange(group: Group, { recorded, recordedAt = 0 }: Comparison): Change {
  const { id, kind, members } = group;
  const then = recorded.groups![id]!;
  const [writtenAt, expiresAt] = [lastWriteTo(group, then, recordedAt), ifRenewed(then, expiryOfGroup(group))];
  const sources = members.filter(isUsed).map(({ source }) => source);
  const source = sources.toSorted((a, b) => (a.touched?.at ?? 0) - (b.touched?.at ?? 0)).at(-1);
  return { id: `${kind}/*`, how: "group", writtenAt, expiresAt, source, members: writtenSince(members, recordedAt) };
}

/** Where a stamp has no room to name what changed, it may be any source that has been written since. */
export function writtenSince(dependencies: Dependency[], time = 0): Exposure[] {
  return dependencies
    .filter(isUsed)
    .filter(({ source }) => (source.touched?.at ?? Infinity) + second > time)
    .map(({ id, source, keys }) => ({ id, source, inUse: keys }));
}
