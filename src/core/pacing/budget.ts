import { second } from "../../util/duration.ts";
import { compareText, groupBy, highest } from "../../util/lists.ts";
import type { DecisionContext } from "../model/policy.ts";
import { type Decision, defer } from "../verdict/decision.ts";
import { rollsByItself } from "../verdict/ways.ts";
import { isUrgent, owedSince, replacesFailure } from "./not-before.ts";

export const queued = "budget";
export const longestQueueWait = 5 * second;

interface Candidate {
  decision: Decision;
  namespace: string;
  /** How many rollouts its namespace will have before this one. */
  round: number;
  lastServed: number;
}

/** Places go round-robin by namespace, so that one tenant's thousand workloads do not keep another's one waiting. */
export function keepWithinBudget(plan: Decision[], { policy, now }: DecisionContext): Decision[] {
  const [most, mostEach] = [policy.maxRollouts || Infinity, policy.maxRolloutsPerNamespace || Infinity];
  if ((most === Infinity && mostEach === Infinity) || !plan.some(needsPlace)) return plan;

  const namespaces = [...groupBy(plan, ({ subject }) => subject.workload.namespace)];
  // Only forged stamps can put a namespace over its own limit, and they must not use up the others' places.
  const taken = namespaces.reduce((sum, [, some]) => sum + Math.min(some.filter(holdsPlace).length, mostEach), 0);
  const candidates = namespaces.flatMap(queueOf);
  const admitted = candidates
    .filter(({ round }) => round < mostEach)
    .sort((a, b) => a.round - b.round || a.lastServed - b.lastServed || compareText(a.namespace, b.namespace))
    .slice(0, Math.max(0, most - taken));

  const limits = new Map(
    candidates.map(({ decision, round }) => [
      decision,
      round < mostEach ? `--max-rollouts ${most}` : `--max-rollouts-per-namespace ${mostEach}`,
    ]),
  );
  for (const { decision } of admitted) limits.delete(decision);
  const until = now + queueWait(admitted.length > 0 ? 0 : now - lastRestartIn(plan));
  return plan.map((decision) => {
    const limit = limits.get(decision);
    return limit ? defer(decision, { cause: queued, why: `queued behind ${limit}`, until }) : decision;
  });
}

/** Each look reads all that is queued again, so a queue that stands still is looked at less and less often. */
function queueWait(stillFor: number): number {
  return Math.min(Math.max(stillFor / 4, second), longestQueueWait);
}

function lastRestartIn(decisions: Decision[]): number {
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
    owedSince(a.restart!) - owedSince(b.restart!) ||
    compareText(a.subject.workload.name, b.subject.workload.name)
  );
}

function holdsPlace({ rollout }: Decision): boolean {
  return rollout?.state === "rolling";
}

/** A workload that is restarted again while it rolls keeps the place that it has. */
function needsPlace(decision: Decision): boolean {
  const { restart, subject } = decision;
  return restart !== undefined && rollsByItself(restart.via, subject.workload) && !holdsPlace(decision);
}
