import type { Kind } from "../core/model/workload.ts";
import { UnreachableError } from "../kube/errors.ts";
import { messageOf } from "../util/errors.ts";
import type { Reader } from "./reader.ts";

const alwaysServed = ["apps/v1", "batch/v1"];

/**
 * The kind as the cluster serves it, if it does. A list cannot tell: RBAC refuses one before anything looks for the
 * kind. Discovery is read in every pass, so that a CRD may be installed at any time.
 */
export async function asServed({ api, warnOnce }: Reader, kind: Kind): Promise<Kind | undefined> {
  const { apiVersion } = kind.resource;
  if (alwaysServed.includes(apiVersion)) return kind;

  const resources = await api.resources(apiVersion).catch((error: unknown) => {
    // An aggregated API that is down must not fail an install that never asked for it.
    if (!kind.optional || error instanceof UnreachableError) throw error;
    warnOnce(`passing over every ${kind.name}: ${messageOf(error)}`);
  });
  const served = resources?.find((each) => each.kind === kind.name && each.namespaced && !each.name.includes("/"));
  if (served) return { ...kind, resource: { apiVersion, plural: served.name } };
  if (kind.flag) warnOnce(`${kind.flag}: the cluster serves no namespaced ${kind.name} in ${apiVersion}`);
  return undefined;
}
