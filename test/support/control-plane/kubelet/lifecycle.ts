import { isDeepStrictEqual } from "node:util";
import { type Api, type KubeObject, tolerate } from "../api.ts";
import { behaviourOf, containerIdFor, scheduleOf } from "./app.ts";
import { readConfig, recordConfig } from "./config.ts";
import { backOffMs, type Hold, holdsOn } from "./holds.ts";
import { missingConfig, type Waiting } from "./references.ts";
import { backOff, crashedUnseenStatus, exitedStatus, readyStatus, runningStatus, waitingStatus } from "./status.ts";

export const nodeName = "simulated";

type Step = "bind" | "start" | "becomeReady" | "crash" | "restart" | "complete" | "terminate";

/** The kubelet's next step for this pod, whether or not it is due yet. */
export function nextStep({ metadata, spec, status }: KubeObject): Step | undefined {
  if (metadata.deletionTimestamp) {
    return metadata.deletionGracePeriodSeconds > 0 ? "terminate" : undefined;
  }
  if (!spec.nodeName) return spec.schedulingGates ? undefined : "bind";
  if (status.phase === "Pending") return "start";
  const container = status.containerStatuses?.[0];
  if (status.phase !== "Running" || !container) return undefined;
  if (!container.state.running) return "restart";
  const { readyAt, crashAt } = scheduleOf(container.containerID ?? "");
  if (!container.ready && readyAt < crashAt) return "becomeReady";
  if (crashAt < Infinity) return "crash";
  return spec.restartPolicy === "Always" ? undefined : "complete";
}

/**
 * Takes each of a namespace's pods one step on. The watch then reports the change, which brings the next step.
 * Returns the time of the earliest step that is not yet due, or `Infinity`.
 */
export async function advancePods(api: Api, directory: string, namespace: string, pods: KubeObject[]): Promise<number> {
  const steps = new Steps(api, directory, namespace);
  // A pod that is gone or has changed is about to arrive again through the watch.
  await Promise.all(pods.map((pod) => steps[nextStep(pod)!](pod).catch(tolerate(404, 409))));
  return steps.nextDue;
}

/** Kills a pod's containers and starts them again with no back-off. Returns the pod once they have restarted. */
export async function restartInPlace(api: Api, directory: string, { metadata }: KubeObject): Promise<KubeObject> {
  const read = (): Promise<KubeObject> => api.get(podPath({ metadata }));
  const restarts = (pod: KubeObject): number => pod.status.containerStatuses?.[0].restartCount;
  let pod = await read();
  for (const before = restarts(pod); restarts(pod) === before; pod = await read()) {
    const { state } = pod.status.containerStatuses?.[0] ?? {};
    if (pod.status.phase !== "Running") throw new Error(`${metadata.name} is ${pod.status.phase}, so cannot restart`);
    // The kubelet will restart it by itself once the source is back.
    if (state.waiting?.reason === "CreateContainerConfigError") break;
    const steps = new Steps(api, directory, metadata.namespace);
    await (state.running ? steps.exit(pod, 137) : steps.runContainers(pod)).catch(tolerate(409));
  }
  return pod;
}

/** One round of steps in a namespace. It reads after the pods were read, so what was written before a pod applies. */
class Steps {
  nextDue = Infinity;

  private readonly settings = lazily(() => this.api.get(`/api/v1/namespaces/${this.namespace}`));
  private readonly config = lazily(() => readConfig(this.api, this.namespace));
  private readonly record = lazily(async () => recordConfig(this.directory, await this.config()));

  constructor(
    private readonly api: Api,
    private readonly directory: string,
    private readonly namespace: string,
  ) {}

  async bind(pod: KubeObject): Promise<void> {
    const { name, uid } = pod.metadata;
    const binding = { metadata: { name, uid }, target: { kind: "Node", name: nodeName } };
    // A namespace that is being deleted forbids it.
    await this.api.post(`${podPath(pod)}/binding`, binding).catch(tolerate(403));
  }

