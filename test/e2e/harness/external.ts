import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { onExit } from "signal-exit";
import type { Binaries } from "../../support/control-plane/binaries/components.ts";
import { writeKubeconfig } from "../../support/control-plane/kubeconfig.ts";
import { run } from "../../support/control-plane/processes.ts";
import type { Cluster } from "../../support/control-plane/start.ts";
import { testLabel } from "./target.ts";

/**
 * Makes an administrator's token on the cluster that `kubeconfig` names, since the tests' client knows no other
 * credential. When this process ends, that account goes, with everything that the tests made.
 */
export async function connectToCluster(kubeconfig: string, binaries: Binaries, directory: string): Promise<Cluster> {
  const flags = [`--kubeconfig=${kubeconfig}`, `--cache-dir=${join(directory, "kubectl-cache")}`];
  const kubectl = (args: string[], input?: string): Promise<string> =>
    run(binaries.kubectl, [...flags, ...args], { input });

  const view = JSON.parse(await kubectl(["config", "view", "--minify", "--flatten", "--output=json"]));
  const { server, "certificate-authority-data": authority } = view.clusters[0].cluster;
  if (!authority) throw new Error(`${kubeconfig} has no certificate authority for ${server}.`);
  // The test of the shipped install would take that namespace over, and then delete it.
  if (await kubectl(["get", "namespace", "restamp-system", "--ignore-not-found", "--output=name"])) {
    throw new Error(`${server} has the namespace restamp-system. E2E_KUBECONFIG must name a throwaway cluster.`);
  }

  onExit(() => {
    const kinds = "namespaces,clusterrolebindings,clusterroles";
    const remove = ["delete", kinds, `--selector=${testLabel}`, "--wait=false", "--request-timeout=30s"];
    spawnSync(binaries.kubectl, [...flags, ...remove], { stdio: ["ignore", "ignore", "inherit"] });
  });
  const name = `restamp-e2e-${randomBytes(4).toString("hex")}`;
  const metadata = { name, labels: { [testLabel]: "true" } };
  const items = [
    { apiVersion: "v1", kind: "Namespace", metadata },
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace: name } },
    {
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRoleBinding",
      metadata,
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "cluster-admin" },
      subjects: [{ kind: "ServiceAccount", name, namespace: name }],
    },
  ];
  await kubectl(["create", "--filename=-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  const token = (await kubectl(["create", "token", name, `--namespace=${name}`, "--duration=2h"])).trim();

  const endpoint = { server, ca: Buffer.from(authority, "base64").toString(), token };
  return { ...endpoint, kubeconfig: await writeKubeconfig({ ...endpoint, directory }, { token }), binaries, directory };
}
