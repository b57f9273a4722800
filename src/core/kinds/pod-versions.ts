import type { PodSpec } from "../model/objects.ts";
import { sourceOfVersion } from "../model/pins.ts";
import { sourceId } from "../model/source.ts";
import type { Pod } from "../model/workload.ts";

/** The versions that a pod's spec names, by their sources. These are the references that the policy rewrites. */
export function versionsIn({ containers = [], initContainers = [], volumes = [] }: PodSpec = {}): Pod["versions"] {
  let versions: Pod["versions"];
  const note = (configMap: string | undefined, secret: string | undefined): void => {
    const name = configMap ?? secret;
    const source = sourceOfVersion(name);
    if (source) (versions ??= {})[sourceId(configMap ? "ConfigMap" : "Secret", source)] = name!;
  };
  for (const { env, envFrom } of [...initContainers, ...containers]) {
    for (const { configMapRef, secretRef } of envFrom ?? []) note(configMapRef?.name, secretRef?.name);
    for (const { valueFrom } of env ?? []) note(valueFrom?.configMapKeyRef?.name, valueFrom?.secretKeyRef?.name);
  }
  for (const { configMap, secret, projected } of volumes) {
    note(configMap?.name, secret?.secretName);
    for (const part of projected?.sources ?? []) note(part.configMap?.name, part.secret?.name);
  }
  return versions;
}
