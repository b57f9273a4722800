import type { Circumstances } from "../model/policy.ts";
import type { History, Pod, Revision } from "../model/workload.ts";
import type { Dependency } from "../rules/dependencies.ts";
import type { Subject } from "../rules/subject.ts";
import type { Drift } from "./compare.ts";
import type { Stamp } from "./stamp.ts";

/** Everything known about one workload that needs a closer look. */
export interface Case extends Circumstances, Pick<History, "pods" | "revisions" | "runs"> {
  subject: Subject;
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
