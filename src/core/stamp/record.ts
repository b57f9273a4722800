import { compareText, unique } from "../../util/lists.ts";
import type { DecisionContext, Key, SelectionPolicy } from "../model/policy.ts";
import { contentOf, isConfidential, splitSourceId } from "../model/source.ts";
import { type Dependency, isUsed } from "../selection/dependencies.ts";
import { isListed, type Rule } from "../selection/rules.ts";
import { expiryOf } from "./certificates.ts";
import { compositeHash, digestOf, keyFor } from "./digest.ts";
import { emptyMarks } from "./empty.ts";
import { annotationsDigest, entryFor, isRecorded, keyMarks, witnessOf } from "./entries.ts";
import { baseOf, digestOfGroup, expiryOfGroup, type Group, possibleGroups, witnessOfGroup } from "./groups.ts";
import type { Digests, Entry, RecordedSources } from "./schema.ts";
import { parseMarks } from "./syntax.ts";
import { valueDigests } from "./values.ts";

export const mostMembers = 50;
/** Leaves room under `largestStamp` for every other field at its longest. */
const largestRecord = 12_500;

const empty: RecordedSources = { rules: [], sources: {} };

export interface Keeping {
  /** Says which of the stamp's rules and entries stay although no dependency has them. */
  isKept?: (id: string) => boolean;
  home?: string;
  /** Another install may be keeping the same stamp. */
  isContested?: boolean;
}

/** The part of a stamp that says what the workload consumes now, and its composite hash. */
export function recordedSourcesOf(
  rules: Rule[],
  dependencies: Dependency[],
  previous: RecordedSources | undefined = empty,
  { policy, key, install, isGuest, inspections }: DecisionContext,
  { isKept = () => false, home, isContested }: Keeping = {},
): { hash: string; recorded: RecordedSources } {
  const groups = possibleGroups(rules, dependencies, policy);
  const isOthers = (id: string): boolean => !policy.sourceKinds.includes(splitSourceId(id).kind);
  const isOthersView = (id: string): boolean => groups.some((group) => group.base === baseOf(id) && group.id !== id);
  const present = new Set(dependencies.map(({ id }) => id));
  // Another install may look after what a flag hides from this one.
  const others: RecordedSources = {
    rules: previous.rules.filter((id) => isOthers(id) || isKept(id)),
    sources: picked(previous.sources, (id) => isOthers(id) || (isKept(id) && !present.has(id))),
    groups: picked(previous.groups ?? {}, (id) => isOthers(id) || isOthersView(id)),
  };
  const entries = dependencies.flatMap((dependency) => {
    const entry = fullEntry(dependency, previous.sources[dependency.id], policy, key, inspections);
    return entry ? [{ dependency, entry }] : [];
  });

  const build = (folded: Group[], keep: RecordedSources, trim: (entry: Entry) => Entry): RecordedSources => {
    const foldedRules = new Set(folded.flatMap((group) => group.rules.map(({ id }) => id)));
    const isFolded = ({ id }: Rule): boolean => foldedRules.has(id);
    const listed = rules.filter((rule) => isListed(rule) && !isFolded(rule) && !isOthers(rule.id));
    const single = entries
      .filter(({ dependency }) => !dependency.rules.every(isFolded))
      .map(({ dependency, entry }) => [dependency.id, trim(entry)] as const);
    const grouped = [
      ...Object.entries(keep.groups ?? {}),
      ...folded.map((group) => [group.id, groupEntry(group, policy, key)] as const),
    ];
    return {
      rules: unique([...keep.rules, ...listed.map(({ id }) => id)]).sort(compareText),
      sources: sorted([...Object.entries(keep.sources), ...single]),
      groups: grouped.length > 0 ? sorted(grouped) : undefined,
      flags: isContested ? undefined : policy.id,
      // While this is set, neither install takes the other's entries out.
      contested: isContested || undefined,
      home,
      install: isGuest ? undefined : install,
    };
  };

  const large = groups.filter(({ wholeKind, members }) => !wholeKind && members.length > mostMembers);
  const wholeKinds = groups.filter(({ wholeKind }) => wholeKind);
  const recorded =
    ifItFits({ waived: waivedDigests(dependencies, previous, key), ...build(large, others, (entry) => entry) }) ??
    ifItFits(build(large, others, withoutValues)) ??
    ifItFits(build(large, others, withoutMarks)) ??
    ifItFits(build(wholeKinds, others, withoutMarks)) ??
    build(wholeKinds, empty, withoutMarks);

  const everyEntry = [...Object.entries(others.sources), ...entries.map((e) => [e.dependency.id, e.entry] as const)];
  const digests = everyEntry.flatMap(([id, entry]) => (isRecorded(entry) ? [[id, entry.digest] as const] : []));
  return { hash: compositeHash(Object.fromEntries(digests)), recorded };
}

