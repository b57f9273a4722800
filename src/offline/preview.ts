import { isDeepStrictEqual } from "node:util";
import { gitHashKey } from "../core/model/names.ts";
import { isFields } from "../core/model/objects.ts";
import { unchanged, type Verdict } from "../core/model/outcome.ts";
import type { Source, SourceId } from "../core/model/source.ts";
import { pathOf } from "../core/model/workload.ts";
import { describeMissing } from "../core/selection/dependencies.ts";
import { whyNotRerun } from "../core/selection/settings.ts";
import { chooseReload } from "../core/verdict/reload.ts";
import type { Comparison } from "../repo/gitops/compare.ts";
import type { Delay } from "../repo/gitops/delays.ts";
import { dig } from "../repo/manifests/tree.ts";
import { groupBy, unique } from "../util/lists.ts";
import { abridged } from "../util/text.ts";
import { missingIn, unlistedIn } from "./catalog.ts";
import { changesBetween, type DiffPolicy, doubtsAbout, type Side, type SourceChange } from "./changes.ts";
import { danglingAfter, type ManifestOutcome, outcomeAt } from "./findings.ts";
import type { WorkloadManifest } from "./inventory.ts";
import { areApart, LocationIndex, mayBeAnotherCluster, placeOf } from "./nearest.ts";
import { danglingNames, type ReviewContext } from "./review.ts";
import { validated } from "./validation.ts";

type PreviewContext = ReviewContext & Pick<Comparison, "delayOf"> & { policy: DiffPolicy };

/** What going from one tree to the other will do to each workload that is opted in, or was. */
export function preview(context: PreviewContext): ManifestOutcome[] {
  const earlierOf = matchWorkloads(context.before.workloads, context.after.workloads);
  return context.after.workloads.flatMap((workload) => outcomeOf(workload, earlierOf(workload), context) ?? []);
}

function outcomeOf(
  workload: WorkloadManifest,
  earlier: WorkloadManifest | undefined,
  context: PreviewContext,
): ManifestOutcome | undefined {
  const { before, after, policy } = context;
  const { manifest, managed } = workload;
  const answer = (
    outcome: Verdict["outcome"],
    cause: string,
    reason: string,
    changed: SourceId[] = [],
  ): ManifestOutcome => outcomeAt(manifest, { outcome, cause, reason, changed });
  if (!managed) {
    const warning = "the change opts it out, so it will no longer restart when its config changes";
    return earlier?.managed && { ...answer("current", "opted-out", "no longer opted in"), warnings: [warning] };
  }
  if (managed.invalid) return answer("invalid", "annotation", managed.invalid);

  const versions = earlier?.managed ? [earlier.managed, managed] : [managed];
  const now = { managed, view: after.catalog.view(workload, versions) };
  const dangling = danglingNames(workload, managed, earlier, now.view, context);
  const withWarnings = (outcome: ManifestOutcome): ManifestOutcome => {
    const warnings = dangling.map(({ text }) => text).filter((text) => text !== outcome.reason);
    if (earlier && outcome.outcome !== "current" && mayBeAnotherCluster(earlier.manifest, manifest))
      warnings.push(`it is taken to have moved from ${earlier.manifest.where}; if this is another cluster, it is new`);
    return warnings.length > 0 ? { ...outcome, warnings } : outcome;
  };
  if (!earlier) return withWarnings(answer("adopted", "new", "it is new"));

  const then = { managed: earlier.managed, view: before.catalog.view(earlier, versions) };
  const changes = changesBetween(then, now, policy);
  const delays = changes.map(({ id }) => {
    const source = now.view.declared.get(id) ?? then.view.declared.get(id);
    return source && context.delayOf(source.manifest);
  });
  // A new pod template that Flux holds back cannot roll the workload for config that arrives at once.
  const isHeld = context.delayOf(manifest)?.isPartial === false && delays.some((delay) => !delay);
  const deployed = isHeld ? { ...workload, template: earlier.template } : workload;
  const expected = verdictOn(changes, earlier, deployed, policy, (id) => now.view.found.get(id));
  const verdict =
    missingSourceVerdict(then, now, policy) ??
    delayed(
      validated(expected, changes, then.view, now.view),
      changes.length > 0 ? delays : [context.delayOf(manifest)],
    );
  const keyed = changes.filter(({ keys }) => keys.length > 0);
  const keys = keyed.length > 0 && {
    keys: Object.fromEntries(keyed.map(({ id, keys }) => [id, keys])),
    keyChanges: Object.fromEntries(keyed.map(({ id, keyChanges }) => [id, keyChanges!])),
  };
  const [required, predecessor] = ["required", "after"].map((type) =>
    dangling.find((each) => each.isCertain && each.type === type),
  );
  if (required && verdict.outcome !== "blocked")
    return withWarnings({ ...answer("blocked", "missing-source", required.text, [required.id]), ...keys });
  if (verdict.cause !== unchanged) return withWarnings({ ...outcomeAt(manifest, verdict), ...keys });
  if (predecessor) return withWarnings(answer("invalid", danglingAfter, predecessor.text));
  const doubts = doubtsAbout(then, now, policy);
  if (doubts.length > 0)
    return withWarnings(answer("current", "unknown", `nothing is known to change: ${abridged(doubts)}`));
  return withWarnings(outcomeAt(manifest, verdict));
}

