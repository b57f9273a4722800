import { historyConfigMapName, keySecretName, stateConfigMapName } from "../../src/core/model/names.ts";
import { type Right, toRule } from "../../src/core/model/rights.ts";
import { labels } from "./pod.ts";
import { noted } from "./yaml.ts";

const rbacGroup = "rbac.authorization.k8s.io";

export function serviceAccount(name: string): object {
  return { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, labels: labels() } };
}

/** An object that Restamp fills. It has no `data` field at all, so no apply or sync takes back what is put there. */
function emptyObject(kind: "Secret" | "ConfigMap", name: string): object {
  // Flux would otherwise remove what an operator has written to it with kubectl.
  const annotations = { "kustomize.toolkit.fluxcd.io/ssa": "Merge" };
  return { apiVersion: "v1", kind, metadata: { name, labels: labels(), annotations } };
}

export const keySecret = { ...emptyObject("Secret", keySecretName), type: "Opaque" };
export const stateConfigMap = emptyObject("ConfigMap", stateConfigMapName);
export const historyConfigMap = emptyObject("ConfigMap", historyConfigMapName);

export function role(kind: "Role" | "ClusterRole", name: string, rights: Right[]): object {
  const rules = rights.map((right) => noted(right.why, toRule(right)));
  return { apiVersion: `${rbacGroup}/v1`, kind, metadata: { name, labels: labels() }, rules };
}

/**
 * A role and its binding. The account has no namespace: a RoleBinding then means its own, and kustomize fills one in
 * and keeps it up to date, which it does not do for one that is written out.
 */
export function grant(kind: "Role" | "ClusterRole", name: string, rights: Right[], account: string): object[] {
  const apiVersion = `${rbacGroup}/v1`;
  const metadata = { name, labels: labels() };
  return [
    role(kind, name, rights),
    {
      apiVersion,
      kind: `${kind}Binding`,
      metadata,
      roleRef: { apiGroup: rbacGroup, kind, name },
      subjects: [{ kind: "ServiceAccount", name: account }],
    },
  ];
}
