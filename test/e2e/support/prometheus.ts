import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Daemon, freePorts } from "../../support/control-plane/processes.ts";
import type { Sandbox } from "../../support/namespace.ts";
import { nodeAddress } from "../harness/node.ts";

/** A real Prometheus on the node, which finds the namespace's pods and scrapes each every second. */
export async function prometheusFor(ns: Sandbox) {
  const directory = await mkdtemp(join(ns.cluster.directory, "prometheus-"));
  const label = (from: string, to: string) => ({ source_labels: [`__meta_kubernetes_${from}`], target_label: to });
  const job = {
    job_name: "pods",
    metrics_path: "/cgi-bin/metrics",
    kubernetes_sd_configs: [{ role: "pod", kubeconfig_file: ns.kubeconfig, namespaces: { names: [ns.name] } }],
    relabel_configs: [label("namespace", "namespace"), label("pod_name", "pod")],
  };
  const config = { global: { scrape_interval: "1s" }, scrape_configs: [job] };
  await writeFile(join(directory, "prometheus.yml"), JSON.stringify(config));
  const address = `${nodeAddress}:${(await freePorts(1))[0]}`;
  const args = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", `--web.listen-address=${address}`];

  let daemon: Daemon | undefined;
  return {
    url: `http://${address}`,
    async start() {
      daemon = new Daemon("prometheus", args, directory);
      await daemon.ready(async () => (await fetch(`http://${address}/api/v1/query?query=1`)).json());
    },
    stop: () => daemon?.kill(),
  };
}
