import type { Address, Api } from "../kube/api.ts";
import { isConflict, isNotFound } from "../kube/errors.ts";
import { messageOf } from "../model/errors.ts";
import { stampKey } from "../model/names.ts";
import type { KubeObject } from "../model/objects.ts";
import type { Workload } from "../model/workload.ts";
import { abandon, type Decision, stampToWrite } from "../plan/decision.ts";
import { wayCalled } from "../plan/ways.ts";
import { written } from "../plan/written.ts";

export function addressOf({ kind, namespace, name }: Pick<Workload, "kind" | "namespace" | "name">): Address {
  return { resource: kind.resource, namespace, name };
}

/**
 * Writes the stamp, and the restart with it, in one patch that holds only if the workload is as it was read.
 * `undefined` when it is not, and the decision has to be made again.
 */
export async function write(api: Api, decision: Decision): Promise<Decision | undefined> {
  const { restart, subject } = decision;
  const { workload } = subject;
  const stamp = stampToWrite(decision);
  const patch = {
    ...(restart && wayCalled(restart.via).patch(workload, restart.token, api.now())),
    metadata: { resourceVersion: workload.resourceVersion, annotations: { [stampKey]: stamp } },
  };
  try {
    await api.patch(addressOf(workload), patch, "merge", { metadataOnly: true });
    return written(decision);
  } catch (error) {
    if (!isConflict(error) && !isNotFound(error)) return abandon(decision, "failed", "write", messageOf(error));
    // A retry after a lost reply conflicts with its own first attempt.
    const landed = error.afterLostReply && (await stampOn(api, workload)) === stamp;
    return landed ? written(decision) : undefined;
  }
}

async function stampOn(api: Api, workload: Workload): Promise<string | undefined> {
  const object = await api.get<KubeObject>(addressOf(workload), { metadataOnly: true }).catch(() => undefined);
  return object?.metadata.annotations?.[stampKey];
}
