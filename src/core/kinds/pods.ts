import { stampKey } from "../model/names.ts";
import { type Condition, controllerOf, type KubeObject, type PodTemplate, timeOf } from "../model/objects.ts";
import type { Pod, Revision } from "../model/workload.ts";
import { readTemplate } from "./template.ts";

/** A ReplicaSet or ReplicationController has `spec`. A ControllerRevision has `revision` and `data`. */
export interface RevisionObject extends KubeObject {
  spec?: { template?: PodTemplate };
  revision?: number;
  data?: { spec?: { template?: PodTemplate } };
}

interface ContainerState {
  waiting?: { reason?: string };
  running?: { startedAt?: string };
  terminated?: { startedAt?: string };
}

interface ContainerStatus {
  name: string;
  restartCount?: number;
  state?: ContainerState;
  lastState?: ContainerState;
}

export interface PodObject extends KubeObject {
  status?: {
    phase?: string;
    conditions?: Condition[];
    initContainerStatuses?: ContainerStatus[];
    containerStatuses?: ContainerStatus[];
  };
}

const revisionNumberKeys = [
  "deployment.kubernetes.io/revision",
  "rollout.argoproj.io/revision",
  "openshift.io/deployment-config.latest-version",
];

export function controllerUidOf(object: KubeObject): string | undefined {
  return controllerOf(object)?.uid;
}

export function toRevision({ metadata, spec, revision, data }: RevisionObject): Revision {
  const numberText = revisionNumberKeys.map((key) => metadata.annotations?.[key]).find(Boolean);
  return {
    name: metadata.name,
    uid: metadata.uid ?? "",
    number: revision ?? (Number(numberText) || 0),
    createdAt: timeOf(metadata.creationTimestamp),
    template: readTemplate((data?.spec ?? spec)?.template ?? {}),
    stampText: metadata.annotations?.[stampKey],
  };
}

export function isLive({ metadata, status }: PodObject): boolean {
  return !metadata.deletionTimestamp && status?.phase !== "Succeeded" && status?.phase !== "Failed";
}

export function toPod(object: PodObject, revisions: Revision[]): Pod {
  const { metadata, status = {} } = object;
  const containers = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  return {
    name: metadata.name,
    uid: metadata.uid ?? "",
    createdAt: timeOf(metadata.creationTimestamp),
    revision: revisionOf(object, revisions)?.name,
    ready: status.conditions?.some((condition) => condition.type === "Ready" && condition.status === "True") ?? false,
    crashLooping: containers.some(({ state }) => state?.waiting?.reason === "CrashLoopBackOff"),
    starts: new Map(containers.flatMap(firstStart)),
  };
}

/** A ReplicaSet owns its pods. A StatefulSet labels them with the revision's name, and a DaemonSet with its end. */
function revisionOf(pod: PodObject, revisions: Revision[]): Revision | undefined {
  const [owner, label] = [controllerUidOf(pod), pod.metadata.labels?.["controller-revision-hash"]];
  return revisions.find(({ uid, name }) => uid === owner || name === label || (label && name.endsWith(`-${label}`)));
}

/** A status remembers one earlier run, so after two restarts the first start is lost. */
function firstStart({ name, restartCount = 0, state, lastState }: ContainerStatus): [string, number][] {
  const run = lastState?.terminated ?? state?.running ?? state?.terminated;
  if (!run && restartCount === 0) return [];
  const known = restartCount === 0 || (restartCount === 1 && lastState?.terminated && !state?.waiting);
  return [[name, known ? timeOf(run?.startedAt) : 0]];
}
