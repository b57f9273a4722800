import type { Decision, InFlight } from "./decision.ts";
import { oldAmong } from "./old-pods.ts";
import { rollsByItself } from "./ways.ts";

/** A decision once its patch is in: nothing is left to write, and a restart has become a rollout. */
export function written(decision: Decision): Decision {
  const { subject, stamp, restart } = decision;
  const done = { ...decision, stamp: undefined, restart: undefined };
  if (!restart || !stamp?.rollout) return done;

  const rollout: InFlight = {
    ...stamp.rollout,
    state: rollsByItself(restart.via, subject.workload) ? "rolling" : "held",
    sources: restart.changes,
    pods: restart.pods,
    oldPods: restart.pods && oldAmong(restart.pods, stamp.old),
  };
  return { ...done, rollout, restarts: stamp.restarts };
}
