import { highest, unique } from "../../util/lists.ts";
import { abridged } from "../../util/text.ts";
import { reloadKey, stampKey } from "../model/names.ts";
import {
  type Condition,
  controllerOf,
  type KubeObject,
  type PodSpec,
  type PodTemplate,
  timeOf,
} from "../model/objects.ts";
import type { Crash, Pod, Revision } from "../model/workload.ts";
import { parseReload } from "./pod-reload.ts";
import { versionsIn } from "./pod-versions.ts";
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
  terminated?: { startedAt?: string; finishedAt?: string; reason?: string; exitCode?: number };
}

interface ContainerStatus {
  name: string;
  ready?: boolean;
  restartCount?: number;
  state?: ContainerState;
  lastState?: ContainerState;
}

export interface PodObject extends KubeObject {
  spec?: PodSpec;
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

export const revisionHashLabel = "controller-revision-hash";
const imageErrors = ["ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"];
const beforeCreation = ["ContainerCreating", "PodInitializing"];
const startErrors = ["CreateContainerConfigError", "CreateContainerError", "RunContainerError"];
/** A container ends for these reasons when its node restarts. */
const lostWithNode = ["Unknown", "ContainerStatusUnknown"];

export function controllerUidOf(object: KubeObject): string | undefined {
  return controllerOf(object)?.uid;
}

export function toRevision({ metadata, spec, revision, data }: RevisionObject): Revision {
  const numberText = revisionNumberKeys.map((key) => metadata.annotations?.[key]).find(Boolean);
  return {
    name: metadata.name,
    uid: metadata.uid ?? "",
    number: revision ?? (Number(numberText) || 0),
    scaled: spec && metadata.generation,
    createdAt: timeOf(metadata.creationTimestamp),
    template: readTemplate((data?.spec ?? spec)?.template ?? {}),
    stampText: metadata.annotations?.[stampKey],
  };
}

export function isLive({ metadata, status }: PodObject): boolean {
  return !metadata.deletionTimestamp && status?.phase !== "Succeeded" && status?.phase !== "Failed";
}

export function toPod(object: PodObject, revisions: Revision[]): Pod {
  const { metadata, spec, status = {} } = object;
  const containers = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  const condition = (type: string): Condition | undefined => status.conditions?.find((each) => each.type === type);
  const waitingFor = (reasons: string[]): string | undefined =>
    reasons.find((reason) => containers.some(({ state }) => state?.waiting?.reason === reason));
  const restarts = containers.flatMap(({ restartCount, state, lastState }) =>
    restartCount ? timeOf((state?.running ?? state?.terminated ?? lastState?.terminated)?.startedAt) : [],
  );
  const crashes = containers.flatMap((each) => crashOf(each, !status.containerStatuses?.includes(each)) ?? []);
  return {
    name: metadata.name,
    uid: metadata.uid ?? "",
    createdAt: timeOf(metadata.creationTimestamp),
    revision: revisionFor(controllerUidOf(object), metadata.labels?.[revisionHashLabel], revisions)?.name,
    ready: condition("Ready")?.status === "True",
    crashLooping: waitingFor(["CrashLoopBackOff"]) !== undefined,
    starts: new Map(containers.flatMap(firstStart)),
    node: spec?.nodeName,
    versions: versionsIn(spec),
    volumes: mountedVolumes(spec),
    reload: parseReload(metadata.annotations?.[reloadKey]),
    readyChangedAt: timeOf(condition("Ready")?.lastTransitionTime),
    failsProbes: containers.some(({ ready, state }) => state?.running && !ready),
    unplaced:
      condition("PodScheduled")?.status === "False"
        ? "Unschedulable"
        : (waitingFor(imageErrors) ?? whyNotCreated(spec, containers)),
    startError: waitingFor(startErrors),
    lastCrash: crashes.sort((a, b) => a.at - b.at).at(-1),
    restartedAt: restarts.length > 0 ? highest(restarts, 0) : undefined,
  };
}

/** A pod's status does not say which volume its kubelet waits for, so this names those that take a disk or a driver. */
function whyNotCreated({ volumes = [] }: PodSpec = {}, containers: ContainerStatus[]): string | undefined {
  const isWaiting = ({ state, restartCount }: ContainerStatus): boolean =>
    !restartCount &&
    beforeCreation.includes(state?.waiting?.reason ?? "ContainerCreating") &&
    !state?.running &&
    !state?.terminated;
  if (!containers.every(isWaiting)) return undefined;
  const attached = volumes
    .filter(
      ({ configMap, secret, projected, emptyDir, downwardAPI }) =>
        !(configMap ?? secret ?? projected ?? emptyDir ?? downwardAPI),
    )
    .map(({ name, persistentVolumeClaim: claim }) =>
      claim ? `${name} (PersistentVolumeClaim/${claim.claimName})` : name,
    );
  return attached.length > 0 ? `ContainerCreating: check the volume ${abridged(attached)}` : "ContainerCreating";
}

function mountedVolumes({ containers = [], initContainers = [] }: PodSpec = {}): string[] {
  return unique(
    [...initContainers, ...containers].flatMap(({ volumeMounts = [] }) => volumeMounts.map(({ name }) => name)),
  );
}

/** An init container is meant to end with 0. Any other container is meant to keep running. */
function crashOf({ name, restartCount = 0, state, lastState }: ContainerStatus, isInit: boolean): Crash | undefined {
  const end = [state?.terminated, lastState?.terminated].find((each) => each && !(isInit && each.exitCode === 0));
  if (lostWithNode.includes(end?.reason ?? "") || (!end && (isInit || restartCount === 0))) return undefined;
  // The kubelet may have removed the container that ended, and then only the count is left.
  const at = timeOf(end?.finishedAt ?? state?.running?.startedAt);
  const ranFor = at - (timeOf(end?.startedAt) || at);
  const count = restartCount + (state?.running || end !== (state?.terminated ?? lastState?.terminated) ? 0 : 1);
  return { container: name, reason: end?.reason, exitCode: end?.exitCode, at, ranFor, count };
}

/** A ReplicaSet owns its pods. A StatefulSet labels them with the revision's name, and a DaemonSet with its end. */
export function revisionFor(
  owner: string | undefined,
  label: string | undefined,
  revisions: Revision[],
): Revision | undefined {
  return revisions.find(({ uid, name }) => uid === owner || name === label || (label && name.endsWith(`-${label}`)));
}

/** A status remembers one earlier run, so after two restarts the first start is lost. */
function firstStart({ name, restartCount = 0, state, lastState }: ContainerStatus): [string, number][] {
  const run = lastState?.terminated ?? state?.running ?? state?.terminated;
  if (!run && restartCount === 0) return [];
  const known = restartCount === 0 || (restartCount === 1 && lastState?.terminated && !state?.waiting);
  return [[name, known ? timeOf(run?.startedAt) : 0]];
}
