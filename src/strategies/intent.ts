import { stampKey } from "../core/model/names.ts";
import type { KubeObject, ObjectMeta } from "../core/model/objects.ts";
import { formatStamp, parseStamp, type Rollout, type Stamp } from "../core/stamp/schema.ts";
import { isPending, wayCalled } from "../core/verdict/ways.ts";
import type { Address, Api } from "../kube/api.ts";
import { isConflict, isNotFound } from "../kube/errors.ts";

/** An object as it is now, with a stamp that says a restart is still to begin. */
export interface Intent<Shape extends KubeObject = KubeObject> {
  address: Address;
  object: Shape;
  stamp: Stamp & { rollout: Rollout };
}

/** What this pass set going. `undefined` when another pass did. */
export type Begun = ObjectMeta | undefined;

/** A controller writes its status in bursts just when a restart begins. */
const mostAttempts = 8;

/** `undefined` when the object is gone, or another pass has done the work. */
export async function readIntent<Shape extends KubeObject>(
  api: Api,
  address: Address,
): Promise<Intent<Shape> | undefined> {
  const object = await api.get<Shape>(address);
  const { stamp } = parseStamp(object?.metadata.annotations?.[stampKey], api.now());
  if (!object || !stamp?.rollout || !isPending(stamp.rollout)) return undefined;
  return { address, object, stamp: { ...stamp, rollout: stamp.rollout } };
}

/**
 * Records that the restart has begun, along with the merge patch `also`. However many passes try, just one
 * succeeds, and that one reports the restart.
 */
export async function markBegun(
  api: Api,
  first: Intent,
  also: { annotations?: object; spec?: object } = {},
): Promise<Begun> {
  for (let intent = first, attempt = 1; ; attempt++) {
    const { address, object, stamp } = intent;
    const annotations = { ...also.annotations, [stampKey]: formatStamp(begun(stamp)) };
    const metadata = { resourceVersion: object.metadata.resourceVersion, annotations };
    try {
      await api.patch(address, { metadata, spec: also.spec }, "merge", { metadataOnly: true });
      return object.metadata;
    } catch (error) {
      if (isNotFound(error)) return undefined;
      if (!isConflict(error) || attempt === mostAttempts) throw error;
      const again = await readIntent(api, address);
      if (again?.stamp.count !== first.stamp.count) return error.afterLostReply ? object.metadata : undefined;
      intent = again;
    }
  }
}

/** Where nobody replaces pods, nothing is left to follow. */
function begun(stamp: Intent["stamp"]): Stamp {
  if (wayCalled(stamp.rollout.via).replacedBy === "nobody") return { ...stamp, old: undefined, rollout: undefined };
  return { ...stamp, rollout: { ...stamp.rollout, begun: true } };
}

/** For a step that another pass may have made already. */
export function unlessDone(error: unknown): undefined {
  if (isConflict(error) || isNotFound(error)) return undefined;
  throw error;
}
