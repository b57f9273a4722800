import { historyConfigMapName, stateConfigMapName } from "../core/model/names.ts";
import type { KubeObject } from "../core/model/objects.ts";
import { sourceKinds } from "../core/model/source.ts";
import type { Api } from "../kube/api.ts";
import { isForbidden } from "../kube/errors.ts";
import { readLease } from "../kube/lease.ts";
import { UsageError } from "../util/errors.ts";
import type { Logger } from "../util/logger.ts";
import { abridged } from "../util/text.ts";

export const shippedLabel = "app.kubernetes.io/name=restamp";

/**
 * The namespaces that the shipped manifests were installed in. Empty without the right to look. Every command asks, so
 * the answer comes from the API server's cache, and not from a scan of all the ConfigMaps in etcd.
 */
export async function findInstalls(api: Api): Promise<string[]> {
  const query = { resource: sourceKinds.ConfigMap, labelSelector: shippedLabel, metadataOnly: true, mayLag: true };
  try {
    const fieldSelector = `metadata.name=${stateConfigMapName}`;
    return await api.list({ ...query, fieldSelector }, ({ metadata }: KubeObject) => metadata.namespace);
  } catch (error) {
    if (isForbidden(error)) return [];
    throw error;
  }
}

/**
 * The one rule by which every command finds the install: the namespace that is given, or else the current one if the
 * shipped manifests are there, or else the only one where they are. What a run from a shell left in the current
 * namespace does not count against them. Returns one namespace, several if it cannot choose, or none.
 */
async function candidates(api: Api, given: string | undefined): Promise<string[]> {
  if (given) return [given];
  const shipped = await findInstalls(api);
  return shipped.includes(api.defaultNamespace) ? [api.defaultNamespace] : shipped;
}

function describeSeveral(namespaces: string[]): string {
  return `Restamp is installed in ${abridged(namespaces)}; choose one with --state-namespace`;
}

/**
 * The state namespace for a command that a person runs to change the state. A write that no install reads would look
 * like success and do nothing, so this refuses where it finds none, or several.
 */
export async function locateInstall(api: Api, given: string | undefined): Promise<string> {
  const found = await candidates(api, given);
  if (found.length > 1) throw new UsageError(describeSeveral(found));
  const namespace = found[0] ?? api.defaultNamespace;
  if ((found.length === 1 && !given) || (await hasState(api, namespace))) return namespace;
  throw new UsageError(
    `found no install of Restamp in the namespace ${namespace}; name its namespace with --state-namespace`,
  );
}

/** The same for a report or a pass, which is of use without an install too. Only a report goes on where there are several. */
export async function likelyInstall(
  api: Api,
  given: string | undefined,
  log: Logger,
  { writes }: { writes: boolean },
): Promise<string | undefined> {
  const found = await candidates(api, given);
  if (found.length > 1 && writes) throw new UsageError(describeSeveral(found));
  if (found.length > 1) log.warn(`going on without any install's freezes and halts: ${describeSeveral(found)}`);
  return found.length === 1 ? found[0] : undefined;
}

/** A shadow run leaves only a history. */
async function hasState(api: Api, namespace: string): Promise<boolean> {
  return (
    (await readLease(api, namespace)).installedAt !== undefined ||
    (await hasConfigMap(api, namespace, stateConfigMapName)) ||
    (await hasConfigMap(api, namespace, historyConfigMapName))
  );
}

async function hasConfigMap(api: Api, namespace: string, name: string): Promise<boolean> {
  try {
    return (await api.get({ resource: sourceKinds.ConfigMap, namespace, name }, { metadataOnly: true })) !== undefined;
  } catch (error) {
    if (isForbidden(error)) return false;
    throw error;
  }
}
