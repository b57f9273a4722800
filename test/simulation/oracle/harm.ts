import { holdKey, isFrozen } from "../manifests.ts";
import type { Moment, Restart, Timeline } from "./timeline.ts";
import { type Finding, lacksRequired } from "./view.ts";

const rolloutTimeout = 600_000;

/** No harm: a restart respects holds and the budget, and never runs into a missing source. */
export function findHarm(timeline: Timeline, restart: Restart): Finding[] {
  const { workload: name, from, to } = restart;
  const read = timeline.moments.slice(from, to + 1);
  const breach = (how: string) => [{ breach: `${name} was restarted after moment ${to} ${how}` }];
  if (read.at(-1)!.workloads[name]!.object.metadata.annotations[holdKey]) return breach("while on hold");
  if (read.every((moment) => lacksRequired(moment, name))) return breach("into a missing source");
  return exceedsBudget(timeline, restart) ? breach("beyond --max-rollouts") : [];
}

/** Without the Lease, passes that overlap may exceed the budget. One that runs by itself may not. */
function exceedsBudget(timeline: Timeline, restart: Restart): boolean {
  const { history, restarts, passes, moments } = timeline;
  const { workload: name, from, to } = restart;
  const hasBudget = history.flags.includes("--max-rollouts=1") && !history.flags.join().includes("--rollout-timeout");
  const isAlone = passes.some((pass) => pass.from === from && pass.outcomes?.[name]?.outcome === "restarted");
  if (!hasBudget || !isAlone || from !== to || isFrozen(moments[to]!.workloads[name]!.object)) return false;

  const earlier = restarts.slice(0, restarts.indexOf(restart));
  const lastOf = (some: string) => earlier.findLast(({ workload }) => workload === some);
  const finishedAt = passes.findLast((pass) => pass.from < from && pass.outcomes?.[name]?.cause === "unchanged")?.from;
  const mayHavePlace = (lastOf(name)?.to ?? -1) >= (finishedAt ?? 0);
  const others = Object.keys(moments[to]!.workloads).flatMap((other) => (other !== name && lastOf(other)) || []);
  return !mayHavePlace && others.some((other) => isSurelyRolling(timeline, other, to));
}

/** Nobody has touched the workload since that restart, nothing has gone wrong, and a pod from before it still runs. */
function isSurelyRolling({ moments, acts }: Timeline, { workload: name, from, to }: Restart, now: number): boolean {
  const isTroubled = ({ workloads }: Moment) => {
    const { object, pods } = workloads[name]!;
    const crashes = pods.some((pod) => pod.object.status.containerStatuses?.[0].restartCount > 0);
    return crashes || isFrozen(object) || JSON.stringify(object.status).includes("ProgressDeadlineExceeded");
  };
  const uidsAt = (index: number) => moments[index]!.workloads[name]!.pods.map(({ object }) => object.metadata.uid);
  return (
    moments[now]!.at - moments[from]!.at < rolloutTimeout &&
    !acts.some(({ on, after }) => on === name && after >= to && after < now) &&
    !moments.slice(from, now + 1).some(isTroubled) &&
    uidsAt(now).some((uid) => uidsAt(from).includes(uid))
  );
}
