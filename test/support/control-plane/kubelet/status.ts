import type { KubeObject } from "../api.ts";
import type { Waiting } from "./references.ts";

// Each function returns the status that a kubelet would write at that point of the pod's life. The containers of a
// pod start, crash and restart together.

export const backOff: Waiting = { reason: "CrashLoopBackOff", message: "back-off restarting failed container" };

/** The containers cannot start, or cannot start again. */
export function waitingStatus(pod: KubeObject, waiting: Waiting, now: string): object {
  const lastState = lastRun(pod);
  return statusOf(pod, lastState ? "Running" : "Pending", now, { state: { waiting }, lastState });
}

/** The containers have started, for the first time or in place of those that ended. */
export function runningStatus(pod: KubeObject, containerID: string, now: string, ready = true): object {
  const lastState = lastRun(pod);
  const restartCount = lastState ? pod.status.containerStatuses[0].restartCount + 1 : 0;
  const state = { running: { startedAt: now } };
  const status = statusOf(pod, "Running", now, { containerID, ready, started: true, restartCount, state, lastState });
  if (lastState) return status;
  return {
    ...status,
    conditions: [{ type: "Initialized", status: "True", lastTransitionTime: now }, ...status.conditions],
    initContainerStatuses: pod.spec.initContainers?.map((init: any) => initStatus(init, now)),
  };
}

export function readyStatus(pod: KubeObject, now: string): object {
  return statusOf(pod, "Running", now, { ready: true, started: true });
}

/** The containers have ended. Unless `phase` says otherwise, the pod's restart policy decides whether that is final. */
export function exitedStatus(
  pod: KubeObject,
  exitCode: number,
  now: string,
  phase = phaseAfter(pod, exitCode),
): object {
  const startedAt = pod.status.containerStatuses?.[0].state.running?.startedAt ?? now;
  return statusOf(pod, phase, now, { state: terminated(exitCode, startedAt, now) });
}

/** The containers started and crashed between two looks by the kubelet. */
export function crashedUnseenStatus(pod: KubeObject, containerID: string, now: string): object {
  return exitedStatus({ ...pod, status: runningStatus(pod, containerID, now, false) }, 1, now);
}

/** A new pod has crashed, crashed again at its immediate restart, and is now in its first back-off. */
export function crashedStatus(pod: KubeObject, containerID: string, now: string): object {
  const once = { ...pod, status: crashedUnseenStatus(pod, containerID, now) };
  if (pod.spec.restartPolicy === "Never") return once.status;
  return waitingStatus({ ...pod, status: crashedUnseenStatus(once, containerID, now) }, backOff, now);
}

function phaseAfter({ spec: { restartPolicy = "Always" } }: KubeObject, exitCode: number): string {
  if (exitCode === 0) return restartPolicy === "Always" ? "Running" : "Succeeded";
  return restartPolicy === "Never" ? "Failed" : "Running";
}

function lastRun(pod: KubeObject): object | undefined {
  const { state, lastState } = pod.status.containerStatuses?.[0] ?? {};
  return [state, lastState].find((each) => each?.terminated);
}

function statusOf(pod: KubeObject, phase: string, now: string, fields: any): any {
  const { containerStatuses, conditions = [], startTime = now } = pod.status;
  const before = { imageID: "", restartCount: 0, ...containerStatuses?.[0], ready: false, started: false };
  const status = fields.ready ? "True" : "False";
  const readiness = ["ContainersReady", "Ready"];
  return {
    ...pod.status,
    phase,
    startTime,
    conditions: [
      ...conditions.filter(({ type }: any) => !readiness.includes(type)),
      ...readiness.map((type) => {
        const unchanged = conditions.find((old: any) => old.type === type && old.status === status);
        return unchanged ?? { type, status, lastTransitionTime: now };
      }),
    ],
    containerStatuses: pod.spec.containers.map(({ name, image }: any) => ({ ...before, ...fields, name, image })),
  };
}

function initStatus({ name, image, restartPolicy }: any, now: string): object {
  const started = restartPolicy === "Always";
  const state = started ? { running: { startedAt: now } } : terminated(0, now, now);
  return { name, image, imageID: "", restartCount: 0, ready: true, started, state };
}

function terminated(exitCode: number, startedAt: string, finishedAt: string): object {
  return { terminated: { exitCode, reason: exitCode === 0 ? "Completed" : "Error", startedAt, finishedAt } };
}
