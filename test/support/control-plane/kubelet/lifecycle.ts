import { isDeepStrictEqual } from "node:util";
import { type Api, type KubeObject, tolerate } from "../api.ts";
import { readConfig, recordConfig } from "./config.ts";
import { holdsOn } from "./holds.ts";
import { crashes, missingConfig, type Waiting } from "./references.ts";
import { crashedStatus, finishedStatus, pendingStatus, runningStatus } from "./status.ts";

export const nodeName = "simulated";

type Step = "bind" | "start" | "complete" | "terminate";

/** What the node owes this pod, if anything. */
export function nextStep({ metadata, spec, status }: KubeObject): Step | undefined {
  if (metadata.deletionTimestamp) {
    return metadata.deletionGracePeriodSeconds > 0 ? "terminate" : undefined;
  }
  if (!spec.nodeName) return spec.schedulingGates ? undefined : "bind";
  if (status.phase === "Pending") return "start";
  const runsToCompletion = spec.restartPolicy !== "Always";
  return runsToCompletion && status.containerStatuses?.[0]?.state.running ? "complete" : undefined;
}

/** Takes each of a namespace's pods one step on. The watch then reports the change, which brings the next step. */
export async function advancePods(api: Api, directory: string, namespace: string, pods: KubeObject[]): Promise<void> {
  // Read after the pods were, so that a hold or a source written before a pod always applies to it.
  const held = lazily(async () => holdsOn(await api.get(`/api/v1/namespaces/${namespace}`)));
  const currentConfig = lazily(() => readConfig(api, namespace));
  const containerId = lazily(async () => recordConfig(directory, await currentConfig()));

  const path = (pod: KubeObject): string => `/api/v1/namespaces/${namespace}/pods/${pod.metadata.name}`;
  const setStatus = (pod: KubeObject, status: object): Promise<unknown> => {
    const metadata = { resourceVersion: pod.metadata.resourceVersion };
    return api.patch(`${path(pod)}/status?fieldManager=kubelet`, { metadata, status }, "strategic-merge");
  };
  const wait = async (pod: KubeObject, waiting: Waiting): Promise<void> => {
    if (isDeepStrictEqual(pod.status.containerStatuses?.[0]?.state.waiting, waiting)) return;
    await setStatus(pod, pendingStatus(pod, waiting, timestamp()));
  };

  const steps: Record<Step, (pod: KubeObject) => Promise<unknown>> = {
    bind(pod) {
      const { name, uid } = pod.metadata;
      const binding = { metadata: { name, uid }, target: { kind: "Node", name: nodeName } };
      // A namespace that is being deleted forbids it.
      return api.post(`${path(pod)}/binding`, binding).catch(tolerate(403));
    },
    async start(pod) {
      if ((await held()).has("starts")) return wait(pod, { reason: "ContainerCreating" });
      const config = await currentConfig();
      const missing = missingConfig(pod.spec, config);
      if (missing) return wait(pod, missing);
      const status = crashes(pod.spec, config) ? crashedStatus : runningStatus;
      return setStatus(pod, status(pod, await containerId(), timestamp()));
    },
    async complete(pod) {
      if (!(await held()).has("jobs")) await setStatus(pod, finishedStatus(pod, "Succeeded", timestamp()));
    },
    async terminate(pod) {
      if ((await held()).has("terminations")) return;
      // The Job controller keeps its finalizer on a pod until the pod has a final phase.
      if (pod.metadata.finalizers && ["Pending", "Running"].includes(pod.status.phase)) {
        return setStatus(pod, finishedStatus(pod, "Failed", timestamp()));
      }
      return api.delete(path(pod), { gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } });
    },
  };

  // A pod that is gone or has changed is about to arrive again through the watch.
  await Promise.all(pods.map((pod) => steps[nextStep(pod)!](pod).catch(tolerate(404, 409))));
}

function lazily<T>(load: () => Promise<T>): () => Promise<T> {
  let loaded: Promise<T> | undefined;
  return () => (loaded ??= load());
}

function timestamp(): string {
  return new Date().toISOString().replace(/\.\d+/, "");
}
