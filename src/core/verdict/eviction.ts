import { compareText } from "../../util/lists.ts";
import type { Pod } from "../model/workload.ts";
import type { Decision } from "./decision.ts";

/**
 * The one pod to evict now, if the last one's replacement is serving. Passes that overlap choose the same pod, so
 * they cannot take down two.
 */
export function nextToEvict({ subject, rollout }: Decision): Pod | undefined {
  const { pods, oldPods } = rollout ?? {};
  if (!pods || !oldPods || pods.length < subject.workload.progress.wanted) return undefined;
  if (pods.some((pod) => !pod.ready && !oldPods.includes(pod))) return undefined;
  // One that is not serving costs nothing to lose. After that, a StatefulSet's order: the highest ordinal first.
  return oldPods.toSorted(
    (a, b) => Number(a.ready) - Number(b.ready) || b.name.length - a.name.length || compareText(b.name, a.name),
  )[0];
}