/** What ignored, excluded and unmatched sources held when last looked at, to tell whether they differ once they count. */
function waivedDigests(
  dependencies: Dependency[],
  previous: RecordedSources,
  key: Key | undefined,
): RecordedSources["waived"] {
  const digests = dependencies.flatMap(({ id, status, source, keys }) => {
    if (!source || !["ignored", "excluded", "unmatched"].includes(status)) return [];
    const entry = previous.sources[id];
    const earlier = isRecorded(entry)
      ? { digest: entry.digest, key: entry.key, sealed: entry.sealed }
      : previous.waived?.[id];
    return [[id, earlier ?? { digest: digestOf(source, keys, { key }), key: keyFor(source.kind, key)?.id }] as const];
  });
  return digests.length > 0 && digests.length <= mostMembers ? sorted(digests) : undefined;
}

export function fullEntry(
  dependency: Dependency,
  previous: Entry | undefined,
  policy: SelectionPolicy,
  ownKey?: Key,
  inspections?: DecisionContext["inspections"],
): Entry | undefined {
  const key = keyFor(dependency.kind, ownKey);
  const entry = entryFor(dependency, previous, { key });
  if (!isUsed(dependency) || !isRecorded(entry) || entry === previous) return entry;
  const { source, keys, rules, reference } = dependency;
  const isByPattern = rules.some((rule) => rule.type === "name" && !rule.pattern.literal);
  const wasMounted = reference !== undefined || (isRecorded(previous) && previous.mounted);
  return {
    key: key?.id,
    keyMarks: keyMarks(dependency),
    // The version that a rollback goes to is not parsed, and the correction must still be held to its format.
    parses: parseMarks(dependency, inspections?.get(source)) ?? (isRecorded(previous) ? previous.parses : undefined),
    emptyMarks: emptyMarks(dependency),
    values: valueDigests(dependency, { key }),
    immutable: source.immutable || undefined,
    expiresAt: expiryOf(source, keys),
    writtenAt: contentOf(source, keys).written?.at,
    mounted: (isByPattern && wasMounted) || undefined,
    annotations: annotationsDigest([dependency], policy, { key }),
    ...entry,
    ...(isConfidential(source.kind) && witnessOf(source)),
  };
}

function groupEntry(group: Group, policy: SelectionPolicy, ownKey: Key | undefined): Digests {
  const key = keyFor(group.kind, ownKey);
  const { object, version } = witnessOfGroup(group);
  return {
    digest: digestOfGroup(group, { key }),
    key: key?.id,
    annotations: annotationsDigest(group.members, policy, { key }),
    object,
    version: key && version,
    expiresAt: expiryOfGroup(group),
  };
}

function withoutValues(entry: Entry): Entry {
  return isRecorded(entry) ? { ...entry, values: undefined, writtenAt: undefined } : entry;
}

function withoutMarks(entry: Entry): Entry {
  return isRecorded(entry)
    ? {
        ...entry,
        values: undefined,
        writtenAt: undefined,
        keyMarks: undefined,
        parses: undefined,
        emptyMarks: undefined,
      }
    : entry;
}

function ifItFits(recorded: RecordedSources): RecordedSources | undefined {
  return Buffer.byteLength(JSON.stringify(recorded)) <= largestRecord ? recorded : undefined;
}

function picked<T>(record: Record<string, T>, wanted: (id: string) => boolean): Record<string, T> {
  return Object.fromEntries(Object.entries(record).filter(([id]) => wanted(id)));
}

function sorted<T>(entries: (readonly [string, T])[]): Record<string, T> {
  return Object.fromEntries(entries.toSorted(([a], [b]) => compareText(a, b)));
}
