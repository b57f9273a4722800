import { setTimeout as sleep } from "node:timers/promises";
import { Api, ApiError, type Endpoint, type KubeObject, type WatchEvent } from "../api.ts";
import { notHelmReleases } from "./config.ts";
import { advancePods, nextStep, nodeName } from "./lifecycle.ts";

const retryMs = 200;

const node = {
  metadata: { name: nodeName, labels: { "kubernetes.io/hostname": nodeName, "kubernetes.io/os": "linux" } },
  status: { conditions: [{ type: "Ready", status: "True" }] },
};

/** Plays the scheduler and the kubelet of one Node that runs no containers. Returns the function that stops it. */
export async function startKubelet(endpoint: Endpoint, directory: string): Promise<() => Promise<void>> {
  const api = new Api(endpoint);
  await api.post("/api/v1/nodes", node);
  const kubelet = new Kubelet(api, directory);
  return () => kubelet.stop();
}

class Kubelet {
  /** The pods that have a step to take, by UID. */
  private readonly unsettled = new Map<string, KubeObject>();
  private readonly dirty = new Set<string>();
  /** One worker a namespace at most, so that a burst of events costs one read of its config. */
  private readonly workers = new Map<string, Promise<void>>();
  /** For each namespace, the timer of its next crash, restart or probe. */
  private readonly timers = new Map<string, NodeJS.Timeout>();
  private stopped = false;

  constructor(
    private readonly api: Api,
    private readonly directory: string,
  ) {
    const wakeNamespace = ({ object }: WatchEvent): void =>
      this.wake(object.metadata.namespace ?? object.metadata.name);
    void this.follow("pods", (event) => this.onPod(event));
    void this.follow("namespaces", wakeNamespace);
    void this.follow("configmaps", wakeNamespace);
    void this.follow("secrets", wakeNamespace, notHelmReleases);
  }

  async stop(): Promise<void> {
    this.stopped = true;
    this.api.close();
    await Promise.all(this.workers.values());
    for (const timer of this.timers.values()) clearTimeout(timer);
  }

  /** A new watch starts with every existing object, which makes up for whatever happened without one. */
  private async follow(plural: string, handle: (event: WatchEvent) => void, fieldSelector?: string): Promise<void> {
    while (!this.stopped) {
      try {
        for await (const event of this.api.watch(`/api/v1/${plural}`, fieldSelector)) handle(event);
      } catch {
        // The API server is restarting, or ended the watch.
      }
      await sleep(retryMs);
    }
  }

  private onPod({ type, object: pod }: WatchEvent): void {
    if (type === "DELETED" || nextStep(pod) === undefined) {
      this.unsettled.delete(pod.metadata.uid);
    } else {
      this.unsettled.set(pod.metadata.uid, pod);
      this.wake(pod.metadata.namespace);
    }
  }

  private wake(namespace: string): void {
    this.dirty.add(namespace);
    if (!this.workers.has(namespace)) this.workers.set(namespace, this.work(namespace));
  }

  private wakeAt(namespace: string, time: number): void {
    clearTimeout(this.timers.get(namespace));
    if (time === Infinity) return;
    const timer = setTimeout(() => this.wake(namespace), time - Date.now());
    this.timers.set(namespace, timer);
  }

  private async work(namespace: string): Promise<void> {
    // Lets the events that arrived together be counted first.
    await sleep(0);
    while (!this.stopped && this.dirty.delete(namespace)) {
      const pods = [...this.unsettled.values()].filter((pod) => pod.metadata.namespace === namespace);
      try {
        this.wakeAt(namespace, await advancePods(this.api, this.directory, namespace, pods));
      } catch (error) {
        if (!this.stopped && !isOutage(error)) console.error("The simulated kubelet will retry:", error);
        this.dirty.add(namespace);
        await sleep(retryMs);
      }
    }
    this.workers.delete(namespace);
  }
}

function isOutage(error: unknown): boolean {
  if (error instanceof ApiError) return error.status === 429 || error.status >= 500;
  return ["ECONNREFUSED", "ECONNRESET", "EPIPE"].includes((error as NodeJS.ErrnoException).code ?? "");
}
