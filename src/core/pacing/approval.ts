import type { Key } from "../model/policy.ts";
import { isConfidential, type SourceId, splitSourceId } from "../model/source.ts";
import { refOf, type Workload } from "../model/workload.ts";
import { seal } from "../stamp/digest.ts";
import { bringsHash, type Decision } from "../verdict/decision.ts";
import { nextStamp } from "../verdict/next-stamp.ts";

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
  /** That hash may be over digests that are under a Secret's UID. */
  byUid?: boolean;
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
export function approvalFor(decision: Decision, approvals: Approval[], brake?: Brake): Approval | undefined {
  const { workload, seen } = decision;
  const { needs, rollout, restarts } = seen;
  const approval = (needs ?? rollout) && approvals.find(({ uid }) => uid === workload.uid);
  if (!approval || (brake && !approval.passes.includes(brake))) return undefined;
  const covers = needs
    ? bringsHash(needs, approval.hash) && (restarts.at(-1) ?? 0) === approval.after
    : (restarts.at(-2) ?? 0) === approval.after &&
      restarts.at(-1) !== approval.after &&
      (seen.stamp?.hash === approval.hash || presentHash(decision) === approval.hash);
  return covers ? approval : undefined;
}

/** Puts the approvals' hashes under the key, as the stamps' are, so that they still match and allow no guesses. */
export function keyedApprovals(approvals: Approval[], decisions: Decision[], key: Key | undefined): Approval[] {
  return approvals.map((stored) => {
    const { byUid, ...approval } = stored;
    if (!key || !byUid) return stored;
    const sealed = { ...approval, hash: seal(key, approval.hash) };
    const decision = decisions.find(({ workload }) => workload.uid === approval.uid);
    const isInUse = decision && [approval, sealed].some((each) => approvalFor(decision, [each]));
    if (isInUse) return { ...approval, hash: presentHash(decision) ?? approval.hash };
    // The hash of a workload with no Secret is the same under any key, and would not match once it is sealed.
    return approval.sources.some((id) => isConfidential(splitSourceId(id).kind)) ? sealed : stored;
  });
}

/** The hash of the workload's config under today's key, which its stamp may not have yet. */
function presentHash(decision: Decision): string | undefined {
  return decision.seen.needs?.token.hash ?? (nextStamp(decision)?.stamp ?? decision.seen.stamp)?.hash;
}

export function approveCommand(workload: Workload): string {
  return `restamp approve ${refOf(workload)} -n ${workload.namespace}`;
}
