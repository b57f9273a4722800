import type { KubeObject } from "../model/objects.ts";
import type { Kind } from "../model/workload.ts";

interface UpdateSettings {
  type?: string;
  podUpdatePolicy?: string;
  rollingUpdateType?: string;
  paused?: boolean;
  partition?: number | string;
}

/** Each kind and version has these settings either in its update strategy or in that strategy's `rollingUpdate`. */
interface KruiseWorkload extends KubeObject {
  spec?: { updateStrategy?: UpdateSettings & { rollingUpdate?: UpdateSettings } };
}

export const kruiseGroup = "apps.kruise.io";

/** What OpenKruise's CloneSet, StatefulSet and DaemonSet do differently from other custom kinds. */
export function asKruiseKind(kind: Kind): Kind<KruiseWorkload> {
  return {
    ...kind,
    progress: (object) => ({ ...kind.progress(object), held: heldBy(settingsOf(object)) }),
    // Kruise copies a changed annotation onto the running pods. For a changed variable it replaces them.
    ownStrategy(object) {
      const { type, podUpdatePolicy, rollingUpdateType } = settingsOf(object);
      return [type, podUpdatePolicy, rollingUpdateType].includes("InPlaceIfPossible") ? "env-vars" : undefined;
    },
  };
}

function settingsOf({ spec }: KruiseWorkload): UpdateSettings {
  return { ...spec?.updateStrategy, ...spec?.updateStrategy?.rollingUpdate };
}

function heldBy({ type, paused, partition = 0 }: UpdateSettings): string | undefined {
  if (paused) return "it is paused";
  if (type === "OnDelete") return "its update strategy is OnDelete";
  return Number.parseInt(String(partition)) > 0 ? "its partition keeps some pods as they are" : undefined;
}
