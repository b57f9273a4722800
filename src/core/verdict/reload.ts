// When a change can be reloaded in place, which files show that it has arrived, and how a reload is going.

import { wholeSecond } from "../../util/duration.ts";
import { type Change, type Exposure, exposureOf, keysAtStake, keysOverlap } from "../model/change.ts";
import { settingKeys } from "../model/names.ts";
import type { SelectionPolicy, VerdictPolicy } from "../model/policy.ts";
import { strategyNamed, type StrategyTraits } from "../model/strategy.ts";
import type { Pod, PodReload } from "../model/workload.ts";
import type { ManagedWorkload } from "../selection/managed-workload.ts";
import type { LiveMount, ReloadPlan } from "../selection/reload-plan.ts";
import type { Settings } from "../selection/settings.ts";
import type { Failure } from "../stamp/state.ts";
import { valueHashOf } from "../stamp/values.ts";

export type ReloadChoice = { strategy: StrategyTraits; whyNot?: undefined } | { strategy?: undefined; whyNot: string };

/** `undefined` for a workload that has not asked for reloads. */
export function chooseReload(
  changes: Change[],
  workload: ManagedWorkload,
  policy: SelectionPolicy & Pick<VerdictPolicy, "delegate">,
): ReloadChoice | undefined {
  const { reload: plan, settings } = workload;
  if (!plan) return undefined;
  const strategy = strategyNamed(policy.strategies, settings.strategy!);
  const whyNot = !policy.allowReload?.includes(strategy.name)
    ? `--allow-reload does not name ${strategy.name}`
    : policy.delegate
      ? "this install hands its restarts to another system"
      : (plan.refusal ?? changes.map((change) => whyUnseen(change, plan, settings)).find(Boolean));
  return whyNot ? { whyNot } : { strategy };
}

/** Why a running process cannot be shown this change. */
function whyUnseen(change: Change, plan: ReloadPlan, settings: Settings): string | undefined {
  const { id, source, keys, replacedImmutable } = change;
  if (!source || change.how === "left" || change.how === "annotated")
    return `no mounted file shows what became of ${id}`;
  if (source.immutable || replacedImmutable) return `${id} is immutable, so the kubelet never updates it`;
  const fixed = plan.fixed.find((use) => use.id === id && keysOverlap(use.keys, keysAtStake(change)));
  if (fixed) return `a running process cannot see ${id} change: ${fixed.how}`;

  const mounts = mountsShowing(exposureOf(change), plan);
  if (mounts.length === 0) return `no container mounts the changed keys of ${id}`;
  if (!keys && mounts.some(({ items, isAlone }) => !items && !isAlone)) {
    return `the changed keys of ${id} are unknown, and a projected volume would not show one that was removed`;
  }
  const other = mounts.find(({ container }) => container !== plan.container);
  return other && settings.strategy === "signal" && !settings.signal?.container
    ? `the container ${other.container} mounts ${id}, and ${settingKeys.signal} names no container`
    : undefined;
}

function mountsShowing(exposure: Exposure, { mounts }: ReloadPlan): LiveMount[] {
  return mounts.filter(
    ({ id, items }) =>
      id === exposure.id &&
      keysOverlap(
        items?.map(({ key }) => key),
        keysAtStake(exposure),
      ),
  );
}

/** A path in a container, and what is there once the kubelet has brought the new config. */
export interface ExpectedFile {
  container: string;
  path: string;
  /** The start of the file's SHA-256, the empty string for no file, or the number of entries of a folder. */
  expected: string | number;
}

/** Their paths go into a URL. */
const mostFiles = 256;

/** `undefined` where this pod does not mount one of the sources, as one from an earlier template may not. */
export function expectedFiles(exposures: Exposure[], plan: ReloadPlan): ExpectedFile[] | undefined {
  const lists = exposures.map((exposure) => {
    const { source, keys } = exposure;
    const all = mountsShowing(exposure, plan);
    if (!source || all.length === 0) return undefined;
    // Containers that mount the same volume see the same files, and the one to reload is the likeliest to have a shell.
    const own = all.filter(({ container }) => container === plan.container);
    return (own.length > 0 ? own : all).flatMap(({ container, path: mountPath, items }): ExpectedFile[] => {
      // `..data` is the kubelet's link to the volume's own files, whatever else is mounted beside them.
      const folder = `${mountPath}/..data`;
      const files =
        items?.filter(({ key }) => keys?.includes(key) ?? true) ??
        (keys ?? source.keys).map((key) => ({ key, path: key }));
      return [
        ...files.map(({ key, path = key }) => ({
          container,
          path: `${folder}/${path}`,
          expected: valueHashOf(source, key),
        })),
        ...(keys || items ? [] : [{ container, path: folder, expected: source.keys.length }]),
      ];
    });
  });
  const files = lists.flatMap((list) => list ?? []);
  return lists.includes(undefined) || files.length === 0 || files.length > mostFiles ? undefined : files;
}

/** How far the reload with this count has come on the pod. */
export function stepOn({ reload }: Pod, count: number | undefined): PodReload | undefined {
  return reload?.count === count ? reload : undefined;
}

/** The pod whose reload has begun or, if there is none, the first of the others. */
export function nextToReload(stalePods: Pod[], count: number | undefined): Pod | undefined {
  return stalePods.find((pod) => stepOn(pod, count)) ?? stalePods[0];
}

/** How a pod took the reload badly, if one did. */
export function reloadFailure(pods: Pod[], count: number): Failure | undefined {
  for (const pod of pods) {
    const step = stepOn(pod, count);
    if (!step || step.step === "prompted") continue;
    // A pod's times are rounded down to their second.
    const since = wholeSecond(step.at);
    if ((pod.lastCrash?.at ?? 0) >= since)
      return { failure: "crash-loop", detail: `the pod ${pod.name} ended after its reload` };
    if (!pod.ready && (pod.readyChangedAt ?? 0) >= since)
      return { failure: "deadline", detail: `the reload made the pod ${pod.name} unready` };
  }
  return undefined;
}
