import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Api } from "../../support/control-plane/api.ts";
import type { Binaries } from "../../support/control-plane/binaries/components.ts";
import { type Credentials, writeCredentials } from "../../support/control-plane/credentials.ts";
import { etcdFlags } from "../../support/control-plane/flags.ts";
import { writeKubeconfig } from "../../support/control-plane/kubeconfig.ts";
import { Daemon, run } from "../../support/control-plane/processes.ts";
import type { Cluster } from "../../support/control-plane/start.ts";
import { isReady } from "../../support/rollout.ts";
import type { NodePrograms } from "./host.ts";
import { busyboxImage } from "./images.ts";

export interface NodeOptions {
  binaries: Binaries;
  programs: NodePrograms;
  /** For keys, settings and logs. */
  directory: string;
  /** The images to import. */
  archives: readonly string[];
}

// The network namespace is private, so fixed names, addresses and ports collide with nothing.
const nodeName = "e2e";
export const nodeAddress = "10.244.0.1";
const podRange = "10.244.0.0/24";
const serviceRange = "10.96.0.0/24";
/** The address of the Service `kubernetes`. The API server itself listens there, so pods need no kube-proxy. */
const apiAddress = "10.96.0.1";
const etcdUrl = "http://127.0.0.1:2379";

/** The kubelet writes each of these unless it already reads the value that it wants. */
const kernelSettings = {
  "vm/overcommit_memory": 1,
  "vm/panic_on_oom": 0,
  "kernel/panic": 10,
  "kernel/panic_on_oops": 1,
  "kernel/keys/root_maxkeys": 1_000_000,
  "kernel/keys/root_maxbytes": 25_000_000,
};

/** Starts a one-node cluster. Call it only inside `isolated`, with a private network and host name. */
export async function startNode(options: NodeOptions): Promise<Cluster> {
  if (process.pid !== 1) throw new Error("Outside its own namespaces, a node would change this machine's mounts.");
  const { binaries, programs, directory } = options;
  await protectHost(directory);
  await makeNetwork();

  const { token, serving, client, files } = await writeCredentials(directory, [apiAddress]);
  const endpoint = { server: "https://127.0.0.1", ca: serving.cert, token };
  const kubeconfig = await writeKubeconfig({ ...endpoint, directory }, { token });
  const api = new Api(endpoint);
  const launch = (program: string, flags: string[], probe: () => Promise<unknown>): Promise<void> =>
    new Daemon(program, flags, directory).ready(probe);

  const startApiServer = async (): Promise<void> => {
    await launch(binaries.etcd, etcdFlags("/var/lib", etcdUrl, "http://127.0.0.1:2380"), async () =>
      (await fetch(`${etcdUrl}/version`)).json(),
    );
    await launch(binaries["kube-apiserver"], apiServerFlags(files), () => api.get("/readyz"));
  };
  await Promise.all([startApiServer(), startRuntime(options)]);

  const common = [`--kubeconfig=${kubeconfig}`, "--leader-elect=false", "--secure-port=0"];
  const kubeletFlags = [`--kubeconfig=${kubeconfig}`, `--config=${await writeKubeletConfig(directory)}`];
  await Promise.all([
    launch(binaries["kube-controller-manager"], [...common, ...controllerManagerFlags(files)], () =>
      api.get("/api/v1/namespaces/default/configmaps/kube-root-ca.crt"),
    ),
    launch(programs.scheduler, common, async () => {}),
    launch(
      programs.kubelet,
      [...kubeletFlags, `--hostname-override=${nodeName}`, `--node-ip=${nodeAddress}`],
      async () => {
        if (!isReady(await api.get(`/api/v1/nodes/${nodeName}`))) throw new Error("The node is not Ready");
      },
    ),
  ]);
  api.close();
  return { ...endpoint, kubeconfig, clientCertificate: client, binaries, directory };
}

/** Keeps the node's writes in memory, and the host's cgroups and kernel settings out of its reach. */
async function protectHost(directory: string): Promise<void> {
  const mountPoints = (await readFile("/proc/self/mounts", "utf8")).split("\n").map((line) => line.split(" ")[1]);
  for (const path of mountPoints.filter((each) => each?.startsWith("/sys/fs/cgroup"))) {
    await run("mount", ["--options=remount,bind,ro", path!]);
  }
  for (const [name, value] of Object.entries(kernelSettings).filter(([name]) => existsSync(`/proc/sys/${name}`))) {
    const copy = await write(directory, name.replaceAll("/", "."), `${value}\n`);
    await run("mount", ["--bind", copy, `/proc/sys/${name}`]);
  }
  for (const path of ["/run", "/var/lib", "/var/log"]) await run("mount", ["--types=tmpfs", "tmpfs", path]);
  // unshare has already cut the ties to the host's mounts. The kubelet wants to share its own with containers.
  await run("mount", ["--make-rshared", "/"]);
}

