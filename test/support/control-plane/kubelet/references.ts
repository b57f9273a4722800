import type { Config } from "./config.ts";

interface Reference {
  source: string;
  /** The keys that the pod takes, or `undefined` for all of them. */
  keys: string[] | undefined;
  optional: boolean;
  via: "volume" | "env";
}

export interface Waiting {
  reason: string;
  message?: string;
}

/** Why a kubelet could not start this pod yet, if a source or key that it requires is missing. */
export function missingConfig(podSpec: any, config: Config): Waiting | undefined {
  for (const { source, keys, optional, via } of references(podSpec)) {
    if (optional) continue;
    const data = config[source];
    const absentKey = data && keys?.find((key) => !Object.hasOwn(data, key));
    if (data && absentKey === undefined) continue;
    // A real kubelet reports a failed mount in an Event only.
    if (via === "volume") return { reason: "ContainerCreating" };
    const message = data ? `couldn't find key ${absentKey} in ${source}` : `${source} not found`;
    return { reason: "CreateContainerConfigError", message };
  }
  return undefined;
}

/** The values that a pod takes from its sources. */
export function valuesTaken(podSpec: any, config: Config): string[] {
  return references(podSpec).flatMap(({ source, keys }) => {
    const data = config[source] ?? {};
    return (keys ?? Object.keys(data)).flatMap((key) => (Object.hasOwn(data, key) ? data[key]! : []));
  });
}

export function crashes(podSpec: any, config: Config): boolean {
  return valuesTaken(podSpec, config).includes("crash");
}

function references({ volumes = [], initContainers = [], containers }: any): Reference[] {
  const mounted = volumes.flatMap((volume: any) => volume.projected?.sources ?? [volume]);
  const all = [...initContainers, ...containers];
  const whole = all.flatMap(({ envFrom = [] }) => envFrom);
  const single = all.flatMap(({ env = [] }) => env.map(({ valueFrom = {} }) => valueFrom));
  return [
    ...mounted.flatMap(({ configMap, secret }: any) => referenceTo(configMap, secret, "volume")),
    ...whole.flatMap(({ configMapRef, secretRef }) => referenceTo(configMapRef, secretRef, "env")),
    ...single.flatMap(({ configMapKeyRef, secretKeyRef }) => referenceTo(configMapKeyRef, secretKeyRef, "env")),
  ];
}

function referenceTo(configMap: any, secret: any, via: Reference["via"]): Reference[] {
  if (!configMap && !secret) return [];
  const { name, secretName, key, items, optional = false } = configMap ?? secret;
  const source = `${configMap ? "ConfigMap" : "Secret"}/${name ?? secretName}`;
  return [{ source, keys: key ? [key] : items?.map((item: any) => item.key), optional, via }];
}
