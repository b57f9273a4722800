import type { SourceId } from "../model/source.ts";
import { refOf, type Workload } from "../model/workload.ts";
import { bringsHash, type Decision } from "../verdict/decision.ts";

/** What an approval can let a workload past, beside freezes. `wave` covers its stage too. */
export const brakes = ["hold", "halt", "wave"] as const;
export type Brake = (typeof brakes)[number];

/** A person has let one workload take one change, in spite of what was keeping it back then. */
export interface Approval {
  namespace: string;
  /** `Kind/name`. */
  workload: string;
  uid: string;
  /** The composite hash of the config that was approved. */
  hash: string;
  /** When the workload had last been restarted, or 0. A restart moves that on, so an approval serves once. */
  after: number;
  /** When each freeze began that was over it then. A later freeze stops it again. */
  freezes: number[];
  passes: Brake[];
  sources: SourceId[];
  at: number;
  by?: string;
}

/** The approval that covers this decision's restart, or the next step of the restart that it covered. */
export function approvalFor({ workload, seen }: Decision, approvals: Approval[], brake?: Brake): Approval | undefined {
  const { needs, rollout, restarts } = seen;
  const approval = (needs ?? rollout) && approvals.find(({ uid }) => uid === workload.uid);
  if (!approval || (brake && !approval.passes.includes(brake))) return undefined;
  const covers = needs
    ? bringsHash(needs, approval.hash) && (restarts.at(-1) ?? 0) === approval.after
    : (restarts.at(-2) ?? 0) === approval.after &&
      restarts.at(-1) !== approval.after &&
      seen.stamp?.hash === approval.hash;
  return covers ? approval : undefined;
}

export function approveCommand(workload: Workload): string {
  return `restamp approve ${refOf(workload)} -n ${workload.namespace}`;
}