  async start(pod: KubeObject): Promise<void> {
    await ((await this.isHeld("starts")) ? this.wait(pod, { reason: "ContainerCreating" }) : this.runContainers(pod));
  }

  async becomeReady(pod: KubeObject): Promise<void> {
    const { readyAt } = scheduleOf(pod.status.containerStatuses[0].containerID);
    if (this.isDue(readyAt)) await this.setStatus(pod, readyStatus(pod, timestamp()));
  }

  async crash(pod: KubeObject): Promise<void> {
    const { crashAt } = scheduleOf(pod.status.containerStatuses[0].containerID);
    if (this.isDue(crashAt)) await this.exit(pod, 1);
  }

  async restart(pod: KubeObject): Promise<void> {
    const { state, lastState, restartCount } = pod.status.containerStatuses[0];
    const endedAt = Date.parse((state.terminated ?? lastState?.terminated)?.finishedAt);
    const pause = backOffMs(await this.settings(), restartCount);
    // The status has whole seconds only, so a short back-off may be over already. It shows all the same.
    if (pause > 0 && state.terminated) await this.wait(pod, backOff);
    else if (this.isDue(endedAt + pause)) await this.runContainers(pod);
  }

  async complete(pod: KubeObject): Promise<void> {
    if (!(await this.isHeld("jobs"))) await this.exit(pod, 0);
  }

  async terminate(pod: KubeObject): Promise<void> {
    if (await this.isHeld("terminations")) return;
    // The Job controller keeps its finalizer on a pod until the pod has a final phase.
    if (pod.metadata.finalizers && ["Pending", "Running"].includes(pod.status.phase)) {
      await this.setStatus(pod, exitedStatus(pod, 143, timestamp(), "Failed"));
    } else {
      await this.api.delete(podPath(pod), { gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } });
    }
  }

  /** Every start reads the config afresh. Volumes stay mounted, so only variables can keep a restart waiting. */
  async runContainers(pod: KubeObject): Promise<void> {
    const config = await this.config();
    const missing = missingConfig(pod.status.phase === "Pending" ? pod.spec : { ...pod.spec, volumes: [] }, config);
    if (missing) return this.wait(pod, missing);
    const behaviour = behaviourOf(pod.spec, config);
    const id = containerIdFor(await this.record(), behaviour, Date.now());
    const status = behaviour.crashesUnseen
      ? crashedUnseenStatus(pod, id, timestamp())
      : runningStatus(pod, id, timestamp(), behaviour.readyAfter === 0);
    await this.setStatus(pod, status);
  }

  exit(pod: KubeObject, exitCode: number): Promise<void> {
    return this.setStatus(pod, exitedStatus(pod, exitCode, timestamp()));
  }

  private async wait(pod: KubeObject, waiting: Waiting): Promise<void> {
    if (isDeepStrictEqual(pod.status.containerStatuses?.[0]?.state.waiting, waiting)) return;
    await this.setStatus(pod, waitingStatus(pod, waiting, timestamp()));
  }

  private async setStatus(pod: KubeObject, status: object): Promise<void> {
    const metadata = { resourceVersion: pod.metadata.resourceVersion };
    await this.api.patch(`${podPath(pod)}/status?fieldManager=kubelet`, { metadata, status }, "strategic-merge");
  }

  private async isHeld(hold: Hold): Promise<boolean> {
    return holdsOn(await this.settings()).has(hold);
  }

  private isDue(time: number): boolean {
    if (time <= Date.now()) return true;
    if (time < this.nextDue) this.nextDue = time;
    return false;
  }
}

function podPath({ metadata }: Pick<KubeObject, "metadata">): string {
  return `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
}

function lazily<T>(load: () => Promise<T>): () => Promise<T> {
  let loaded: Promise<T> | undefined;
  return () => (loaded ??= load());
}

function timestamp(): string {
  return new Date().toISOString().replace(/\.\d+/, "");
}
