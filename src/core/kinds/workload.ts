import { fieldManager, stampKey } from "../model/names.ts";
import {
  controllerOf,
  type KubeObject,
  type ManagedFields,
  type PodTemplate,
  type Strings,
  timeOf,
  valueAt,
} from "../model/objects.ts";
import type { Kind, Workload } from "../model/workload.ts";
import { readTemplate, variableSlotIn } from "./template.ts";

export const trackingIdKey = "argocd.argoproj.io/tracking-id";

export function templateOf(kind: Kind, object: KubeObject): PodTemplate {
  return valueAt(object, kind.templatePath) ?? {};
}

/** Keeps what decisions need and lets go of the rest, since a pass holds every workload at once. */
export function toWorkload(kind: Kind, object: KubeObject): Workload {
  const { name, namespace = "", uid = "", resourceVersion = "", labels, annotations } = object.metadata;
  const managedFields = object.metadata.managedFields ?? [];
  const templateFields = kind.templatePath.map((field) => `f:${field}`);
  const stampOwners = owners(managedFields, ["f:metadata", "f:annotations", `f:${stampKey}`]);
  const template = templateOf(kind, object);
  const owner = controllerOf(object);
  return {
    kind,
    namespace,
    name,
    uid,
    resourceVersion,
    createdAt: timeOf(object.metadata.creationTimestamp),
    owner: owner && `${owner.kind}/${owner.name}`,
    labels,
    trackingId: annotations?.[trackingIdKey],
    matchLabels: valueAt(object, ["spec", "selector", "matchLabels"]) as Strings | undefined,
    template: readTemplate(template),
    templateWrites: owners(managedFields, templateFields).map(({ manager = "", time }) => ({
      by: manager,
      at: timeOf(time),
    })),
    variableSlot: variableSlotIn(template),
    annotated: annotations !== undefined,
    hasProbe: template.spec?.containers?.some(({ readinessProbe }) => readinessProbe) ?? false,
    image: template.spec?.containers?.[0]?.image ?? "",
    ownStrategy: kind.ownStrategy?.(object),
    progress: kind.progress(object),
    stampText: annotations?.[stampKey],
    stampCameWithIt: stampOwners.every(({ time }) => timeOf(time) <= timeOf(object.metadata.creationTimestamp)),
    stampWoundBack: stampOwners.length > 0 && stampOwners.every(({ manager }) => manager !== fieldManager),
  };
}

function owners(managedFields: ManagedFields[], path: string[]): ManagedFields[] {
  return managedFields.filter(({ fieldsV1 }) => valueAt(fieldsV1, path) !== undefined);
}
