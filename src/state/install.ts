import { historyConfigMapName, stateConfigMapName } from "../core/model/names.ts";
import type { KubeObject } from "../core/model/objects.ts";
import { sourceKinds } from "../core/model/source.ts";
import type { Api } from "../kube/api.ts";
import { isForbidden } from "../kube/errors.ts";
import { readLease } from "../kube/lease.ts";
import { UsageError } from "../util/errors.ts";
import { abridged } from "../util/text.ts";

export const shippedLabel = "app.kubernetes.io/name=restamp";

/** The namespaces that the shipped manifests were installed in. Empty without the right to look. */
export async function findInstalls(api: Api): Promise<string[]> {
  const query = { resource: sourceKinds.ConfigMap, labelSelector: shippedLabel, metadataOnly: true };
  try {
    const fieldSelector = `metadata.name=${stateConfigMapName}`;
    return await api.list({ ...query, fieldSelector }, ({ metadata }: KubeObject) => metadata.namespace);
  } catch (error) {
    if (isForbidden(error)) return [];
    throw error;
  }
}

/**
 * The state namespace for a command that a person runs to change the state. A write that no install reads would look
 * like success and do nothing, so this refuses where it finds none.
 */
export async function locateInstall(api: Api, given: string | undefined): Promise<string> {
  const shipped = given ? [] : await findInstalls(api);
  const here = given ?? api.defaultNamespace;
  if (shipped.includes(here)) return here;
  if (shipped.length === 1) return shipped[0]!;
  if (await hasState(api, here)) return here;
  throw new UsageError(
    shipped.length > 1
      ? `Restamp is installed in ${abridged(shipped)}; choose one with --state-namespace`
      : `found no install of Restamp in the namespace ${here}; name its namespace with --state-namespace`,
  );
}

/** The same for a report, which is of use without an install too. */
export async function likelyInstall(api: Api, given: string | undefined): Promise<string> {
  if (given) return given;
  const here = api.defaultNamespace;
  const [hasOwn, shipped] = await Promise.all([hasConfigMap(api, here, stateConfigMapName), findInstalls(api)]);
  return !hasOwn && shipped.length === 1 ? shipped[0]! : here;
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
