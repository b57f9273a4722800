import { isDeepStrictEqual } from "node:util";
import { type Change, describeChanges } from "../core/model/change.ts";
import type { SelectionPolicy, VerdictPolicy } from "../core/model/policy.ts";
import { contentOf, type SourceId } from "../core/model/source.ts";
import { dependenciesOf, type Dependency, sharedIdOf } from "../core/selection/dependencies.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { isListed } from "../core/selection/rules.ts";
import { compare } from "../core/stamp/diff.ts";
import { fullEntry } from "../core/stamp/record.ts";
import type { RecordedSources } from "../core/stamp/schema.ts";
import { valuesOf } from "../core/stamp/source.ts";
import { compareText, unique } from "../util/lists.ts";
import { abridged } from "../util/text.ts";
import { maySupply, type SourceView } from "./catalog.ts";
import type { KeyChanges } from "./findings.ts";
import type { ManifestPolicy } from "./inventory.ts";

export type DiffPolicy = ManifestPolicy & Pick<VerdictPolicy, "reloadOnCreate" | "reloadOnDelete">;

/** One workload on one side of a comparison. */
export interface Side {
  managed?: ManagedWorkload;
  view: SourceView;
}

export interface SourceChange {
  id: SourceId;
  /** The keys in use that were edited, added or removed. */
  keys: string[];
  keyChanges?: KeyChanges;
  /** As a pass would see it. */
  change?: Change;
  text: string;
  /** An operator makes the source, and its inputs changed, so the content has probably changed too. */
  isProbable: boolean;
}

/** What a pass would find, had it stamped the workload as it was and then seen it as it is. */
export function changesBetween(then: Side, now: Required<Side>, policy: DiffPolicy): SourceChange[] {
  const before = then.managed ? dependenciesOf(then.managed, then.view, policy) : [];
  const after = dependenciesOf(now.managed, now.view, policy);
  const drift = compare(
    then.managed && recordSources(then.managed, before, policy),
    now.managed.rules,
    after,
    { policy },
    { references: now.managed.references },
  );
  const withoutConsent = new Set(before.filter(({ status }) => status === "unshared").map(({ id }) => id));

  // A pass has no digest to compare for these, and goes by the source having been written after the pods started.
  const written = drift.firstSight.flatMap(({ id, source, keys }): Change[] => {
    const old = then.view.found.get(id) ?? then.view.shared?.sources.find((each) => sharedIdOf(each) === id);
    if (!old) return [{ id, how: "appeared" }];
    return old.hidden || contentOf(old, keys).fingerprint === contentOf(source, keys).fingerprint
      ? []
      : [{ id, how: "edited" }];
  });

  const inUse = new Map([...before, ...after].map(({ id, keys }) => [id, keys]));
  const certain = [...drift.changes, ...written]
    .filter(({ id }) => !withoutConsent.has(id))
    .flatMap((change) => certainChange(change, change.keys ?? inUse.get(change.id), then.view, now.view) ?? []);
  const probable = counting(now.managed, after).flatMap(({ id }) => {
    const text = certain.some((change) => change.id === id)
      ? undefined
      : (producerChange(id, then.view, now.view, policy) ?? newMerge(id, before, then.view, now.view));
    return text ? { id, keys: [], text, isProbable: true } : [];
  });
  return [...certain, ...probable];
}

/** A change with the keys that it touches. There is none if its keys only move to an ExternalSecret. */
function certainChange(
  change: Change,
  inUse: string[] | undefined,
  then: SourceView,
  now: SourceView,
): SourceChange | undefined {
  const { id, how } = change;
  const { changed, added, removed: gone } = changedKeys(id, inUse, then, now);
  const removed = gone.filter((key) => !isTakenOver(id, key, then, now));
  const keys = [...changed, ...added, ...removed].sort(compareText);
  if (how === "edited" && gone.length > 0 && keys.length === 0) return undefined;

  const marked = [...changed, ...added.map((key) => `${key} added`), ...removed.map((key) => `${key} removed`)];
  const detail = how === "edited" && marked.length > 0 ? ` (${abridged(marked, 5)})` : "";
  return {
    id,
    keys,
    keyChanges: { added, changed, removed },
    change: { ...change, source: change.source ?? now.found.get(id), keys },
    text: describeChanges([change]) + detail,
    isProbable: false,
  };
}

