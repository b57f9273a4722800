import { groupBy, unique } from "../../util/lists.ts";
import { abridged } from "../../util/text.ts";
import type { DecisionContext } from "../model/policy.ts";
import type { Source, SourceId } from "../model/source.ts";
import { idOf, pathOf, type Workload } from "../model/workload.ts";
import { type Decision, defer } from "../verdict/decision.ts";

export const halted = "halted";

interface Casualty {
  workload: Workload;
  id: SourceId;
  source?: Source;
}

/** One namespace's failure may be its own doing, and must not let a tenant stop the others. */
const namespacesToHaltCopies = 2;

/** Stops a config that broke one rollout from reaching the workloads that are still waiting for it. */
export function haltOnFailure(plan: Decision[], { policy }: DecisionContext): Decision[] {
  const casualties = plan.flatMap(({ subject: { workload }, rollout }): Casualty[] =>
    rollout?.state === "failed" && rollout.healthy ? rollout.sources.map((each) => ({ ...each, workload })) : [],
  );
  if (!policy.haltOnFailure || casualties.length === 0) return plan;

  const here = groupBy(casualties, ({ workload, id }) => `${workload.namespace}/${id}`);
  const copies = groupBy(casualties, copyKey);
  const brokenBy = (namespace: string, change: Omit<Casualty, "workload">): Casualty[] | undefined => {
    const elsewhere = (change.source && copies.get(copyKey(change))) ?? [];
    const widespread = unique(elsewhere.map(({ workload }) => workload.namespace)).length >= namespacesToHaltCopies;
    return here.get(`${namespace}/${change.id}`) ?? (widespread ? elsewhere : undefined);
  };

  return plan.map((decision) => {
    const { namespace } = decision.subject.workload;
    const broken = decision.restart?.changes.map((change) => brokenBy(namespace, change)).find(Boolean);
    if (!broken) return decision;
    const id = broken[0]!.id;
    // A report or Event in one namespace does not name another's workloads.
    const where = here.has(`${namespace}/${id}`)
      ? abridged(broken.map(({ workload }) => pathOf(idOf(workload))))
      : "workloads in other namespaces";
    const why = `halted until ${id} is corrected: with this version the rollout of ${where} failed`;
    return defer(decision, { outcome: "blocked", cause: halted, why });
  });
}

/** Copies of a Secret have different digests, so they are told by their content, which stays in memory. */
function copyKey({ id, source }: Omit<Casualty, "workload">): string {
  return `${id} ${source?.whole.fingerprint}`;
}
