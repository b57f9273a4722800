import type { KubeObject } from "./control-plane/api.ts";

/** What keeps a Deployment, StatefulSet or DaemonSet from being fully rolled out, if anything. */
export function rolloutGap({ kind, metadata, spec, status }: KubeObject, pods: KubeObject[]): string | undefined {
  if (status.observedGeneration !== metadata.generation) return "its controller has not seen the newest spec";
  const [wanted, updated = 0, ready = 0] =
    kind === "DaemonSet"
      ? [status.desiredNumberScheduled, status.updatedNumberScheduled, status.numberReady]
      : [spec.replicas, status.updatedReplicas, status.readyReplicas];
  const total = kind === "DaemonSet" ? status.currentNumberScheduled : (status.replicas ?? 0);
  if (updated !== wanted) return `${updated} of ${wanted} pods are updated`;
  if (ready !== wanted || total !== wanted) return `${ready} of ${total} pods are ready, and it wants ${wanted}`;
  if (status.currentRevision !== status.updateRevision) return "its newest revision is not yet the current one";
  if (pods.length !== wanted) return `it has ${pods.length} pods, and wants ${wanted}`;
  const unready = pods.find((pod) => pod.metadata.deletionTimestamp || !isReady(pod));
  return unready && `the pod ${unready.metadata.name} is not ready`;
}

export function isReady(pod: KubeObject): boolean {
  return pod.status.conditions?.some(({ type, status }: any) => type === "Ready" && status === "True") ?? false;
}

/** Neither terminating nor finished. */
export function isLive(pod: KubeObject): boolean {
  return !pod.metadata.deletionTimestamp && !["Succeeded", "Failed"].includes(pod.status.phase);
}
