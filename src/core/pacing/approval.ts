import type { SourceId } from "../model/source.ts";
import type { Decision } from "../verdict/decision.ts";

/** A person has let one workload take one change, in spite of its hold and of the freezes that were in force. */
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
  sources: SourceId[];
  at: number;
  by?: string;
}

/** The approval that covers this decision's restart, or the next step of the restart that it covered. */
export function approvalFor(decision: Decision, approvals: Approval[]): Approval | undefined {
  const { workload, restart, rollout, stamp, restarts = [] } = decision;
  const approval = approvals.find(({ uid }) => uid === workload.uid);
  if (!approval) return undefined;
  if (restart)
    return restart.token.hash === approval.hash && (restarts.at(-1) ?? 0) === approval.after ? approval : undefined;
  const isItsRollout = rollout && (restarts.at(-2) ?? 0) === approval.after && restarts.at(-1) !== approval.after;
  return isItsRollout && (decision.written || stamp?.hash === approval.hash) ? approval : undefined;
}
