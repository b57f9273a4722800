// What the API server can say about names and rights.

import type { Api } from "./api.ts";

const authorization = "authorization.k8s.io/v1";

/** The name under which the API server knows this client. Kubernetes before 1.28 cannot say. */
export async function whoAmI(api: Api): Promise<string | undefined> {
  const reviews = { apiVersion: "authentication.k8s.io/v1", plural: "selfsubjectreviews" };
  const review = await api
    .create<{ status?: { userInfo?: { username?: string } } }>(reviews, undefined, {})
    .catch(() => undefined);
  return review?.status?.userInfo?.username?.slice(0, 256);
}

export interface Access {
  verb: string;
  group: string;
  /** Such as `pods` or `pods/eviction`. */
  resource: string;
  name?: string;
  namespace?: string;
}

export interface ServiceAccount {
  namespace: string;
  name: string;
}

/** Whether the account, or without one this client, has the right. */
export async function isAllowed(api: Api, access: Access, account?: ServiceAccount): Promise<boolean> {
  const [resource, subresource] = access.resource.split("/");
  const subject = account && {
    user: `system:serviceaccount:${account.namespace}:${account.name}`,
    groups: ["system:authenticated", "system:serviceaccounts", `system:serviceaccounts:${account.namespace}`],
  };
  const reviews = { apiVersion: authorization, plural: account ? "subjectaccessreviews" : "selfsubjectaccessreviews" };
  const spec = { ...subject, resourceAttributes: { ...access, resource, subresource } };
  return (await api.create<{ status: { allowed: boolean } }>(reviews, undefined, { spec })).status.allowed;
}

/** Those of these namespaces that the API server says do not exist. Without the right to ask, none. */
export async function missingNamespaces(api: Api, names: readonly string[]): Promise<string[]> {
  const isMissing = async (name: string): Promise<boolean> =>
    (await api.get({ resource: namespacesResource, name }, { metadataOnly: true }).catch(() => "unknown")) ===
    undefined;
  const found = await Promise.all(names.map(isMissing));
  return names.filter((_, index) => found[index]);
}

export const namespacesResource = { apiVersion: "v1", plural: "namespaces" };