/** What makes an operator write other values to a source, if anything does. */
function producerChange(id: SourceId, then: SourceView, now: SourceView, policy: DiffPolicy): string | undefined {
  const [before = [], after = []] = [then.producers.get(id), now.producers.get(id)];
  const texts = after.flatMap(({ manifest: { kind }, inputs, templates }) => {
    const old = before.filter(({ manifest }) => manifest.kind === kind);
    if (!then.declared.has(id)) return policy.reloadOnCreate ? `the ${kind} of ${id} appeared` : [];
    // A Secret that only moves to another operator is meant to keep its values.
    if (old.length === 0) return [];
    const same = old.filter((each) => isDeepStrictEqual(each.inputs, inputs));
    if (same.length === 0) return `the ${kind} of ${id} changed`;
    if (same.some((each) => isDeepStrictEqual(each.templates, templates))) return [];
    return `the template of ${id} changed, which takes effect at its ${kind}'s next refresh`;
  });
  return texts[0];
}

/** Whether an ExternalSecret with `Merge` starts to write a key that the Secret's own manifest no longer has. */
function isTakenOver(id: SourceId, key: string, then: SourceView, now: SourceView): boolean {
  const isMerged = (view: SourceView): boolean =>
    (view.producers.get(id) ?? []).some((each) => each.patch && maySupply(each, key));
  return isMerged(now) && !isMerged(then);
}

/** A first ExternalSecret with `Merge` changes a Secret for the workloads that already took all of its keys. */
function newMerge(id: SourceId, before: Dependency[], then: SourceView, now: SourceView): string | undefined {
  const [old, dependency] = [then.declared.get(id), before.find((each) => each.id === id)];
  if (!old || !dependency || then.producers.get(id)?.some(({ patch }) => patch)) return undefined;
  const isNew = (key: string): boolean => (dependency.keys?.includes(key) ?? true) && !maySupply(old, key);
  const merge = now.producers
    .get(id)
    ?.find(({ patch, keys }) => patch && (keys ? keys.some(isNew) : dependency.keys === undefined));
  if (!merge) return undefined;
  const keys = merge.keys ? abridged(merge.keys.filter(isNew)) : "its keys";
  return `a new ${merge.manifest.kind} adds ${keys} to ${id}`;
}

/** Why some of a workload's sources may change though the manifests do not show it. */
export function doubtsAbout(then: Side, now: Required<Side>, policy: DiffPolicy): string[] {
  return counting(now.managed, dependenciesOf(now.managed, now.view, policy)).flatMap(({ id, keys }) => {
    const kindsIn = ({ view }: Side): string[] => (view.producers.get(id) ?? []).map(({ manifest }) => manifest.kind);
    const producer = kindsIn(now).find((kind) => !kindsIn(then).includes(kind));
    if (producer && then.view.declared.has(id))
      return `${id} is now written by its ${producer}, whose values cannot be known`;
    const volatile =
      now.view.declared.get(id)?.manifest.volatileKeys?.filter((key) => keys?.includes(key) ?? true) ?? [];
    if (volatile.length === 0) return [];
    return `the value of ${id} (${abridged(volatile)}) cannot be known, since its chart makes it at random or keeps it with lookup`;
  });
}

/** The dependencies that the workload does not ignore or exclude. */
function counting({ rules }: ManagedWorkload, dependencies: Dependency[]): Dependency[] {
  return dependencies.filter(
    ({ id, source, status }) =>
      !source?.ignored && !rules.excluded.has(id) && status !== "unshared" && status !== "unmatched",
  );
}

/** The dependencies that an operator creates. */
export function externalOf(
  managed: ManagedWorkload,
  dependencies: Dependency[],
  { declared }: SourceView,
): Dependency[] {
  return counting(managed, dependencies).filter(({ id }) => declared.get(id)?.form === "external");
}

/** The digests that a pass would record. A real stamp has a size limit and may group sources; this lists them all. */
function recordSources(
  { rules }: ManagedWorkload,
  dependencies: Dependency[],
  policy: SelectionPolicy,
): RecordedSources {
  const entries = dependencies.flatMap((dependency) => {
    const entry = fullEntry(dependency, undefined, policy);
    return entry ? [[dependency.id, entry] as const] : [];
  });
  return { rules: rules.all.filter(isListed).map(({ id }) => id), sources: Object.fromEntries(entries) };
}

function changedKeys(id: SourceId, inUse: string[] | undefined, ...views: [SourceView, SourceView]): KeyChanges {
  const [then, now] = views.map(({ declared }) => {
    const source = declared.get(id);
    return new Map(
      [...(source ? valuesOf(source.kind, source.object) : [])].map(([key, value]) => [key, Buffer.from(value)]),
    );
  });
  const keys = unique([...then!.keys(), ...now!.keys()])
    .filter((key) => (inUse?.includes(key) ?? true) && !isDeepStrictEqual(then!.get(key), now!.get(key)))
    .sort(compareText);
  return {
    added: keys.filter((key) => !then!.has(key)),
    changed: keys.filter((key) => then!.has(key) && now!.has(key)),
    removed: keys.filter((key) => !now!.has(key)),
  };
}
