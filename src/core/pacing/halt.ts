import { groupBy, unique } from "../../util/lists.ts";
import type { Delay } from "../model/causes.ts";
import type { Change } from "../model/change.ts";
import type { DecisionContext } from "../model/policy.ts";
import type { Source, SourceId } from "../model/source.ts";
import { idOf, pathOf, type Workload } from "../model/workload.ts";
import { type Decision, defer } from "../verdict/decision.ts";

interface FailedRollout {
  workload: Workload;
  id: SourceId;
  source?: Source;
}

/** One namespace's failure may be its own doing, and must not let a tenant stop the others. */
const namespacesToHaltCopies = 2;

/** Stops a config that broke one rollout from reaching the workloads that are still waiting for it. */
export function haltGate(decisions: Decision[], { policy }: DecisionContext): Decision[] {
  const failures = decisions.flatMap(({ workload, rollout }): FailedRollout[] =>
    rollout?.phase === "failed" && rollout.state.wasHealthy
      ? rollout.sources.map((each) => ({ ...each, workload }))
      : [],
  );
  if (!policy.haltOnFailure || failures.length === 0) return decisions;

  const byNamespace = groupBy(failures, ({ workload, id }) => `${workload.namespace}/${id}`);
  const copies = groupBy(failures, copyKey);
  const haltOf = (namespace: string, change: Change): Delay | undefined => {
    const here = byNamespace.get(`${namespace}/${change.id}`);
    if (here) return { type: "halted", source: change.id, failed: here.map(({ workload }) => pathOf(idOf(workload))) };
    const elsewhere = (change.source && copies.get(copyKey(change))) ?? [];
    const isWidespread = unique(elsewhere.map(({ workload }) => workload.namespace)).length >= namespacesToHaltCopies;
    // A report or Event in one namespace does not name another's workloads.
    return isWidespread ? { type: "halted", source: change.id } : undefined;
  };

  return decisions.map((decision) => {
    const halt = decision.restart?.changes.map((change) => haltOf(decision.workload.namespace, change)).find(Boolean);
    return halt ? defer(decision, halt) : decision;
  });
}

/** Copies of a Secret have different digests, so they are compared by content, which stays in memory. */
function copyKey({ id, source }: Omit<FailedRollout, "workload">): string {
  return `${id} ${source?.whole.fingerprint}`;
}
