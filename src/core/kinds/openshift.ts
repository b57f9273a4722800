import type { Condition, KubeObject } from "../model/objects.ts";
import type { Kind } from "../model/workload.ts";
import { isObserved, namedInStatus, templatePath } from "./apps.ts";

interface DeploymentConfig extends KubeObject {
  spec: { replicas?: number; paused?: boolean; triggers?: { type: string }[] | null };
  status?: {
    observedGeneration?: number;
    latestVersion?: number;
    replicas?: number;
    updatedReplicas?: number;
    availableReplicas?: number;
    conditions?: Condition[];
  };
}

const failureReasons = ["ProgressDeadlineExceeded", "RolloutCancelled"];

export const deploymentConfig: Kind<DeploymentConfig> = {
  name: "DeploymentConfig",
  shortName: "dc",
  resource: { apiVersion: "apps.openshift.io/v1", plural: "deploymentconfigs" },
  templatePath,
  optional: true,
  revisions: {
    resource: { apiVersion: "v1", plural: "replicationcontrollers" },
    copyStamp: false,
    newest: namedInStatus,
  },
  progress(object) {
    const { metadata, spec, status = {} } = object;
    const { replicas = 0, updatedReplicas = 0, availableReplicas: available = 0, conditions } = status;
    const wanted = spec.replicas ?? 1;
    const observed = isObserved(metadata, status);
    const done = updatedReplicas >= wanted && replicas <= updatedReplicas && available >= wanted;
    const failed = conditions?.find(({ reason = "" }) => failureReasons.includes(reason));
    const held = spec.paused ? "it is paused" : undefined;
    const neverRolledOut = status.latestVersion === 0 ? "it has never been rolled out" : undefined;
    return {
      state: !observed ? "rolling" : failed ? "failed" : done ? "done" : "rolling",
      observed,
      wanted,
      available,
      held,
      failure: failed?.reason === "RolloutCancelled" ? "the rollout was cancelled" : undefined,
      // OpenShift refuses to instantiate one that is paused, and the first rollout is for its owner to ask for.
      closed: followsTemplate(object) ? undefined : (held ?? neverRolledOut),
      revision: `${metadata.name}-${status.latestVersion ?? 0}`,
    };
  },
  ownStrategy: (object) => (followsTemplate(object) ? undefined : "instantiate"),
};

/** With no list of triggers it has the default one, `ConfigChange`. */
function followsTemplate({ spec }: DeploymentConfig): boolean {
  return spec.triggers?.some(({ type }) => type === "ConfigChange") ?? true;
}
