import { type CronJob, job, type Job } from "../core/kinds/batch.ts";
import { recreatesKey } from "../core/model/names.ts";
import type { Address } from "../kube/api.ts";
import { isForbidden } from "../kube/errors.ts";
import { copyNameOf, originalOf, runOf, suspendedCopy } from "./job-manifests.ts";
import { markStarted, readRequest, type RestartRequest, secondStep, type Started, unlessDone } from "./steps.ts";
import type { Strategy, StrategyContext } from "./strategy.ts";

const { resource } = job;

export const startJobStrategy: Strategy = {
  name: "start-job",
  replacedBy: "nobody",
  twoStep: true,
  steps: secondStep(startJob),
};

export const recreateJobStrategy: Strategy = {
  name: "recreate",
  replacedBy: "nobody",
  twoStep: true,
  steps: secondStep(recreateJob),
};

/** The Job's name is fixed by the stamp, so that trying again makes no second one. */
async function startJob(request: RestartRequest<CronJob>, context: StrategyContext): Promise<Started> {
  const { api } = context;
  const { namespace, object, stamp, rollout } = request;
  const run = runOf(object, stamp.count, rollout.at);
  await api.create(resource, namespace, run).catch(unlessDone);
  const started = await markStarted(request, context);

  const { ttlSecondsAfterFinished } = object.spec.jobTemplate.spec;
  if (ttlSecondsAfterFinished !== undefined) {
    // A Job that never gets its TTL is still cleared away, by the CronJob's history limits.
    await api
      .patch({ resource, namespace, name: run.metadata.name }, { spec: { ttlSecondsAfterFinished } })
      .catch((error: unknown) => isForbidden(error) || unlessDone(error));
  }
  return started;
}

/**
 * A Job's template is immutable, so the Job is made anew:
 *
 *   1. save a suspended copy beside it, which also shows that the cluster still accepts it
 *   2. delete it
 *   3. create it again, suspended
 *   4. delete the copy
 *   5. resume it
 *
 * At every moment one of the three exists with the request in its stamp, and nothing runs until the copy is gone. So a
 * pass that dies anywhere leaves the next one enough to finish, and no way to run the Job twice.
 */
async function recreateJob(
  { kind, namespace, object }: RestartRequest<Job>,
  context: StrategyContext,
): Promise<Started> {
  const { api } = context;
  const at = (name: string): Address => ({ resource, namespace, name });
  const original = originalOf(object);
  const [home, copy] = [original.name, copyNameOf(original)];
  const remove = (name: string, uid?: string): Promise<void> =>
    api.delete(at(name), { uid, propagationPolicy: "Background" }).catch(unlessDone);

  const create = async (name: string): Promise<void> => {
    await api.create(resource, namespace, suspendedCopy(object, name));
    // A create gives every field to its caller, and Helm's next server-side apply would then be refused.
    const managedFields = object.metadata.managedFields?.filter(({ subresource }) => !subresource);
    if (managedFields?.length) await api.patch(at(name), { metadata: { managedFields } });
  };

  if (object.metadata.uid === original.uid) await create(copy).catch(unlessDone);
  await remove(home, original.uid);
  await create(home).catch(unlessDone);

  const successor = await api.get<Job>(at(home));
  if (!successor || successor.metadata.uid === original.uid) {
    throw new Error(`the old Job is still being deleted; a later pass will recreate it from ${copy}`);
  }
  await remove(copy);

  // Someone else may have taken the name meanwhile, as a GitOps tool does. Their Job has the new config too.
  const request = await readRequest<Job>({ kind, namespace, name: home }, context);
  if (!request || originalOf(request.object).uid !== original.uid) return undefined;
  return markStarted(request, context, {
    metadata: { annotations: { [recreatesKey]: null } },
    spec: { suspend: original.suspend },
  });
}
