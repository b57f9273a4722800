import { isDeepStrictEqual } from "node:util";
import { deployment } from "../core/kinds/apps.ts";
import { gitHashKey } from "../core/model/names.ts";
import { isFields } from "../core/model/objects.ts";
import { unchanged, type Verdict } from "../core/model/outcome.ts";
import { pathOf } from "../core/model/workload.ts";
import { describeMissing, missingFor } from "../core/selection/dependencies.ts";
import { workloadParser } from "../core/selection/managed-workload.ts";
import type { Manifest } from "../repo/manifests/manifest.ts";
import { dig } from "../repo/manifests/tree.ts";
import { groupBy, unique } from "../util/lists.ts";
import { abridged } from "../util/text.ts";
import { changesBetween, type DiffPolicy, type Side, type SourceChange } from "./changes.ts";
import {
  type Findings,
  fromUnread,
  fromUnrendered,
  type ManifestOutcome,
  type NotAnalysed,
  type Notes,
  outcomeAt,
} from "./findings.ts";
import type { Inventory, WorkloadManifest } from "./inventory.ts";
import type { Unrendered } from "./unrendered.ts";

/** What going from one tree to the other will do to each opted-in workload of the new one. */
export function preview(before: Inventory, after: Inventory, policy: DiffPolicy): Omit<Findings, keyof Notes> {
  const earlierOf = matchWorkloads(before.workloads, after.workloads);
  const workloads = after.workloads.flatMap((workload): ManifestOutcome[] => {
    const { manifest, managed } = workload;
    if (!managed) return [];
    const earlier = earlierOf(workload);
    const answer = (outcome: Verdict["outcome"], cause: string, reason: string): ManifestOutcome[] => [
      outcomeAt(manifest, { outcome, cause, reason, changed: [] }),
    ];
    if (managed.invalid) return answer("invalid", "annotation", managed.invalid);
    if (!earlier) return answer("adopted", "new", "it is new");

    const versions = earlier.managed ? [earlier.managed, managed] : [managed];
    const then = { managed: earlier.managed, view: before.catalog.view(earlier, versions) };
    const now = { managed, view: after.catalog.view(workload, versions) };
    const changes = changesBetween(then, now, policy);
    const verdict = missingSourceVerdict(then, now, policy) ?? verdictOn(changes, earlier, workload);
    const keys = changes.filter(({ keys }) => keys.length > 0).map(({ id, keys }) => [id, keys] as const);
    return [{ ...outcomeAt(manifest, verdict), keys: keys.length > 0 ? Object.fromEntries(keys) : undefined }];
  });

  const stillUnread = new Set(after.unread.map(({ where }) => where));
  const repaired = before.unread.filter(({ where, state }) => state !== "left" && !stillUnread.has(where));
  const notAnalysed = [
    ...after.unrendered.map((unrendered) => predictUnrendered(unrendered, before, after, policy)),
    ...after.unread.map(fromUnread),
    ...repaired.map(({ where, reason }) => ({
      path: where,
      reason: `cannot be compared, because it was unreadable before the change: ${reason}`,
    })),
  ];
  return { workloads, notAnalysed };
}

/** A source that is in neither revision is assumed to be created outside the repository. */
function missingSourceVerdict(then: Side, now: Required<Side>, policy: DiffPolicy): Verdict | undefined {
  const already = new Set(missingFor(then.managed ?? now.managed, then.view, policy).map(describeMissing));
  const missing = missingFor(now.managed, now.view, policy).filter(
    (each) => !already.has(describeMissing(each)) && (each.key !== undefined || then.view.found.has(each.id)),
  );
  if (missing.length === 0) return undefined;
  const reason = `its pods require ${abridged(missing.map(describeMissing))}, which will be missing`;
  return { outcome: "blocked", cause: "missing-source", reason, changed: unique(missing.map(({ id }) => id)) };
}