/** Says when the verdict will come true, if Flux holds back the changes that it rests on. */
function delayed(verdict: Verdict, delays: (Delay | undefined)[]): Verdict {
  const until = delays.find(Boolean)?.until;
  if (until === undefined || verdict.cause === unchanged) return verdict;
  if (delays.some((delay) => delay?.isPartial ?? true))
    return { ...verdict, reason: `${verdict.reason}; part of that may be deployed only when ${until}` };
  const reason = `${verdict.reason}; it will be ${verdict.outcome} when ${until}`;
  return { ...verdict, outcome: "deferred", cause: "not-deployed", reason };
}

/** A source that is in neither revision is assumed to be created outside the repository. */
function missingSourceVerdict(then: Side, now: Required<Side>, policy: DiffPolicy): Verdict | undefined {
  const missingOn = ({ managed = now.managed, view }: Side): ReturnType<typeof missingIn> => [
    ...missingIn(managed, view, policy),
    ...unlistedIn(managed, view),
  ];
  const already = new Set(missingOn(then).map(describeMissing));
  const missing = missingOn(now).filter(
    (each) => !already.has(describeMissing(each)) && (each.key !== undefined || then.view.found.has(each.id)),
  );
  if (missing.length === 0) return undefined;
  const reason = `its pods require ${abridged(missing.map(describeMissing))}, which will be missing`;
  return { outcome: "blocked", cause: "missing-source", reason, changed: unique(missing.map(({ id }) => id)) };
}

function verdictOn(
  changes: SourceChange[],
  earlier: WorkloadManifest,
  { template, manifest, managed }: WorkloadManifest,
  policy: DiffPolicy,
  sourceOf: (id: SourceId) => Source | undefined,
): Verdict {
  const changed = changes.map(({ id }) => id);
  const what = abridged(changes.map(({ text }) => text));
  if (changes.length === 0) {
    const [then, now] = [earlier.template, template].map(({ metadata }) => metadata?.annotations?.[gitHashKey]);
    return then === now
      ? { outcome: "current", cause: unchanged, reason: "nothing changed", changed }
      : { outcome: "restamped", cause: "git-hash", reason: `${gitHashKey} changed, which rolls it`, changed };
  }
  if (whyNotRerun(managed!, policy)) {
    const [cause, effect] = managed!.kind.runs
      ? ["next-run", "its next run reads the new config"]
      : ["not-rerun", "it is not run again"];
    return { outcome: "restamped", cause, reason: `${what}, and ${effect}`, changed };
  }
  if (dig(manifest.object, "spec", "replicas") === 0) {
    return { outcome: "restamped", cause: "no-pods", reason: `${what}, and it has no pods`, changed };
  }
  if (!isDeepStrictEqual(withoutEmpty(earlier.template), withoutEmpty(template))) {
    return { outcome: "restamped", cause: "template", reason: `${what}, and its pod template changes anyway`, changed };
  }
  const reload = chooseReload(
    changes.map(({ id, change }) => change ?? { id, how: "edited", source: sourceOf(id) }),
    managed!,
    policy,
  );
  if (reload?.strategy)
    return { outcome: "reloaded", cause: "changed", reason: `${what}, which it reloads in place`, changed };
  if (reload) {
    const outcome = managed!.settings.reloadFallback === "stale" ? "stale" : "restarted";
    return { outcome, cause: "changed", reason: `${what}; it is not reloaded, because ${reload.whyNot}`, changed };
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

/** Finds a workload's old version: the one in the same place, or else the closest one whose place no longer has it. */
function matchWorkloads(
  before: WorkloadManifest[],
  after: WorkloadManifest[],
): (workload: WorkloadManifest) => WorkloadManifest | undefined {
  const keyOf = ({ manifest }: WorkloadManifest): string => `${pathOf(manifest)} ${placeOf(manifest)}`;
  const inPlace = new Map(before.map((workload) => [keyOf(workload), workload]));
  const places = new Set(after.map(keyOf));
  const gone = groupBy(
    before.filter((workload) => !places.has(keyOf(workload))),
    ({ manifest }) => pathOf(manifest),
  );
  const moved = new Map([...gone].map(([path, same]) => [path, new LocationIndex(same)]));
  const taken = new Set<WorkloadManifest | undefined>();
  return (workload) => {
    const { manifest } = workload;
    const isFree = (old: WorkloadManifest): boolean =>
      !taken.has(old) && !areApart(old.manifest.deployer, manifest.deployer);
    const earlier = inPlace.get(keyOf(workload)) ?? moved.get(pathOf(manifest))?.closest(manifest, isFree)[0];
    taken.add(earlier);
    return earlier;
  };
}
