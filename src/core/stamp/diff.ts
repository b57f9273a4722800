import { second } from "../../util/duration.ts";
import { extend } from "../../util/extend.ts";
import type { Change } from "../model/change.ts";
import type { DecisionContext, SelectionPolicy, VerdictPolicy } from "../model/policy.ts";
import {
  contentOf,
  isSharedId,
  isUnseen,
  type Reference,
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
import { beforeConsentChanged, cameWithConsent, type ConsentTimes } from "./consent.ts";
import { digestOf, stableDigestOf } from "./digest.ts";
import { annotationsDigest, compareAnnotations, entryFor, isRecorded, mayHaveLostKey, membership } from "./entries.ts";
import { baseOf, digestsOfGroup, type Group, possibleGroups } from "./groups.ts";
import type { Digests, Entry, Recorded, RecordedSources } from "./schema.ts";
import { keyDifferences, mostChangedKeys } from "./values.ts";

/** Comparing needs no clock and no cluster, so manifests in files can be compared too. */
interface DiffContext extends Pick<DecisionContext, "key" | "keySince" | "installedAt"> {
  policy: SelectionPolicy & Pick<VerdictPolicy, "reloadOnCreate" | "reloadOnDelete">;
}

/** What a pass knows beside that. */
export interface Circumstances {
  recordedAt?: number;
  sources?: Sources;
  references?: Reference[];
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
  { recordedAt, sources, references, isContested }: Circumstances = {},
): Drift {
  if (!recorded) return { changes: [], firstSight: dependencies.filter(isUsed), outdated: true };
  const { policy, key, keySince, installedAt: rulesSince } = context;
  const inScope = (id: string): boolean =>
    policy.sourceKinds.includes(splitSourceId(id).kind) && !isUnseen(id, sources);
  const unedited = rules.all.filter(({ id }) => recorded.rules.includes(id));
  const comparison: Comparison = {
    policy,
    key,
    keySince,
    rulesSince,
    recordedAt,
    references,
    isContested,
    recorded,
    unedited,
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
  const [then, now] = [recorded.groups![group.id]!, digestsOfGroup(group, key)];
  if (then.digest === now.digest) {
    const annotations = compareAnnotations(then.annotations, annotationsDigest(group.members, policy));
    if (annotations === "changed") return groupChange(group);
    return annotations === "unknown" || (isKeyNew(then, comparison) && then.twin !== now.twin) ? "follow" : undefined;
  }
  if (now.twin && now.twin === then.twin) return "follow";
  const reachesOut = group.rules.some(({ from }) => from);
  const isOnlyConsent =
    reachesOut && digestsOfGroup(beforeConsentChanged(group, comparison), key).digest === then.digest;
  return isOnlyConsent ? "follow" : groupChange(group);
}

function compareOne(dependency: Dependency, comparison: Comparison): Finding {
  const { id, status } = dependency;
  const then = comparison.recorded.sources[id];
  const now = entryFor(dependency, then);
  if (isUsed(dependency)) {
    const isSame = isRecorded(then) && hasSameContent(then, now as Recorded);
    return isSame
      ? compareDetails(then, dependency, comparison)
      : compareUsed(then, now as Recorded, dependency, comparison);
  }
  if (then === now) return undefined;
  // The pod may need a volume that an injected container mounts, so its deletion must not restart it.
  return status === "absent" && !unmountedOf(dependency) ? departure(id, comparison, true) : "follow";
}

function hasSameContent(then: Recorded, now: Recorded): boolean {
  return then.digest === now.digest && then.use === now.use && String(then.in) === String(now.in);
}

/** For a source whose data is as recorded. */
function compareDetails(then: Recorded, dependency: UsedDependency, comparison: Comparison): Finding {
  const { source, keys } = dependency;
  const annotations = compareAnnotations(then.annotations, annotationsDigest([dependency], comparison.policy));
  if (annotations === "changed") return changeTo(dependency, "annotated", source.touched);
  const needsTwin = isKeyNew(then, comparison) && then.twin !== stableDigestOf(source, keys, comparison.key!);
  return annotations === "unknown" || needsTwin ? "follow" : undefined;
}

/** A stable digest under a key that has been replaced would not recognise the Secret when it is recreated. */
function isKeyNew({ twin }: Digests, { key, keySince = -Infinity, recordedAt = Infinity }: Comparison): boolean {
  return twin !== undefined && key !== undefined && recordedAt < keySince + second;
}

function compareUsed(
  then: Entry | undefined,
  now: Recorded,
  dependency: UsedDependency,
  comparison: Comparison,
): Finding {
  const { id, source, keys } = dependency;
  const { policy, key, unedited, recorded } = comparison;
  if (!isRecorded(then) && recorded.waived?.[id] === now.digest) return "follow";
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
  if (then.use !== now.use)
    return !then.use && then.digest === digestOf(source, undefined) && comparison.isContested
      ? "follow"
      : "first sight";
  // Dynamic credentials and certificates have a version of their own in each pod, so a new pod's report is no change.
  if (source.reported?.rotated === false) return "follow";
  if (then.digest === now.digest || (key && then.twin === stableDigestOf(source, keys, key))) return "follow";

  const differences = keyDifferences(then, dependency);
  const visible = isOnlyReferenced(dependency) ? dependency.reference?.visible : undefined;
  const inView = (some: string[]): string[] => some.filter((each) => visible?.includes(each) ?? true);
  const changed = differences && inView(differences.all);
  if (changed?.length === 0) return "follow";
  const isBackdated = written !== undefined && written.at < (then.at ?? 0) * second;
  return extend(changeTo(dependency, "edited", lostKey() || isBackdated ? undefined : written), {
    ...(changed &&
      changed.length <= mostChangedKeys && {
        keys: changed,
        added: inView(differences.added),
        removed: inView(differences.removed),
      }),
    // A stamp with no digests of values may be from the first release, which did not record `immutable`.
    replacedImmutable: then.immutable ?? (then.values === undefined && source.immutable),
  });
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
  const memberships = (isRecorded(entry) && entry.in) || [];
  return rules.filter((rule) => rule.kind === splitSourceId(id).kind && memberships.includes(membership(rule)));
}

function groupChange({ kind, members }: Group): Change {
  const sources = members.filter(isUsed).map(({ source }) => source);
  const source = sources.toSorted((a, b) => (a.touched?.at ?? 0) - (b.touched?.at ?? 0)).at(-1);
  return { id: `${kind}/*`, how: "group", source };
}
