import { second } from "../../util/duration.ts";
import type { Condition, KubeObject } from "../model/objects.ts";
import type { Kind, Revision, Workload } from "../model/workload.ts";

// "Done" follows `kubectl rollout status`, except that a workload with a partition is done only when every pod is.

interface Deployment extends KubeObject {
  spec: { replicas?: number; paused?: boolean; minReadySeconds?: number; strategy?: UpdateStrategy };
  status?: {
    observedGeneration?: number;
    replicas?: number;
    updatedReplicas?: number;
    availableReplicas?: number;
    conditions?: Condition[];
  };
}

interface UpdateStrategy {
  type?: string;
  rollingUpdate?: { partition?: number; maxSurge?: number | string };
}

interface StatefulSet extends KubeObject {
  spec: { replicas?: number; updateStrategy?: UpdateStrategy; minReadySeconds?: number; podManagementPolicy?: string };
  status?: { observedGeneration?: number; updatedReplicas?: number; readyReplicas?: number };
}

interface DaemonSet extends KubeObject {
  spec: { updateStrategy?: UpdateStrategy; minReadySeconds?: number };
  status?: {
    observedGeneration?: number;
    desiredNumberScheduled?: number;
    updatedNumberScheduled?: number;
    numberAvailable?: number;
  };
}

export const templatePath = ["spec", "template"];

export const replicaSets = { apiVersion: "apps/v1", plural: "replicasets" };

const controllerRevisions: Kind["revisions"] = {
  resource: { apiVersion: "apps/v1", plural: "controllerrevisions" },
  copyStamp: false,
  newest: (workload, revisions) => (workload.progress.observed ? highestNumbered(revisions) : undefined),
};

export const deployment: Kind<Deployment> = {
  name: "Deployment",
  shortName: "deploy",
  resource: { apiVersion: "apps/v1", plural: "deployments" },
  templatePath,
  revisions: { resource: replicaSets, copyStamp: true, newest: withSameTemplate },
  progress({ metadata, spec, status = {} }) {
    const { replicas = 0, updatedReplicas = 0, availableReplicas: available = 0, conditions } = status;
    const wanted = spec.replicas ?? 1;
    const observed = isObserved(metadata, status);
    const done = updatedReplicas >= wanted && replicas <= updatedReplicas && available >= updatedReplicas;
    const failed = conditions?.some(({ reason }) => reason === "ProgressDeadlineExceeded");
    const state = !observed ? "rolling" : done ? "done" : failed ? "failed" : "rolling";
    return {
      state,
      observed,
      wanted,
      available,
      held: spec.paused ? "it is paused" : undefined,
      overlaps: spec.strategy?.type !== "Recreate",
      minReady: minReadyOf(spec),
      refused: refusalIn(conditions),
    };
  },
};

export const statefulSet: Kind<StatefulSet> = {
  name: "StatefulSet",
  shortName: "sts",
  resource: { apiVersion: "apps/v1", plural: "statefulsets" },
  templatePath,
  revisions: controllerRevisions,
  progress({ metadata, spec, status = {} }) {
    const { updatedReplicas = 0, readyReplicas: available = 0 } = status;
    const wanted = spec.replicas ?? 1;
    const observed = isObserved(metadata, status);
    const done = observed && updatedReplicas >= wanted && available >= wanted;
    return {
      state: done ? "done" : "rolling",
      observed,
      wanted,
      available,
      held: heldBy(spec.updateStrategy),
      minReady: minReadyOf(spec),
      waitsForReady: spec.podManagementPolicy !== "Parallel",
    };
  },
};

export const daemonSet: Kind<DaemonSet> = {
  name: "DaemonSet",
  shortName: "ds",
  resource: { apiVersion: "apps/v1", plural: "daemonsets" },
  templatePath,
  revisions: controllerRevisions,
  progress({ metadata, spec, status = {} }) {
    const { desiredNumberScheduled: wanted = 0, updatedNumberScheduled = 0, numberAvailable: available = 0 } = status;
    const observed = isObserved(metadata, status);
    const done = observed && updatedNumberScheduled >= wanted && available >= wanted;
    return {
      state: done ? "done" : "rolling",
      observed,
      wanted,
      available,
      held: heldBy(spec.updateStrategy),
      overlaps: Number.parseInt(String(spec.updateStrategy?.rollingUpdate?.maxSurge)) > 0,
      minReady: minReadyOf(spec),
    };
  },
};

export function isObserved(
  { generation = 0 }: { generation?: number },
  status: { observedGeneration?: number },
): boolean {
  return (status.observedGeneration ?? 0) >= generation;
}

export function highestNumbered(revisions: Revision[]): Revision | undefined {
  return revisions.toSorted((a, b) => a.number - b.number).at(-1);
}

export function namedInStatus({ progress }: Workload, revisions: Revision[]): Revision | undefined {
  return progress.observed ? revisions.find(({ name }) => name === progress.revision) : undefined;
}

/** Not simply the highest number: under `Recreate` or a pause, the present template has no ReplicaSet yet. */
function withSameTemplate({ template }: Workload, revisions: Revision[]): Revision | undefined {
  return highestNumbered(
    revisions.filter(
      ({ template: { fingerprint, token } }) =>
        fingerprint === template.fingerprint && token?.count === template.token?.count,
    ),
  );
}

export function minReadyOf({ minReadySeconds = 0 }: { minReadySeconds?: number }): number {
  return minReadySeconds * second;
}

function refusalIn(conditions: Condition[] | undefined): string | undefined {
  const failure = conditions?.find(({ type, status }) => type === "ReplicaFailure" && status === "True");
  const quota = /(?:exceeded|failed) quota: ([a-z0-9.-]+)/.exec(failure?.message ?? "")?.[1];
  return failure && (quota ? `the ResourceQuota ${quota} refuses them` : "the API server refuses them");
}

function heldBy(strategy: UpdateStrategy | undefined): string | undefined {
  if (strategy?.type === "OnDelete") return "its update strategy is OnDelete";
  const partition = strategy?.rollingUpdate?.partition ?? 0;
  return partition > 0 ? `its partition keeps ordinals below ${partition} as they are` : undefined;
}
