import { readTemplate } from "../core/kinds/template.ts";
import { templateOf } from "../core/kinds/workload.ts";
import { stampKey } from "../core/model/names.ts";
import type { KubeObject, ObjectMeta } from "../core/model/objects.ts";
import type { Workload } from "../core/model/workload.ts";
import { type DecodeContext, decodeStamp, encodeStamp, stampIn } from "../core/stamp/codec.ts";
import type { Stamp } from "../core/stamp/state.ts";
import { type StampEvent, transition } from "../core/verdict/transition.ts";
import { addressOf, type Api } from "../kube/api.ts";
import { ApiError, isConflict, isNotFound } from "../kube/errors.ts";

/** One operation of a JSON patch. */
export interface PatchOperation {
  op: "add" | "replace";
  path: string;
  value: unknown;
}

export interface MergePatch {
  metadata?: { annotations?: object };
  spec?: object;
}

export type WorkloadPatch = MergePatch | PatchOperation[];

/** A workload as it was read. */
export interface StampTarget extends Pick<Workload, "kind" | "namespace" | "name" | "annotated"> {
  /** Without it the write is unconditional. */
  resourceVersion: string | undefined;
}

export interface StampWrite {
  text: string;
  /** A change to the workload that must land together with the stamp, or not at all. */
  patch?: WorkloadPatch;
  /** Asks for the whole object in the result. */
  returnObject?: boolean;
}

/** `conflict` means that the workload has changed or gone since it was read. */
export type StampWriteResult = { type: "written"; object?: KubeObject } | { type: "conflict" };

/** The only writer of stamps. */
export interface StampStore {
  /** Writes only if the workload is still as it was read. Throws for any failure but a conflict. */
  write: (target: StampTarget, write: StampWrite) => Promise<StampWriteResult>;
  /**
   * Adds an event to the stamp as it is now, unless `eventFor` finds that there is no longer a call for one. However many
   * passes try, one succeeds, and it gets the object's metadata.
   */
  amend: (
    target: Pick<Workload, "kind" | "namespace" | "name">,
    eventFor: (stamp: Stamp) => StampEvent | undefined,
    patch?: MergePatch,
  ) => Promise<ObjectMeta | undefined>;
  /** Whether admission would change the pod template if a stamp were written. */
  wouldRoll: (workload: Workload) => Promise<boolean>;
}

/** A controller writes its status in bursts during a rollout, and each write is a conflict. */
export const mostConflicts = 8;

/** Keeps each stamp in an annotation on its workload. */
export function annotationStore(
  api: Api,
  policy: DecodeContext["policy"],
  onWrite?: (target: StampTarget) => void,
): StampStore {
  const metadataOf = async (target: StampTarget): Promise<ObjectMeta | undefined> =>
    (await api.get<KubeObject>(addressOf(target), { metadataOnly: true }).catch(() => undefined))?.metadata;

  const store: StampStore = {
    async amend(target, eventFor, patch) {
      for (let attempt = 0; attempt < mostConflicts; attempt++) {
        const metadata = (await api.get<KubeObject>(addressOf(target), { metadataOnly: true }))?.metadata;
        const stamp = stampIn(decodeStamp(metadata?.annotations?.[stampKey], { policy, now: api.now() }));
        const event = stamp && eventFor(stamp);
        if (!event) return undefined;
        const asRead = { ...target, resourceVersion: metadata!.resourceVersion, annotated: true };
        const { type } = await store.write(asRead, { text: encodeStamp(transition(stamp, event)), patch });
        if (type === "written") return metadata;
      }
      throw new Error(`it changed under this pass ${mostConflicts} times in a row`);
    },
    async wouldRoll(workload) {
      const { kind, resourceVersion, template } = workload;
      const body = { metadata: { resourceVersion, annotations: { [stampKey]: "{}" } } };
      // Whatever stops this request stops the write too, and is reported there.
      const object = await api
        .patch<KubeObject>(addressOf(workload), body, "merge", { dryRun: true })
        .catch(() => undefined);
      if (!object || kind.workloadRef?.targetOf(object)) return false;
      return readTemplate(templateOf(kind, object)).fingerprint !== template.fingerprint;
    },
    async write(target, { text, patch = {}, returnObject }) {
      const type = Array.isArray(patch) ? "json" : "merge";
      const body = guarded(target, text, patch);
      try {
        const object = await api.patch<KubeObject>(addressOf(target), body, type, { metadataOnly: !returnObject });
        return { type: "written", object: returnObject ? object : undefined };
      } catch (error) {
        // The API server applies a JSON patch before it checks the resourceVersion, so a conflict can come as a 422.
        const isMisfit = type === "json" && error instanceof ApiError && error.status === 422;
        const hasChanged = isMisfit && (await metadataOf(target))?.resourceVersion !== target.resourceVersion;
        if (!hasChanged && !isConflict(error) && !isNotFound(error)) throw error;
        // A retry after a lost reply conflicts with its own first attempt.
        const landed = error.afterLostReply && (await metadataOf(target))?.annotations?.[stampKey] === text;
        return { type: landed ? "written" : "conflict" };
      } finally {
        onWrite?.(target);
      }
    },
  };
  return store;
}

function guarded({ resourceVersion, annotated }: StampTarget, text: string, patch: WorkloadPatch): object {
  const annotations = { [stampKey]: text };
  if (!Array.isArray(patch)) {
    return { ...patch, metadata: { resourceVersion, annotations: { ...patch.metadata?.annotations, ...annotations } } };
  }
  return [
    { op: "replace", path: "/metadata/resourceVersion", value: resourceVersion },
    annotated
      ? { op: "add", path: `/metadata/annotations/${stampKey.replace("/", "~1")}`, value: text }
      : { op: "add", path: "/metadata/annotations", value: annotations },
    ...patch,
  ];
}
