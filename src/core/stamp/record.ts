import { second } from "../../util/duration.ts";
import { extend } from "../../util/extend.ts";
import { compareText, unique } from "../../util/lists.ts";
import type { DecisionContext, SelectionPolicy } from "../model/policy.ts";
import { contentOf, isConfidential, splitSourceId } from "../model/source.ts";
import { type Dependency, isUsed } from "../selection/dependencies.ts";
import { isListed, type Rule } from "../selection/rules.ts";
import { compositeHash, digestOf, stableDigestOf } from "./digest.ts";
import { annotationsDigest, entryFor, isRecorded, keyMarks } from "./entries.ts";
import { baseOf, digestsOfGroup, type Group, possibleGroups } from "./groups.ts";
import type { Entry, RecordedSources } from "./schema.ts";
import { valueDigests } from "./values.ts";

export const mostMembers = 50;
/** Leaves room under `largestStamp` for every other field at its longest. */
const largestRecord = 12_500;

const empty: RecordedSources = { rules: [], sources: {} };

export interface Keeping {
  /** Says which of the stamp's rules and entries stay although no dependency has them. */
  isKept?: (id: string) => boolean;
  of?: string;
  /** Another install may be keeping the same stamp. */
  isContested?: boolean;
}

/** The part of a stamp that says what the workload consumes now, and its composite hash. */
export function recordedSourcesOf(
  rules: Rule[],
  dependencies: Dependency[],
  previous: RecordedSources | undefined = empty,
  { policy, key }: DecisionContext,
  { isKept = () => false, of, isContested }: Keeping = {},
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
    const entry = fullEntry(dependency, previous.sources[dependency.id], policy, key);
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
      ...folded.map(
        (g) => [g.id, { ...digestsOfGroup(g, key), annotations: annotationsDigest(g.members, policy) }] as const,
      ),
    ];
    return {
      rules: unique([...keep.rules, ...listed.map(({ id }) => id)]).sort(compareText),
      sources: sorted([...Object.entries(keep.sources), ...single]),
      groups: grouped.length > 0 ? sorted(grouped) : undefined,
      // This matches neither install, so that neither takes the other's entries out.
      by: isContested ? "both" : policy.id,
      of,
    };
  };

  const large = groups.filter(({ wholeKind, members }) => !wholeKind && members.length > mostMembers);
  const wholeKinds = groups.filter(({ wholeKind }) => wholeKind);
  const recorded =
    ifItFits(
      extend(
        build(large, others, (entry) => entry),
        { waived: waivedDigests(dependencies, previous) },
      ),
    ) ??
    ifItFits(build(large, others, withoutValues)) ??
    ifItFits(build(large, others, withoutMarks)) ??
    ifItFits(build(wholeKinds, others, withoutMarks)) ??
    build(wholeKinds, empty, withoutMarks);

  const everyEntry = [...Object.entries(others.sources), ...entries.map((e) => [e.dependency.id, e.entry] as const)];
  const digests = everyEntry.flatMap(([id, entry]) => (isRecorded(entry) ? [[id, entry.digest] as const] : []));
  return { hash: compositeHash(Object.fromEntries(digests)), recorded };
}

/** What ignored and excluded sources held when they were last looked at, to tell whether they differ once they count again. */
function waivedDigests(dependencies: Dependency[], previous: RecordedSources): RecordedSources["waived"] {
  const digests = dependencies.flatMap(({ id, status, source, keys }) => {
    if (!source || (status !== "ignored" && status !== "excluded")) return [];
    const entry = previous.sources[id];
    return [[id, isRecorded(entry) ? entry.digest : (previous.waived?.[id] ?? digestOf(source, keys))] as const];
  });
  return digests.length > 0 && digests.length <= mostMembers ? sorted(digests) : undefined;
}

export function fullEntry(
  dependency: Dependency,
  previous: Entry | undefined,
  policy: SelectionPolicy,
  key?: Uint8Array,
): Entry | undefined {
  const entry = entryFor(dependency, previous);
  if (!isUsed(dependency) || !isRecorded(entry) || entry === previous) return entry;
  // A pass that has no key keeps the stable digest that a pass with one wrote.
  const knownStable = isRecorded(previous) && previous.digest === entry.digest ? previous.twin : undefined;
  const twin =
    key && isConfidential(dependency.kind) ? stableDigestOf(dependency.source, dependency.keys, key) : knownStable;
  const immutable = dependency.source.immutable || undefined;
  const written = contentOf(dependency.source, dependency.keys).written;
  const isByPattern = dependency.rules.some((rule) => rule.type === "name" && !rule.pattern.literal);
  const wasMounted = dependency.reference !== undefined || (isRecorded(previous) && previous.mounted);
  return extend(entry, {
    twin,
    keys: keyMarks(dependency),
    values: valueDigests(dependency),
    immutable,
    at: written && Math.floor(written.at / second),
    mounted: (isByPattern && wasMounted) || undefined,
    annotations: annotationsDigest([dependency], policy),
  });
}

function withoutValues(entry: Entry): Entry {
  return isRecorded(entry) ? { ...entry, values: undefined, at: undefined } : entry;
}

function withoutMarks(entry: Entry): Entry {
  return isRecorded(entry) ? { ...entry, values: undefined, at: undefined, keys: undefined } : entry;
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
