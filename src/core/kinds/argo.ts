import { stampKey } from "../model/names.ts";
import { type KubeObject, own, type PodTemplate, timeOf, without } from "../model/objects.ts";
import type { Kind, TemplateRef } from "../model/workload.ts";
import { deployment, namedInStatus, replicaSets, templatePath } from "./apps.ts";

export const rolloutStrategyKey = "reloader.stakater.com/rollout-strategy";

interface Rollout extends KubeObject {
  spec: {
    replicas?: number;
    paused?: boolean;
    restartAt?: string;
    template?: PodTemplate;
    workloadRef?: { kind: string; name: string };
    strategy?: {
      canary?: { steps?: { pause?: { duration?: unknown } }[] };
      blueGreen?: { autoPromotionEnabled?: boolean; autoPromotionSeconds?: number };
    };
  };
  /** Argo keeps generations as text. */
  status?: {
    observedGeneration?: string;
    workloadObservedGeneration?: string;
    phase?: string;
    message?: string;
    pauseConditions?: { reason?: string }[];
    currentPodHash?: string;
    currentStepIndex?: number;
    availableReplicas?: number;
    restartedAt?: string;
    abortedAt?: string;
  };
  /** Restamp adds this field: the generation of the object that `workloadRef` names. */
  targetGeneration?: number;
}

const targets: Record<string, Omit<TemplateRef, "name">> = {
  Deployment: { resource: deployment.resource, templatePath },
  ReplicaSet: { resource: replicaSets, templatePath },
  PodTemplate: { resource: { apiVersion: "v1", plural: "podtemplates" }, templatePath: ["template"] },
};

export const rollout: Kind<Rollout> = {
  name: "Rollout",
  shortName: "ro",
  resource: { apiVersion: "argoproj.io/v1alpha1", plural: "rollouts" },
  templatePath,
  flag: "--is-argo-rollouts",
  // A ReplicaSet's template has defaults that the Rollout's lacks, so the two cannot be compared.
  revisions: { resource: replicaSets, copyStamp: true, newest: namedInStatus },

  progress(object) {
    const { metadata, spec, status = {}, targetGeneration = 0 } = object;
    const observed =
      Number(status.observedGeneration) >= (metadata.generation ?? 0) &&
      Number(status.workloadObservedGeneration ?? 0) >= targetGeneration;
    const restartAt = spec.restartAt === status.restartedAt ? undefined : spec.restartAt;
    const done = status.phase === "Healthy" && !restartAt;
    // Argo also restarts the pods of a Rollout whose update it had aborted, and it stays Degraded all the while.
    const restartsAborted = restartAt && status.abortedAt && timeOf(status.abortedAt) < timeOf(restartAt);
    const failed = status.phase === "Degraded" && !restartsAborted;
    return {
      state: !observed ? "rolling" : done ? "done" : failed ? "failed" : "rolling",
      observed,
      wanted: spec.replicas ?? 1,
      available: status.availableReplicas ?? 0,
      held: spec.paused ? "it is paused" : observed ? whyPaused(object) : undefined,
      retiresOldPods: observed && done,
      failure: failureOf(object),
      revision: `${metadata.name}-${status.currentPodHash}`,
    };
  },

  ownStrategy({ metadata, spec }) {
    if (metadata.annotations?.[rolloutStrategyKey] === "restart") return "restart-at";
    return spec.workloadRef && "lender";
  },

  workloadRef: {
    targetOf({ spec: { workloadRef } }) {
      const target = workloadRef && own(targets, workloadRef.kind);
      return target && { ...target, name: workloadRef.name };
    },
    // The target usually has no pods of its own, so its annotations are taken to be meant for the Rollout.
    withTemplate(object, template, target) {
      const inherited = without(target.metadata.annotations, (key) => key === stampKey);
      return {
        ...object,
        metadata: { ...object.metadata, annotations: { ...inherited, ...object.metadata.annotations } },
        spec: { ...object.spec, template },
        targetGeneration: target.metadata.generation,
      };
    },
  },
};

/** Why it waits for a person. A pause with a duration, or with `autoPromotionSeconds`, ends by itself. */
function whyPaused({ spec: { strategy }, status }: Rollout): string | undefined {
  if (status?.phase !== "Paused") return undefined;
  if (status.pauseConditions?.some(({ reason }) => reason?.startsWith("Inconclusive"))) {
    return "its analysis was inconclusive, and it waits to be promoted";
  }
  const { autoPromotionEnabled = true, autoPromotionSeconds = 0 } = strategy?.blueGreen ?? {};
  const step = strategy?.canary?.steps?.[status.currentStepIndex ?? -1];
  const isTimed = step?.pause?.duration !== undefined || (autoPromotionEnabled && autoPromotionSeconds > 0);
  return isTimed ? undefined : "it waits to be promoted";
}

/** Argo's message starts with the reason of a condition, and goes on to name the metric that failed. */
function failureOf({ status }: Rollout): string | undefined {
  const [, reason, text] = /^(\w+): (.+)/.exec(status?.message ?? "") ?? [];
  return status?.phase === "Degraded" && reason !== "ProgressDeadlineExceeded" && text
    ? `Argo reports: ${text}`
    : undefined;
}
