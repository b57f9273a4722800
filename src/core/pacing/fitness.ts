import { compareText, highest, lowest } from "../../util/lists.ts";
import { rollsByItself } from "../model/strategy.ts";
import { idOf, pathOf } from "../model/workload.ts";
import type { Decision } from "../verdict/decision.ts";
import { replacesFailure } from "./timing.ts";

// Which consumer goes first: the one that risks least and proves most.

/** It runs pods, they are healthy, and the restart will replace them. */
export function canProve({ seen, workload }: Decision): boolean {
  const { wasHealthy, strategy } = seen.needs!.origin;
  return wasHealthy && !workload.progress.refused && rollsByItself(strategy, workload);
}

/** Every decision here has a restart that it needs. */
export function inOrderOfFitness(candidates: Decision[]): Decision[] {
  const replicas = new Map<string, number>();
  for (const { workload } of candidates)
    replicas.set(workload.namespace, (replicas.get(workload.namespace) ?? 0) + workload.progress.wanted);
  const waitingSince = lowest(
    candidates.map(({ seen }) => seen.needs!.pendingSince),
    0,
  );

  const scored = candidates.map((decision) => ({
    decision,
    path: pathOf(idOf(decision.workload)),
    scores: scoresOf(decision, replicas.get(decision.workload.namespace)!, waitingSince),
  }));
  const difference = (a: number[], b: number[]): number | undefined =>
    a.map((score, index) => b[index]! - score).find((each) => each !== 0);
  return scored
    .sort((a, b) => difference(a.scores, b.scores) ?? compareText(a.path, b.path))
    .map(({ decision }) => decision);
}

/** The first score that differs decides, and the higher one goes first. */
function scoresOf(decision: Decision, replicasInNamespace: number, waitingSince: number): number[] {
  const { workload, seen } = decision;
  const { settings, progress, hasProbe } = workload;
  const { wanted, available, overlaps = false } = progress;
  const { changes, origin } = seen.needs!;
  return [
    replacesFailure(decision),
    canProve(decision),
    settings.canary === true,
    settings.canary !== false,
    // Its checks can show what readiness does not.
    settings.checks !== undefined,
    // Its unfinished rollout is at risk already.
    origin.supersedes === true,
    // A source that keeps changing would otherwise go to the same few for ever.
    (seen.restarts.at(-1) ?? 0) <= waitingSince,
    // A pipeline writes to staging first, and staging is the smaller.
    -highest(
      changes.map(({ source }) => source?.whole.written?.at ?? 0),
      0,
    ),
    -replicasInNamespace,
    available >= wanted,
    origin.crashedAfter === undefined,
    // With one change, a failure shows which was at fault.
    -changes.length,
    // Without a probe a broken pod counts as available, and the old pods go.
    hasProbe && overlaps,
    hasProbe,
    available > 1,
    overlaps,
    -wanted,
  ].map(Number);
}
