import { stateConfigMapName } from "../core/model/names.ts";
import type { KubeObject } from "../core/model/objects.ts";
import { sourceKinds } from "../core/model/source.ts";
import type { Api } from "../kube/api.ts";
import { isForbidden } from "../kube/errors.ts";
import { readLease } from "../kube/lease.ts";
import { UsageError } from "../util/errors.ts";
import { abridged } from "../util/text.ts";
import { StateStore } from "./state-store.ts";

const shippedLabel = "app.kubernetes.io/name=restamp";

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
  if ((await readLease(api, here)).installedAt !== undefined || (await StateStore.open(api, here)).exists) return here;
  throw new UsageError(
    shipped.length > 1
      ? `Restamp is installed in ${abridged(shipped)}; choose one with --state-namespace`
      : `found no install of Restamp in the namespace ${here}; name its namespace with --state-namespace`,
  );
}
