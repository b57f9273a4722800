import pMap from "p-map";
import type { Api, KubeObject } from "../../test/support/control-plane/api.ts";
import { writeKubeconfig } from "../../test/support/control-plane/kubeconfig.ts";
import { type Cluster, startControlPlane } from "../../test/support/control-plane/start.ts";

/** A control plane of the benchmark's own. */
export interface Site {
  /** The benchmark's own client, as an administrator. */
  api: Api;
  endpoint: Cluster;
  /** For the programs under measurement: a service account, so that their requests can be told from all others. */
  kubeconfig: string;
  stop(): Promise<void>;
}

/** Controllers would take the processors from what is being measured, so they run only on request. */
export async function startSite({ controllers = false } = {}): Promise<Site> {
  const { api, cluster, stop } = await startControlPlane({ controllers, kubelet: controllers });
  const accounts = "/api/v1/namespaces/default/serviceaccounts";
  await api.post(accounts, { metadata: { name: "bench" } });
  await api.post("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", {
    metadata: { name: "bench" },
    roleRef: { kind: "ClusterRole", name: "cluster-admin" },
    subjects: [{ kind: "ServiceAccount", namespace: "default", name: "bench" }],
  });
  const { status } = await api.post(`${accounts}/bench/token`, { spec: { expirationSeconds: 24 * 3600 } });
  return { api, endpoint: cluster, kubeconfig: await writeKubeconfig(cluster, { token: status.token }), stop };
}

/** The API server's own counts, so that no proxy stands in the way of what is timed. */
export async function countRequests({ api }: Site) {
  const lines = ((await api.get("/metrics")) as string).split("\n");
  const sum = (...parts: string[]): number =>
    lines
      .filter((line) => parts.every((part) => line.includes(part)))
      .reduce((total, line) => total + Number(line.split(" ").at(-1)), 0);
  return {
    all: sum("apiserver_flowcontrol_dispatched_requests_total{", 'flow_schema="service-accounts"'),
    lists:
      sum("apiserver_request_total{", 'verb="LIST"', 'group="apps"') +
      sum("apiserver_request_total{", 'verb="LIST"', 'resource="configmaps"'),
    secretLists: sum("apiserver_request_total{", 'resource="secrets"', 'verb="LIST"'),
    secretGets: sum("apiserver_request_total{", 'resource="secrets"', 'verb="GET"'),
  };
}

export function pathOf(kind: string, namespace: string, name?: string): string {
  const group = ["Deployment", "ReplicaSet"].includes(kind) ? "apis/apps" : "api";
  return `/${group}/v1/namespaces/${namespace}/${kind.toLowerCase()}s${name ? `/${name}` : ""}`;
}

export function create({ api }: Site, namespace: string, object: KubeObject): Promise<KubeObject> {
  return api.post(pathOf(object.kind, namespace), object);
}

/** Runs `step` for each number from `first` up to `end`, sixteen at a time. */
export async function forRange(first: number, end: number, step: (index: number) => Promise<unknown>): Promise<void> {
  const indexes = Array.from({ length: end - first }, (_, offset) => first + offset);
  await pMap(indexes, async (index) => void (await step(index)), { concurrency: 16 });
}