async function makeNetwork(): Promise<void> {
  const steps = [
    "link set lo up",
    `address add ${apiAddress}/32 dev lo`,
    // Otherwise a bridge takes the lowest address of its ports, and a pod that comes or goes cuts the others off.
    "link add pods address 02:00:00:00:00:01 type bridge",
    `address add ${nodeAddress}/24 dev pods`,
    "link set pods up",
  ];
  await run("ip", ["-batch", "-"], { input: steps.join("\n") });
}

/** Without cgroups, so limits on memory and CPU are not enforced. */
async function startRuntime({ programs, directory, archives }: NodeOptions): Promise<void> {
  const bridge = {
    type: "bridge",
    bridge: "pods",
    isDefaultGateway: true,
    ipam: { type: "host-local", subnet: podRange },
  };
  await mkdir(join(directory, "cni"));
  await write(directory, "cni/pods.conflist", JSON.stringify({ cniVersion: "0.4.0", name: "pods", plugins: [bridge] }));
  // In this mode runc goes on when it may not write to cgroups.
  const runc = await write(directory, "runc", '#!/bin/sh\nexec runc --rootless=true "$@"\n', 0o755);
  const config = `
    version = 2
    [plugins."io.containerd.internal.v1.opt"]
    path = "/var/lib/containerd-opt"
    [plugins."io.containerd.grpc.v1.cri"]
    sandbox_image = "docker.io/library/${busyboxImage}"
    disable_cgroup = true
    disable_apparmor = true
    restrict_oom_score_adj = true
    [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = ${JSON.stringify(programs.cni)}
    conf_dir = ${JSON.stringify(join(directory, "cni"))}
    [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
    runtime_type = "io.containerd.runc.v2"
    options.BinaryName = ${JSON.stringify(runc)}
  `;
  const containerd = new Daemon(
    "containerd",
    ["--config", await write(directory, "containerd.toml", config)],
    directory,
  );
  await containerd.ready(() => run("ctr", ["--connect-timeout=1s", "version"]));
  for (const archive of archives) await run("ctr", ["--namespace=k8s.io", "images", "import", archive]);
}

function apiServerFlags(files: Credentials["files"]): string[] {
  return [
    `--etcd-servers=${etcdUrl}`,
    "--secure-port=443",
    `--advertise-address=${nodeAddress}`,
    `--service-cluster-ip-range=${serviceRange}`,
    `--tls-cert-file=${files.servingCert}`,
    `--tls-private-key-file=${files.servingKey}`,
    `--client-ca-file=${files.clientCa}`,
    `--token-auth-file=${files.tokens}`,
    "--authorization-mode=RBAC",
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    "--service-account-issuer=https://kubernetes.default.svc",
    `--service-account-key-file=${files.signingKey}`,
    `--service-account-signing-key-file=${files.signingKey}`,
    // No DNS resolves the node's name.
    "--kubelet-preferred-address-types=InternalIP",
    // Only the controller that is turned off below would lift its taint.
    "--disable-admission-plugins=TaintNodesByCondition",
  ];
}

function controllerManagerFlags(files: Credentials["files"]): string[] {
  return [
    // On a busy machine it would take a late heartbeat for a dead node.
    "--controllers=*,-node-lifecycle-controller",
    `--root-ca-file=${files.servingCert}`,
    `--service-account-private-key-file=${files.signingKey}`,
    "--flex-volume-plugin-dir=/var/lib/volume-plugins",
    "--kube-api-qps=200",
    "--kube-api-burst=400",
  ];
}

async function writeKubeletConfig(directory: string): Promise<string> {
  const config = {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    containerRuntimeEndpoint: "unix:///run/containerd/containerd.sock",
    // The API server has no certificate to show when it asks for logs, and only this namespace can reach the port.
    authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
    authorization: { mode: "AlwaysAllow" },
    resolvConf: await write(directory, "resolv.conf", ""),
    volumePluginDir: "/var/lib/volume-plugins",
    // The rest keeps the kubelet from managing, or minding, a machine that is not its own.
    featureGates: { KubeletInUserNamespace: true },
    cgroupsPerQOS: false,
    enforceNodeAllocatable: [],
    failSwapOn: false,
    oomScoreAdj: 0,
    makeIPTablesUtilChains: false,
    evictionHard: { "memory.available": "1Mi" },
    imageGCHighThresholdPercent: 100,
    localStorageCapacityIsolation: false,
  };
  return write(directory, "kubelet.json", JSON.stringify(config));
}

async function write(directory: string, name: string, content: string, mode?: number): Promise<string> {
  await writeFile(join(directory, name), content, { mode });
  return join(directory, name);
}
