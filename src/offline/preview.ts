import { isDeepStrictEqual } from "node:util";
import { gitHashKey } from "../core/model/names.ts";
import { isFields } from "../core/model/objects.ts";
import { unchanged, type Verdict } from "../core/model/outcome.ts";
import { pathOf } from "../core/model/workload.ts";
import { describeMissing, missingFor } from "../core/selection/dependencies.ts";
import type { Manifest } from "../repo/manifests/manifest.ts";
import { dig } from "../repo/manifests/tree.ts";
import { groupBy, unique } from "../util/lists.ts";
import { abridged } from "../util/text.ts";
import { changesBetween, type DiffPolicy, type Side, type SourceChange } from "./changes.ts";
import { type Findings, fromUnread, type Located, located, type Notes } from "./findings.ts";
import { guessAt } from "./guess.ts";
import type { Defined, Inventory } from "./inventory.ts";

/** What going from one tree to the other will do to each opted-in workload of the new one. */
export function preview(before: Inventory, after: Inventory, policy: DiffPolicy): Omit<Findings, keyof Notes> {
  const earlierOf = pairing(before.workloads, after.workloads);
  const workloads = after.workloads.flatMap((workload): Located[] => {
    const { manifest, managed } = workload;
    if (!managed) return [];
    const earlier = earlierOf(workload);
    const answer = (outcome: Verdict["outcome"], cause: string, reason: string): Located[] => [
      located(manifest, { outcome, cause, reason, changed: [] }),
    ];
    if (managed.invalid) return answer("invalid", "annotation", managed.invalid);
    if (!earlier) return answer("adopted", "new", "it is new");

    const versions = earlier.managed ? [earlier.managed, managed] : [managed];
    const then = { managed: earlier.managed, view: before.catalog.view(earlier, versions) };
    const now = { managed, view: after.catalog.view(workload, versions) };
    const changes = changesBetween(then, now, policy);
    const verdict = removal(then, now, policy) ?? verdictOn(changes, earlier, workload);
    const keys = changes.filter(({ keys }) => keys.length > 0).map(({ id, keys }) => [id, keys] as const);
    return [{ ...located(manifest, verdict), keys: keys.length > 0 ? Object.fromEntries(keys) : undefined }];
  });

  const stillUnread = new Set(after.unread.map(({ where }) => where));
  const mended = before.unread.filter(({ where, state }) => state !== "left" && !stillUnread.has(where));
  const notAnalysed = [
    ...after.unrendered.map((unrendered) => guessAt(unrendered, before, after, policy)),
    ...after.unread.map(fromUnread),
    ...mended.map(({ where, reason }) => ({
      path: where,
      reason: `nothing to compare with, since before the change: ${reason}`,
    })),
  ];
  return { workloads, notAnalysed };
}

/** A source that neither tree has lives elsewhere, and is not missing. */
function removal(then: Side, now: Required<Side>, policy: DiffPolicy): Verdict | undefined {
  const already = new Set(missingFor(then.managed ?? now.managed, then.view, policy).map(describeMissing));
  const missing = missingFor(now.managed, now.view, policy).filter(
    (each) => !already.has(describeMissing(each)) && (each.key !== undefined || then.view.found.has(each.id)),
  );
  if (missing.length === 0) return undefined;
  const reason = `its pods require ${abridged(missing.map(describeMissing))}, which will be missing`;
  return { outcome: "blocked", cause: "missing-source", reason, changed: unique(missing.map(({ id }) => id)) };
}

function verdictOn(changes: SourceChange[], earlier: Defined, { template, manifest }: Defined): Verdict {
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
  if (!isDeepStrictEqual(pruned(earlier.template), pruned(template))) {
    return { outcome: "restamped", cause: "template", reason: `${what}, and its pod template changes anyway`, changed };
  }
  const isGuess = changes.every((change) => change.isGuess);
  return {
    outcome: "restarted",
    cause: isGuess ? "probable" : "changed",
    reason: isGuess ? `probably: ${what}` : what,
    changed,
  };
}

/** `annotations: {}` and no annotations are the same template. */
function pruned(value: unknown): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value.map(pruned) : undefined;
  if (!isFields(value)) return value;
  const entries = Object.entries(value)
    .map(([key, item]) => [key, pruned(item)] as const)
    .filter(([, item]) => item !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** The same workload in the old tree: the one in the same place, else one that has left its place. */
function pairing(before: Defined[], after: Defined[]): (workload: Defined) => Defined | undefined {
  const placeOf = (manifest: Manifest): string => `${pathOf(manifest)} ${manifest.where}`;
  const inPlace = new Map(before.map((workload) => [placeOf(workload.manifest), workload]));
  const places = new Set(after.map(({ manifest }) => placeOf(manifest)));
  const moved = groupBy(
    before.filter(({ manifest }) => !places.has(placeOf(manifest))),
    ({ manifest }) => pathOf(manifest),
  );
  return ({ manifest }) => inPlace.get(placeOf(manifest)) ?? moved.get(pathOf(manifest))?.shift();
}
