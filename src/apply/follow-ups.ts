import type { Api } from "../kube/api.ts";
import { second } from "../model/duration.ts";
import { messageOf } from "../model/errors.ts";
import { own } from "../model/objects.ts";
import { isUnsettled } from "../model/outcome.ts";
import { abandon, type Decision } from "../plan/decision.ts";
import type { WayName } from "../plan/ways.ts";
import { evictNext } from "./evict.ts";

type FollowUp = (api: Api, decision: Decision) => Promise<Decision>;

/** For the ways to restart that take more than a patch. The patch records the intent, so any pass can go on. */
const followUps: Partial<Record<WayName, FollowUp>> = { evict: evictNext };

/** Not while the workload cannot be judged, or has a restart put off: new pods would get config ahead of its time. */
export function needsFollowUp({ rollout, verdict }: Decision): boolean {
  return rollout !== undefined && !isUnsettled(verdict) && own(followUps, rollout.via) !== undefined;
}

export async function followUp(api: Api, decision: Decision): Promise<Decision> {
  try {
    const after = await own(followUps, decision.rollout!.via)!(api, decision);
    return after.rollout?.state === "rolling" ? { ...after, lookAgainAt: api.now() + second } : after;
  } catch (error) {
    return abandon(decision, "failed", "write", messageOf(error));
  }
}
