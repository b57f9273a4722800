import { templateOf } from "../core/kinds/workload.ts";
import { isFields, type KubeObject, own, valueAt } from "../core/model/objects.ts";
import { selects } from "../core/model/selector.ts";
import { isPossibleName } from "../core/model/source.ts";
import { type Kind, pathOf } from "../core/model/workload.ts";
import { type ManagedWorkload, unmanagedWorkload, workloadParser } from "../core/selection/managed-workload.ts";
import type { Api } from "../kube/api.ts";
import { messageOf, quote } from "../util/errors.ts";
import type { Reader } from "./reader.ts";

export type Converter = (kind: Kind, object: KubeObject) => ManagedWorkload | undefined;

/** Turns objects into the workloads that opted in. */
export function converter(reader: Reader): Converter {
  const convert = managedOnly(reader);
  if (!reader.keepsUnmanaged) return convert;
  return (kind, object) => convert(kind, object) ?? unmanagedWorkload(kind, object, whyUnmanaged(kind, object, reader));
}

function whyUnmanaged(kind: Kind, object: KubeObject, { scope, policy }: Reader): string {
  const { deletionTimestamp, labels, annotations } = object.metadata;
  if (deletionTimestamp) return "it is being deleted";
  if (!selects(scope.workloadSelector ?? [], labels)) return "it is outside --workload-selector";
  if (kind.isLeftAlone?.(object)) return "a CronJob or a hook runs it";
  const auto = own({ ...templateOf(kind, object).metadata?.annotations, ...annotations }, policy.keys.auto);
  return auto ? `it has ${policy.keys.auto}: ${quote(auto)}` : "it has not opted in";
}

function managedOnly(reader: Reader): Converter {
  const read = workloadParser(reader.policy);
  const { workloadSelector = [] } = reader.scope;
  return (kind, object) => {
    const { namespace = "", name, labels, deletionTimestamp } = object.metadata;
    if (deletionTimestamp || !selects(workloadSelector, labels)) return undefined;
    const path = (): string => pathOf({ kind: kind.name, namespace, name });
    try {
      const { managed: workload, warnings } = read(kind, object);
      for (const warning of warnings) reader.warnOnce(`${path()}: ${warning}`);
      const invalid = workload && kind.flag && whyNoTemplate(kind, object);
      return invalid ? { ...workload, invalid } : workload;
    } catch (error) {
      // The API server checks little of a custom resource, and one odd object must not cost the whole list.
      const invalid = `it has no pod template that Restamp can read (${messageOf(error)})`;
      const { managed: workload } = read(kind, { metadata: object.metadata, spec: {} } as KubeObject);
      if (!workload) reader.warnOnce(`${path()}: ${invalid}`);
      return workload && { ...workload, invalid };
    }
  };
}

/** The object with the pod template that its `workloadRef` names, if it has one and that object exists. */
export async function withReferencedTemplate(api: Api, kind: Kind, object: KubeObject): Promise<KubeObject> {
  const target = kind.workloadRef?.targetOf(object);
  if (!target || !isPossibleName(target.name)) return object;
  const { resource, name, templatePath } = target;
  const found = await api.get<KubeObject>({ resource, namespace: object.metadata.namespace, name });
  return found ? kind.workloadRef!.withTemplate(object, valueAt(found, templatePath) ?? {}, found) : object;
}

function whyNoTemplate(kind: Kind, object: KubeObject): string | undefined {
  const target = kind.workloadRef?.targetOf(object);
  // An object with a `workloadRef` may have an empty template of its own.
  if (target && !templateOf(kind, object).spec?.containers?.length) {
    return `its workloadRef names ${target.resource.plural} ${quote(target.name)}, which does not exist`;
  }
  const template = valueAt(object, kind.templatePath);
  return isFields(template) ? undefined : `it has no pod template at ${kind.templatePath.join(".")}`;
}
