import { type CronJob, type Job, job } from "../core/kinds/batch.ts";
import { recreatesKey } from "../core/model/names.ts";
import type { Address, Api } from "../kube/api.ts";
import { isForbidden } from "../kube/errors.ts";
import { type Begun, type Intent, markBegun, readIntent, unlessDone } from "./intent.ts";
import { copyNameOf, originalOf, runOf, standIn } from "./job-manifests.ts";

const { resource } = job;

/** The Job's name is fixed by the stamp, so that trying again makes no second one. */
export async function startJob(api: Api, intent: Intent<CronJob>): Promise<Begun> {
  const namespace = intent.address.namespace!;
  const run = runOf(intent.object, intent.stamp);
  await api.create(resource, namespace, run).catch(unlessDone);
  const begun = await markBegun(api, intent);

  const { ttlSecondsAfterFinished } = intent.object.spec.jobTemplate.spec;
  if (ttlSecondsAfterFinished !== undefined) {
    // A Job that never gets its TTL is still cleared away, by the CronJob's history limits.
    await api
      .patch({ resource, namespace, name: run.metadata.name }, { spec: { ttlSecondsAfterFinished } })
      .catch((error: unknown) => isForbidden(error) || unlessDone(error));
  }
  return begun;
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
 * At every moment one of the three exists with the intent in its stamp, and nothing runs until the copy is gone. So a
 * pass that dies anywhere leaves the next one enough to finish, and no way to run the Job twice.
 */
export async function recreateJob(api: Api, { address, object }: Intent<Job>): Promise<Begun> {
  const namespace = address.namespace!;
  const at = (name: string): Address => ({ resource, namespace, name });
  const original = originalOf(object);
  const [home, copy] = [original.name, copyNameOf(original)];
  const remove = (name: string, uid?: string): Promise<void> =>
    api.delete(at(name), { uid, propagationPolicy: "Background" }).catch(unlessDone);

  const create = async (name: string): Promise<void> => {
    await api.create(resource, namespace, standIn(object, name));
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
  const intent = await readIntent<Job>(api, at(home));
  if (!intent || originalOf(intent.object).uid !== original.uid) return undefined;
  return markBegun(api, intent, { annotations: { [recreatesKey]: null }, spec: { suspend: original.suspend } });
}
