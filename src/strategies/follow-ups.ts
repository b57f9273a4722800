import { type KubeObject, own } from "../core/model/objects.ts";
import { isUnsettled } from "../core/model/outcome.ts";
import type { Kind } from "../core/model/workload.ts";
import { abandon, type Decision } from "../core/verdict/decision.ts";
import { nothingChanged, takenUp } from "../core/verdict/follow.ts";
import { isPending, wayCalled, type WayName } from "../core/verdict/ways.ts";
import type { Api } from "../kube/api.ts";
import { second } from "../util/duration.ts";
import { messageOf } from "../util/errors.ts";
import { evictNext } from "./evict.ts";
import { type Begun, type Intent, readIntent } from "./intent.ts";
import { recreateJob, startJob } from "./jobs.ts";
import { annotateLender, instantiate } from "./roll-out.ts";
import { addressOf } from "./write.ts";

type FollowUp = (api: Api, decision: Decision) => Promise<Decision>;

/** For the ways to restart that take more than a patch. The patch records the intent, so any pass can go on. */
const followUps: Partial<Record<WayName, FollowUp>> = {
  evict: evictNext,
  "start-job": secondStep(startJob),
  recreate: secondStep(recreateJob),
  lender: secondStep(annotateLender),
  instantiate: secondStep(instantiate),
};

/** Not while the workload cannot be judged, or has a restart put off: new pods would get config ahead of its time. */
export function needsFollowUp({ rollout, verdict }: Decision): boolean {
  return rollout !== undefined && !isUnsettled(verdict) && own(followUps, rollout.via) !== undefined;
}

export async function followUp(api: Api, decision: Decision): Promise<Decision> {
  try {
    const after = await own(followUps, decision.rollout!.via)!(api, decision);
    return after.rollout?.state === "rolling" ? { ...after, requeueAt: api.now() + second } : after;
  } catch (error) {
    return abandon(decision, "failed", "write", messageOf(error));
  }
}

function secondStep<Shape extends KubeObject>(
  step: (api: Api, intent: Intent<Shape>, kind: Kind) => Promise<Begun>,
): FollowUp {
  return async (api, decision) => {
    const { subject, verdict } = decision;
    const { workload } = subject;
    const pending = decision.rollout!;
    if (!isPending(pending)) return decision;
    const startsJob = wayCalled(pending.via).replacedBy === "nobody";
    // A stamp is a tenant's text, and must not get a Deployment deleted as if it were a Job.
    if (startsJob && workload.way !== pending.via)
      throw new Error(`its stamp asks for ${pending.via}, which does not suit it`);

    const intent = await readIntent<Shape>(api, addressOf(workload));
    const begun = intent?.stamp.rollout.via === pending.via && (await step(api, intent, workload.kind));
    const rollout = startsJob ? undefined : { ...pending, begun: true as const };
    if (!begun) return { ...decision, verdict: nothingChanged, rollout };
    return {
      ...decision,
      // A recreated Job is another object than the one that was judged.
      subject: { ...subject, workload: { ...workload, name: begun.name, uid: begun.uid! } },
      verdict: verdict.outcome === "restarted" ? verdict : takenUp(intent.stamp.rollout),
      rollout,
    };
  };
}
