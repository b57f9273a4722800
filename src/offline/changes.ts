import { isDeepStrictEqual } from "node:util";
import { type Change, describeChanges } from "../core/model/change.ts";
import type { SelectionPolicy, VerdictPolicy } from "../core/model/policy.ts";
import { contentOf, type SourceId } from "../core/model/source.ts";
import { dependenciesOf, type Dependency } from "../core/selection/dependencies.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { compare } from "../core/stamp/diff.ts";
import { entryFor, isListed } from "../core/stamp/entries.ts";
import type { RecordedSources } from "../core/stamp/schema.ts";
import { valuesOf } from "../core/stamp/source.ts";
import { compareText, unique } from "../util/lists.ts";
import { abridged } from "../util/text.ts";
import type { SourceView } from "./catalog.ts";

export type DiffPolicy = SelectionPolicy & Pick<VerdictPolicy, "reloadOnCreate" | "reloadOnDelete">;

/** One workload on one side of a comparison. */
export interface Side {
  managed?: ManagedWorkload;
  view: SourceView;
}

export interface SourceChange {
  id: SourceId;
  /** The keys in use that were edited, added or removed. */
  keys: string[];
  text: string;
  /** An operator makes the source, and its inputs changed, so the content has probably changed too. */
  isProbable: boolean;
}

/** What a pass would find, had it stamped the workload as it was and then seen it as it is. */
export function changesBetween(then: Side, now: Required<Side>, policy: DiffPolicy): SourceChange[] {
  const before = then.managed ? dependenciesOf(then.managed, then.view, policy) : [];
  const after = dependenciesOf(now.managed, now.view, policy);
  const drift = compare(then.managed && recordSources(then.managed, before), now.managed.rules, after, { policy });

  // A pass has no digest to compare for these, and goes by the source having been written after the pods started.
  const written = drift.firstSight.flatMap(({ id, source, keys }): Change[] => {
    const old = then.view.found.get(id);
    if (!old) return [{ id, how: "appeared" }];
    return old.hidden || contentOf(old, keys).fingerprint === contentOf(source, keys).fingerprint
      ? []
      : [{ id, how: "edited" }];
  });

  const inUse = new Map([...before, ...after].map(({ id, keys }) => [id, keys]));
  const certain = [...drift.changes, ...written].map((change) => {
    const keys = changedKeys(change.id, then.view, now.view).filter(
      (key) => inUse.get(change.id)?.includes(key) ?? true,
    );
    const detail = change.how === "edited" && keys.length > 0 ? ` (${abridged(keys, 5)})` : "";
    return { id: change.id, keys, text: describeChanges([change]) + detail, isProbable: false };
  });
  const probable = externalOf(now.managed, after, now.view).flatMap(({ id }) => {
    const [old, { inputs }] = [then.view.declared.get(id), now.view.declared.get(id)!];
    // A Secret that only moves into an ExternalSecret is meant to keep its values.
    const differs = old ? old.form === "external" && !isDeepStrictEqual(old.inputs, inputs) : policy.reloadOnCreate;
    return differs
      ? { id, keys: [], text: `the ExternalSecret of ${id} ${old ? "changed" : "appeared"}`, isProbable: true }
      : [];
  });
  return [...certain, ...probable];
}

/** The dependencies that an operator creates. */
export function externalOf(
  { rules }: ManagedWorkload,
  dependencies: Dependency[],
  { declared }: SourceView,
): Dependency[] {
  return dependencies.filter(
    ({ id, source }) => declared.get(id)?.form === "external" && !source?.ignored && !rules.excluded.has(id),
  );
}

/** The digests that a pass would record. A real stamp has a size limit and may group sources; this lists them all. */
function recordSources({ rules }: ManagedWorkload, dependencies: Dependency[]): RecordedSources {
  const entries = dependencies.flatMap((dependency) => {
    const entry = entryFor(dependency, undefined);
    return entry ? [[dependency.id, entry] as const] : [];
  });
  return { rules: rules.all.filter(isListed).map(({ id }) => id), sources: Object.fromEntries(entries) };
}

function changedKeys(id: SourceId, ...views: [SourceView, SourceView]): string[] {
  const [then, now] = views.map(({ declared }) => {
    const source = declared.get(id);
    return new Map(
      [...(source ? valuesOf(source.kind, source.object) : [])].map(([key, value]) => [key, Buffer.from(value)]),
    );
  });
  return unique([...then!.keys(), ...now!.keys()])
    .filter((key) => !isDeepStrictEqual(then!.get(key), now!.get(key)))
    .sort(compareText);
}
