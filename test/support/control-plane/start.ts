import { Api, type Endpoint, type KubeObject } from "./api.ts";
import type { Binaries } from "./binaries/components.ts";
import { findBinaries } from "./binaries/find.ts";
import { type KeyPair, writeCredentials } from "./credentials.ts";
import { putInEtcd } from "./etcd.ts";
import { apiServerFlags, controllerManagerFlags, etcdFlags } from "./flags.ts";
import { writeKubeconfig } from "./kubeconfig.ts";
import { startKubelet } from "./kubelet/kubelet.ts";
import { Daemon, freePorts } from "./processes.ts";
import { scratchDirectory } from "./scratch.ts";

/** An administrator's way into a running control plane. Plain data, so that it can cross to another process. */
export interface Cluster extends Endpoint {
  kubeconfig: string;
  /** Missing on a cluster that the tests did not start. */
  clientCertificate?: KeyPair;
  binaries: Binaries;
  /** Holds its keys, logs and data until it stops. */
  directory: string;
}

export interface ControlPlane {
  cluster: Cluster;
  api: Api;
  /** Kills the API server, runs `whileDown`, and resolves once it is ready again on the same port and data. */
  restartApiServer(whileDown?: () => Promise<unknown>): Promise<void>;
  stop(): Promise<void>;
}

export interface ControlPlaneOptions {
  binaries?: Binaries;
  controllers?: boolean;
  kubelet?: boolean;
  /** Objects that etcd holds from the start, so that no controller ever sees an owner without what it owns. */
  stored?: KubeObject[];
  /** Runs once the API server is ready, before the controllers and the kubelet start. */
  prepare?: (cluster: Cluster) => Promise<unknown>;
}

/** Starts a real etcd, API server and controller manager on loopback, with a simulated kubelet in this process. */
export async function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  const { binaries = await findBinaries(), controllers = true, kubelet = true, stored = [], prepare } = options;
  const scratch = scratchDirectory("restamp-cluster-");
  const directory = scratch.path;
  const cleanups: (() => unknown)[] = [scratch.remove];

  const stop = async (): Promise<void> => {
    while (cleanups.length > 0) await cleanups.pop()!();
  };
  const launch = async (program: string, flags: string[], probe: () => Promise<unknown>): Promise<Daemon> => {
    const daemon = new Daemon(program, flags, directory);
    cleanups.push(() => daemon.kill());
    await daemon.ready(probe);
    return daemon;
  };

  try {
    const [port, etcdPort, peerPort] = (await freePorts(3)) as [number, number, number];
    const { token, serving, client, files } = await writeCredentials(directory);
    const endpoint = { server: `https://127.0.0.1:${port}`, ca: serving.cert, token };
    const kubeconfig = await writeKubeconfig({ ...endpoint, directory }, { token });
    const cluster = { ...endpoint, kubeconfig, clientCertificate: client, binaries, directory };
    const api = new Api(endpoint);
    cleanups.push(() => api.close());

    const etcdUrl = `http://127.0.0.1:${etcdPort}`;
    await launch(binaries.etcd, etcdFlags(directory, etcdUrl, `http://127.0.0.1:${peerPort}`), async () =>
      (await fetch(`${etcdUrl}/version`, { signal: AbortSignal.timeout(5000) })).json(),
    );

    await putInEtcd(etcdUrl, stored);

    const launchApiServer = (): Promise<Daemon> =>
      launch(binaries["kube-apiserver"], apiServerFlags(port, etcdUrl, files), async () => {
        await api.get("/readyz");
        await api.get("/api/v1/namespaces/default");
      });
    let apiServer = await launchApiServer();
    await prepare?.(cluster);

    if (controllers) {
      await launch(binaries["kube-controller-manager"], controllerManagerFlags(kubeconfig), () =>
        api.get("/api/v1/namespaces/default/serviceaccounts/default"),
      );
    }
    if (kubelet) cleanups.push(await startKubelet(endpoint, directory));

    const restartApiServer: ControlPlane["restartApiServer"] = async (whileDown) => {
      await apiServer.kill();
      await whileDown?.();
      apiServer = await launchApiServer();
    };
    return { cluster, api, restartApiServer, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
