import type { DecisionContext } from "../model/policy.ts";
import type { History, Pod, Revision } from "../model/workload.ts";
import type { Dependency } from "../selection/dependencies.ts";
import type { ManagedWorkload } from "../selection/managed-workload.ts";
import type { Drift } from "../stamp/diff.ts";
import type { Stamp } from "../stamp/schema.ts";

/** Everything known about one workload that needs a closer look. */
export interface Case extends DecisionContext, Pick<History, "pods" | "revisions" | "runs"> {
  subject: ManagedWorkload;
  dependencies: Dependency[];
  stamp: Stamp | undefined;
  /** The stamp is a copy from a revision. */
  recovered: boolean;
  drift: Drift;
  /** The revision of the present template, once its controller has made it. */
  newest: Revision | undefined;
}

export function podsOfNewest({ pods = [], newest }: Pick<Case, "pods" | "newest">): Pod[] {
  return newest ? pods.filter(({ revision }) => revision === newest.name) : [];
}
