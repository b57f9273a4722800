import type { KubeObject } from "../api.ts";
import type { Waiting } from "./references.ts";

// Each function returns the fields of a pod's status that a kubelet would write at that point of the pod's life.

export function pendingStatus(pod: KubeObject, waiting: Waiting, now: string): object {
  return {
    phase: "Pending",
    startTime: pod.status.startTime ?? now,
    conditions: readiness(pod, false, now),
    containerStatuses: statusOfEach(pod.spec.containers, { state: { waiting } }),
  };
}

export function runningStatus(pod: KubeObject, containerID: string, now: string): object {
  return startedStatus(pod, true, now, {
    containerID,
    ready: true,
    started: true,
    state: { running: { startedAt: now } },
  });
}

/** A pod that never restarts fails for good. Any other waits for its next try. */
export function crashedStatus(pod: KubeObject, containerID: string, now: string): object {
  const crash = { terminated: terminated(1, now, now) };
  if (pod.spec.restartPolicy === "Never") {
    return { ...startedStatus(pod, false, now, { containerID, state: crash }), phase: "Failed" };
  }
  const waiting = { reason: "CrashLoopBackOff", message: "back-off 40s restarting failed container" };
  return startedStatus(pod, false, now, { containerID, restartCount: 3, state: { waiting }, lastState: crash });
}

export function finishedStatus(pod: KubeObject, phase: "Succeeded" | "Failed", now: string): object {
  const finish = (status: any): object => ({
    ...status,
    ready: false,
    started: false,
    state: { terminated: terminated(phase === "Succeeded" ? 0 : 143, status.state.running?.startedAt ?? now, now) },
  });
  return {
    phase,
    conditions: readiness(pod, false, now),
    containerStatuses: pod.status.containerStatuses?.map(finish),
  };
}

function startedStatus(pod: KubeObject, ready: boolean, now: string, container: object): object {
  const initStatus = (init: any): object[] =>
    statusOfEach(
      [init],
      init.restartPolicy === "Always"
        ? { ready: true, started: true, state: { running: { startedAt: now } } }
        : { ready: true, state: { terminated: terminated(0, now, now) } },
    );
  return {
    phase: "Running",
    startTime: pod.status.startTime ?? now,
    conditions: [{ type: "Initialized", status: "True", lastTransitionTime: now }, ...readiness(pod, ready, now)],
    initContainerStatuses: pod.spec.initContainers?.flatMap(initStatus),
    containerStatuses: statusOfEach(pod.spec.containers, container),
  };
}

function statusOfEach(containers: any[], fields: object): object[] {
  const defaults = { imageID: "", ready: false, started: false, restartCount: 0 };
  return containers.map(({ name, image }) => ({ name, image, ...defaults, ...fields }));
}

function readiness(pod: KubeObject, ready: boolean, now: string): object[] {
  const status = ready ? "True" : "False";
  return ["ContainersReady", "Ready"].map((type) => {
    const unchanged = pod.status.conditions?.find((old: any) => old.type === type && old.status === status);
    return unchanged ?? { type, status, lastTransitionTime: now };
  });
}

function terminated(exitCode: number, startedAt: string, finishedAt: string): object {
  return { exitCode, reason: exitCode === 0 ? "Completed" : "Error", startedAt, finishedAt };
}