function verdictOn(
  changes: SourceChange[],
  earlier: WorkloadManifest,
  { template, manifest }: WorkloadManifest,
): Verdict {
  const changed = changes.map(({ id }) => id);
  const what = abridged(changes.map(({ text }) => text));
  if (changes.length === 0) {
    const [then, now] = [earlier.template, template].map(({ metadata }) => metadata?.annotations?.[gitHashKey]);
    return then === now
      ? { outcome: "current", cause: unchanged, reason: "nothing changed", changed }
      : { outcome: "restamped", cause: "git-hash", reason: `${gitHashKey} changed, which rolls it`, changed };
  }
  if (dig(manifest.object, "spec", "replicas") === 0) {
    return { outcome: "restamped", cause: "no-pods", reason: `${what}, and it has no pods`, changed };
  }
  if (!isDeepStrictEqual(withoutEmpty(earlier.template), withoutEmpty(template))) {
    return { outcome: "restamped", cause: "template", reason: `${what}, and its pod template changes anyway`, changed };
  }
  const isProbable = changes.every((change) => change.isProbable);
  return {
    outcome: "restarted",
    cause: isProbable ? "probable" : "changed",
    reason: isProbable ? `probably: ${what}` : what,
    changed,
  };
}

/** `annotations: {}` and no annotations are the same template. */
function withoutEmpty(value: unknown): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value.map(withoutEmpty) : undefined;
  if (!isFields(value)) return value;
  const entries = Object.entries(value)
    .map(([key, item]) => [key, withoutEmpty(item)] as const)
    .filter(([, item]) => item !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** Finds a workload's old version: the one in the same file, or else one with its name whose file no longer has it. */
function matchWorkloads(
  before: WorkloadManifest[],
  after: WorkloadManifest[],
): (workload: WorkloadManifest) => WorkloadManifest | undefined {
  const placeOf = (manifest: Manifest): string => `${pathOf(manifest)} ${manifest.where}`;
  const inPlace = new Map(before.map((workload) => [placeOf(workload.manifest), workload]));
  const places = new Set(after.map(({ manifest }) => placeOf(manifest)));
  const moved = groupBy(
    before.filter(({ manifest }) => !places.has(placeOf(manifest))),
    ({ manifest }) => pathOf(manifest),
  );
  return ({ manifest }) => inPlace.get(placeOf(manifest)) ?? moved.get(pathOf(manifest))?.shift();
}

/**
 * Whether something that cannot be rendered will probably restart. The usual rules judge a placeholder workload
 * with the annotations found in it, whose pod refers to every name found in it.
 */
function predictUnrendered(
  unrendered: Unrendered,
  before: Inventory,
  after: Inventory,
  policy: DiffPolicy,
): NotAnalysed {
  const entry = fromUnrendered(unrendered);
  const { annotations, names, where } = unrendered;
  const envFrom = names.flatMap((name) => [
    { configMapRef: { name, optional: true } },
    { secretRef: { name, optional: true } },
  ]);
  const placeholder = {
    metadata: { name: "", annotations },
    spec: { template: { spec: { containers: [{ envFrom }] } } },
  };
  const { managed } = workloadParser(policy)(deployment, placeholder);
  const isNew = !before.unrendered.some((earlier) => identity(earlier) === identity(unrendered));
  if (!managed || isNew) return entry;

  const duplicates = after.unrendered.flatMap((other) =>
    other.where !== where && other.manifest && identity(other) === identity(unrendered) ? other.manifest : [],
  );
  const changes = (unrendered.namespace ? [unrendered.namespace] : after.catalog.namespaces()).flatMap((namespace) => {
    const manifest = { origin: unrendered.manifest?.origin ?? ({ type: "file" } as const), where, namespace };
    const [then, now] = [before, after].map(({ catalog }) => ({
      managed,
      view: catalog.view({ manifest, duplicates }, [managed]),
    }));
    return changesBetween(then!, now!, policy);
  });
  if (changes.length === 0) return entry;
  const reason = `will probably restart: ${abridged(changes.map(({ text }) => text))}`;
  return { ...entry, reason, changed: changes.map(({ id }) => id) };
}

function identity({ manifest, where }: Unrendered): string {
  return manifest ? pathOf(manifest) : where;
}
