import { operatorRights, shadowRights, standardRights, stateRights } from "../../src/core/model/rights.ts";
import type { Files } from "../files.ts";
import { dashboard } from "./dashboard.ts";
import { podMonitor, prometheusRule } from "./monitoring.ts";
import { labels, podTemplate, serving, systemNamespace } from "./pod.ts";
import { grant, historyConfigMap, keySecret, role, serviceAccount, stateConfigMap } from "./rbac.ts";
import { sidecarApp, sidecarRbac } from "./sidecar.ts";
import { kustomization, noted, yamlFile } from "./yaml.ts";

const name = "restamp";
const rights = Object.values(standardRights).flat();
const loopSelector = { matchLabels: labels("loop") };

export const dnsPorts = ["UDP", "TCP"].map((protocol) => ({ protocol, port: 53 }));

const namespace = {
  apiVersion: "v1",
  kind: "Namespace",
  // Not `enforce`: kustomize renames this object with `namespace:`, which would then stop the pods of kube-system.
  metadata: { name: systemNamespace, labels: { ...labels(), "pod-security.kubernetes.io/warn": "restricted" } },
};

const deployment = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name, labels: labels("loop") },
  spec: {
    replicas: 1,
    revisionHistoryLimit: 2,
    selector: loopSelector,
    template: podTemplate("loop", { args: ["run"], ...serving }),
  },
};

const disruptionBudget = {
  apiVersion: "policy/v1",
  kind: "PodDisruptionBudget",
  metadata: { name, labels: labels() },
  spec: { maxUnavailable: 1, selector: loopSelector },
};

const networkPolicy = {
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  metadata: { name, labels: labels() },
  spec: {
    podSelector: { matchLabels: labels() },
    policyTypes: ["Ingress", "Egress"],
    ingress: [noted("Metrics and probes", { ports: [{ port: "http" }] })],
    egress: [
      noted("DNS", { ports: dnsPorts }),
      noted("The API server, webhooks and Git over HTTPS", { ports: [{ port: 443 }, { port: 6443 }] }),
    ],
  },
};

/** These name no namespace, so that one set of files serves any. */
export function manifestFiles(): Files {
  const advice = "Restamp fills it. Leave `data` out, so that no sync empties it again.";
  const filledByRestamp = {
    "key.yaml": yamlFile(advice, keySecret),
    "state.yaml": yamlFile(advice, stateConfigMap, historyConfigMap),
  };
  return {
    ...kustomization("manifests/namespace", { "namespace.yaml": yamlFile("", namespace) }),
    ...kustomization("manifests/rbac/account", {
      "account.yaml": yamlFile(
        "The account, and what it needs in its own namespace.",
        serviceAccount(name),
        ...grant("Role", `${name}-state`, stateRights, name),
      ),
      ...filledByRestamp,
    }),
    ...kustomization("manifests/rbac/cluster", {
      "cluster-role.yaml": yamlFile(
        "Rights in every namespace. Kustomize gives the binding's account its namespace.",
        ...grant("ClusterRole", name, rights, name),
      ),
    }),
    ...kustomization("manifests/rbac/namespaced", {
      "role.yaml": yamlFile("Rights in one namespace.", ...grant("Role", name, rights, name)),
    }),
    ...kustomization("manifests/rbac/shadow", {
      "cluster-role.yaml": yamlFile(
        "Rights for a shadow run, which only reads.",
        ...grant("ClusterRole", name, shadowRights, name),
      ),
    }),
    ...kustomization("manifests/rbac/operator", {
      "roles.yaml": yamlFile(
        "For people who freeze and approve. Bind both: see docs/on-call.md#rights.",
        role("ClusterRole", `${name}-operator`, operatorRights.cluster),
        role("Role", `${name}-operator`, operatorRights.state),
      ),
    }),
    "manifests/monitoring/dashboard.json": `${JSON.stringify(dashboard, null, 2)}\n`,
    ...kustomization("manifests/loop", { "deployment.yaml": yamlFile("See docs/install.md#the-loop.", deployment) }),
    ...kustomization("manifests/sidecar", {
      "app.yaml": yamlFile("An application that restarts itself. See docs/install.md#the-sidecar.", ...sidecarApp),
      "rbac.yaml": yamlFile("", ...sidecarRbac),
      ...filledByRestamp,
    }),
    ...kustomization("manifests/monitoring", {
      "pod-monitor.yaml": yamlFile("Needs the Prometheus Operator. See docs/operating.md#monitoring.", podMonitor),
      "alerts.yaml": yamlFile("Needs the Prometheus Operator. See docs/operating.md#monitoring.", prometheusRule),
    }),
    ...kustomization("manifests/network-policy", {
      "network-policy.yaml": yamlFile("Add the port of a Pushgateway, a proxy or Git over SSH.", networkPolicy),
    }),
    ...kustomization("manifests/disruption-budget", { "disruption-budget.yaml": yamlFile("", disruptionBudget) }),
  };
}
