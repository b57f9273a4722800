import { second } from "../../util/duration.ts";
import { compareText, groupBy, highest } from "../../util/lists.ts";
import type { DecisionContext } from "../model/policy.ts";
import { rollsByItself } from "../model/strategy.ts";
import { defer, type Decision } from "../verdict/decision.ts";
import { isUrgent, replacesFailure } from "./timing.ts";

export const longestQueueWait = 5 * second;

interface Candidate {
  decision: Decision;
  namespace: string;
  /** How many rollouts its namespace will have before this one. */
  round: number;
  lastServed: number;
}

/** Namespaces take turns at the rollout budget, so that one tenant's thousand workloads do not keep another's one waiting. */
export function budgetGate(decisions: Decision[], { policy, now }: DecisionContext): Decision[] {
  const [most, mostEach] = [policy.maxRollouts || Infinity, policy.maxRolloutsPerNamespace || Infinity];
  if ((most === Infinity && mostEach === Infinity) || !decisions.some(needsPlace)) return decisions;

  const namespaces = [...groupBy(decisions, ({ workload }) => workload.namespace)];
  // Only forged stamps can put a namespace over its own limit, and they must not use up the others' places.
  const taken = namespaces.reduce((sum, [, some]) => sum + Math.min(some.filter(holdsPlace).length, mostEach), 0);
  const candidates = namespaces.flatMap(queueOf);
  const admitted = candidates
    .filter(({ round }) => round < mostEach)
    .sort((a, b) => a.round - b.round || a.lastServed - b.lastServed || compareText(a.namespace, b.namespace))
    .slice(0, Math.max(0, most - taken));

  const queued = new Map(candidates.map(({ decision, round }) => [decision, round >= mostEach]));
  for (const { decision } of admitted) queued.delete(decision);
  const requeueAt = now + queueWait(admitted.length > 0 ? 0 : now - lastRestartIn(decisions));
  return decisions.map((decision) => {
    const perNamespace = queued.get(decision);
    if (perNamespace === undefined) return decision;
    return defer(decision, { type: "budget", perNamespace, limit: perNamespace ? mostEach : most }, requeueAt);
  });
}

/** Each pass reads every queued workload's pods again, so a queue that stands still is checked less and less often. */
export function queueWait(stillFor: number): number {
  return Math.min(Math.max(stillFor / 4, second), longestQueueWait);
}

export function lastRestartIn(decisions: Decision[]): number {
  const times = decisions.flatMap(({ restarts }) => restarts?.at(-1) ?? []);
  return highest(times, 0);
}

function queueOf([namespace, decisions]: [string, Decision[]]): Candidate[] {
  const rolling = decisions.filter(holdsPlace).length;
  const lastServed = lastRestartIn(decisions);
  return decisions
    .filter(needsPlace)
    .sort(byPrecedence)
    .map((decision, index) => ({ decision, namespace, round: rolling + index, lastServed }));
}

function byPrecedence(a: Decision, b: Decision): number {
  return (
    Number(isUrgent(b.restart!)) - Number(isUrgent(a.restart!)) ||
    Number(replacesFailure(b)) - Number(replacesFailure(a)) ||
    a.restart!.pendingSince - b.restart!.pendingSince ||
    compareText(a.workload.name, b.workload.name)
  );
}

function holdsPlace({ rollout }: Decision): boolean {
  return rollout?.phase === "rolling";
}

/** A workload that is restarted again while it rolls keeps the place that it has. */
function needsPlace(decision: Decision): boolean {
  const { restart, workload } = decision;
  return restart !== undefined && rollsByItself(restart.strategy, workload) && !holdsPlace(decision);
}
