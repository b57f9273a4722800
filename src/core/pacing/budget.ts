import { second } from "../../util/duration.ts";
import { compareText, groupBy, highest } from "../../util/lists.ts";
import type { DecisionContext } from "../model/policy.ts";
import { rollsByItself } from "../model/strategy.ts";
import { isOwn } from "../stamp/state.ts";
import { type Decision, defer, restartOf } from "../verdict/decision.ts";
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
  const holdsPlace = (decision: Decision): boolean =>
    isRollingOut(decision) || decision.seen.isRolledByAdmission === true;
  if ((most === Infinity && mostEach === Infinity) || !decisions.some(needsPlace)) return decisions;

  const namespaces = [...groupBy(decisions, ({ workload }) => workload.namespace)];
  // Only forged stamps can put a namespace over its own limit, and they must not use up the others' places.
  const taken = namespaces.reduce((sum, [, some]) => sum + Math.min(some.filter(holdsPlace).length, mostEach), 0);
  const candidates = namespaces.flatMap(([namespace, some]) =>
    queueOf(namespace, some, some.filter(holdsPlace).length),
  );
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

/** A queue that stands still is checked less and less often. */
export function queueWait(stillFor: number): number {
  return Math.min(Math.max(stillFor / 4, second), longestQueueWait);
}

export function lastRestartIn(decisions: Decision[]): number {
  const times = decisions.flatMap(({ seen }) => seen.restarts.at(-1) ?? []);
  return highest(times, 0);
}

function queueOf(namespace: string, decisions: Decision[], rolling: number): Candidate[] {
  const lastServed = lastRestartIn(decisions);
  return decisions
    .filter(needsPlace)
    .sort(byPrecedence)
    .map((decision, index) => ({ decision, namespace, round: rolling + index, lastServed }));
}

function byPrecedence(a: Decision, b: Decision): number {
  const urgency = ({ action }: Decision): number =>
    action.type === "restart" ? 1 + Number(action.origin.isRollback === true || isUrgent(action)) : 0;
  return (
    urgency(b) - urgency(a) ||
    Number(replacesFailure(b)) - Number(replacesFailure(a)) ||
    (restartOf(a)?.pendingSince ?? 0) - (restartOf(b)?.pendingSince ?? 0) ||
    compareText(a.workload.name, b.workload.name)
  );
}

/** A workload that was crash-looping before may never finish, and would keep its place from the healthy. */
function isRollingOut({ seen: { rollout } }: Decision): boolean {
  return rollout?.phase === "rolling" && isOwn(rollout.state) && !rollout.state.wasCrashing;
}

/** A workload that is restarted again while it rolls keeps the place that it has. */
function needsPlace(decision: Decision): boolean {
  const { action, workload } = decision;
  if (action.type !== "restart") return action.type === "roll-by-admission";
  return rollsByItself(action.origin.strategy, workload) && !isRollingOut(decision) && !action.origin.wasCrashing;
}
