import type { Api } from "./control-plane/api.ts";
import { eventually } from "./eventually.ts";

export interface PolicyRule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
  resourceNames?: string[];
}

export interface Account {
  name: string;
  namespace: string;
}

/** Binds a ServiceAccount to a new Role in `namespace`, and waits until that takes effect. */
export async function grant(api: Api, namespace: string, account: Account, rules: PolicyRule[]): Promise<void> {
  const rbac = `/apis/rbac.authorization.k8s.io/v1/namespaces/${namespace}`;
  const role = await api.post(`${rbac}/roles`, { metadata: { generateName: `${account.name}-` }, rules });
  const { name } = role.metadata;
  await api.post(`${rbac}/rolebindings`, {
    metadata: { name },
    roleRef: { kind: "Role", name },
    subjects: [{ kind: "ServiceAccount", ...account }],
  });
  for (const rule of rules) await authorized(api, namespace, account, rule);
}

/** Waits until the account has the rule's first right. The authorizer reads a cache, which lags behind writes. */
export function authorized(api: Api, namespace: string, account: Account, rule: PolicyRule): Promise<void> {
  const [resource, subresource] = rule.resources[0]!.split("/");
  const [group, verb, name] = [rule.apiGroups[0], rule.verbs[0], rule.resourceNames?.[0]];
  const user = `system:serviceaccount:${account.namespace}:${account.name}`;
  const spec = { user, resourceAttributes: { namespace, group, resource, subresource, verb, name } };
  return eventually(async () => {
    const { status } = await api.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", { spec });
    if (!status.allowed) throw new Error(`${user} may not ${verb} ${rule.resources[0]} in ${namespace}`);
  });
}
