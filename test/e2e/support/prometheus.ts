import { mkdtemp, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Daemon, freePorts } from "../../support/control-plane/processes.ts";
import type { Sandbox } from "../../support/namespace.ts";
import { findPrometheus } from "../../support/prometheus.ts";
import { nodeAddress } from "../harness/node.ts";

/** A real Prometheus on the node, which scrapes each of the namespace's pods every second. */
export async function prometheusFor(ns: Sandbox) {
  const directory = await mkdtemp(join(ns.cluster.directory, "prometheus-"));
  // Debian's build cannot ask Kubernetes for its targets, so they are kept in a file.
  const listTargets = async () => {
    const pods = (await ns.list("Pod")).filter(({ status }) => status.podIP);
    const targets = pods.map(({ metadata, status }) => ({
      targets: [`${status.podIP}:8080`],
      labels: { namespace: ns.name, pod: metadata.name },
    }));
    await writeFile(join(directory, "next"), JSON.stringify(targets));
    await rename(join(directory, "next"), join(directory, "targets.json"));
  };
  const files = { files: ["targets.json"], refresh_interval: "1s" };
  const job = { job_name: "pods", metrics_path: "/cgi-bin/metrics", file_sd_configs: [files] };
  const config = { global: { scrape_interval: "1s" }, scrape_configs: [job] };
  await writeFile(join(directory, "prometheus.yml"), JSON.stringify(config));
  const address = `${nodeAddress}:${(await freePorts(1))[0]}`;
  const args = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", `--web.listen-address=${address}`];

  let daemon: Daemon | undefined;
  let listing: NodeJS.Timeout | undefined;
  return {
    url: `http://${address}`,
    async start() {
      // A round that fails is made up for by the next.
      listing = setInterval(() => listTargets().catch(() => undefined), 1000);
      daemon = new Daemon(await findPrometheus("prometheus"), args, directory);
      await daemon.ready(async () => (await fetch(`http://${address}/api/v1/query?query=1`)).json());
    },
    async stop() {
      clearInterval(listing);
      await daemon?.kill();
    },
  };
}
