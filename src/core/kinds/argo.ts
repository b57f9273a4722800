import { stampKey } from "../model/names.ts";
import { type KubeObject, own, type PodTemplate, without } from "../model/objects.ts";
import type { Kind, Lender } from "../model/workload.ts";
import { deployment, namedInStatus, replicaSets, templatePath } from "./apps.ts";

export const rolloutStrategyKey = "reloader.stakater.com/rollout-strategy";

interface Rollout extends KubeObject {
  spec: {
    replicas?: number;
    paused?: boolean;
    restartAt?: string;
    template?: PodTemplate;
    workloadRef?: { kind: string; name: string };
    strategy?: { canary?: { steps?: { pause?: { duration?: unknown } }[] } };
  };
  /** Argo keeps generations as text. */
  status?: {
    observedGeneration?: string;
    workloadObservedGeneration?: string;
    phase?: string;
    currentPodHash?: string;
    currentStepIndex?: number;
    availableReplicas?: number;
    restartedAt?: string;
  };
  /** Ours: the generation of the object that `workloadRef` names. */
  lenderGeneration?: number;
}

const lenders: Record<string, Omit<Lender, "name">> = {
  Deployment: { resource: deployment.resource, templatePath },
  ReplicaSet: { resource: replicaSets, templatePath },
  PodTemplate: { resource: { apiVersion: "v1", plural: "podtemplates" }, templatePath: ["template"] },
};

export const rollout: Kind<Rollout> = {
  name: "Rollout",
  resource: { apiVersion: "argoproj.io/v1alpha1", plural: "rollouts" },
  templatePath,
  flag: "--is-argo-rollouts",
  // A ReplicaSet's template has defaults that the Rollout's lacks, so the two cannot be compared.
  revisions: { resource: replicaSets, copyStamp: true, newest: namedInStatus },

  progress(object) {
    const { metadata, spec, status = {}, lenderGeneration = 0 } = object;
    const observed =
      Number(status.observedGeneration) >= (metadata.generation ?? 0) &&
      Number(status.workloadObservedGeneration ?? 0) >= lenderGeneration;
    const done = status.phase === "Healthy" && (!spec.restartAt || spec.restartAt === status.restartedAt);
    return {
      state: !observed ? "rolling" : done ? "done" : status.phase === "Degraded" ? "failed" : "rolling",
      observed,
      wanted: spec.replicas ?? 1,
      available: status.availableReplicas ?? 0,
      held: spec.paused ? "it is paused" : observed && awaitsPromotion(object) ? "it waits to be promoted" : undefined,
      revision: `${metadata.name}-${status.currentPodHash}`,
    };
  },

  way({ metadata, spec }) {
    if (metadata.annotations?.[rolloutStrategyKey] === "restart") return "restart-at";
    return spec.workloadRef && "lender";
  },

  borrowing: {
    lenderOf({ spec: { workloadRef } }) {
      const lender = workloadRef && own(lenders, workloadRef.kind);
      return lender && { ...lender, name: workloadRef.name };
    },
    // The lender has no pods of its own as a rule, so opting it in can only be meant for the Rollout's.
    withTemplate(object, template, lender) {
      const lent = without(lender.metadata.annotations, (key) => key === stampKey);
      return {
        ...object,
        metadata: { ...object.metadata, annotations: { ...lent, ...object.metadata.annotations } },
        spec: { ...object.spec, template },
        lenderGeneration: lender.metadata.generation,
      };
    },
  },
};

/** A pause with a duration ends by itself. */
function awaitsPromotion({ spec, status }: Rollout): boolean {
  const step = spec.strategy?.canary?.steps?.[status?.currentStepIndex ?? -1];
  return status?.phase === "Paused" && step?.pause?.duration === undefined;
}
