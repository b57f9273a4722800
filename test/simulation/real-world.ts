import { setTimeout as sleep } from "node:timers/promises";
import type { Api } from "../../src/kube/api.ts";
import { tolerate } from "../support/control-plane/api.ts";
import { configAtStart, readConfig } from "../support/control-plane/kubelet/config.ts";
import { holdsOn } from "../support/control-plane/kubelet/holds.ts";
import { missingConfig } from "../support/control-plane/kubelet/references.ts";
import { eventually } from "../support/eventually.ts";
import type { Sandbox } from "../support/namespace.ts";
import type { KubeObject } from "../support/objects.ts";
import { isReady, rolloutGap } from "../support/rollout.ts";
import { isFrozen } from "./manifests.ts";
import type { World } from "./world.ts";

const longestWait = 1100;

/** A namespace on the real control plane. Its controllers cannot be held back, and a long wait is cut short. */
export function realWorld(ns: Sandbox, api: Api): World {
  return {
    namespace: ns.name,
    api,
    // The API server runs on this machine.
    now: () => Date.now(),
    wait: async (ms) => (ms === 0 ? undefined : ms <= 1000 ? ns.nextSecond() : sleep(longestWait)),
    list: (kind) => ns.list(kind),
    apply: (manager, object) => ns.applyAs(manager, object),
    patch: (manager, kind, name, patch) => ns.patch(kind, name, patch, { manager }),
    delete: (kind, name) => ns.delete(kind, name).catch(tolerate(404)),
    async undo(kind, name) {
      if ((await ns.revisions(kind, name)).length > 1) await ns.kubectl(["rollout", "undo", `${kind}/${name}`]);
    },
    holdStarts: (held) => (held ? ns.kubelet.holdStarts() : ns.kubelet.release("starts")),
    settle: () => cameToRest(ns),
    async startedWith(pod) {
      return configAtStart(ns.cluster.directory, pod);
    },
  };
}

/** Every workload has rolled out, or has a reason not to and has stopped moving. */
async function cameToRest(ns: Sandbox): Promise<void> {
  let earlier: string | undefined;
  await eventually(async () => {
    const kinds = ["Deployment", "StatefulSet", "DaemonSet"];
    const workloads = (await Promise.all(kinds.map((kind) => ns.list(kind)))).flat();
    const pods = await ns.list("Pod");
    const podsOf = ({ metadata }: KubeObject) => pods.filter((pod) => pod.metadata.labels.app === metadata.name);
    const unfinished = workloads.filter((workload) => rolloutGap(workload, podsOf(workload)));
    if (unfinished.length === 0) return;

    const [{ metadata }, config] = await Promise.all([
      ns.api.get(`/api/v1/namespaces/${ns.name}`),
      readConfig(ns.api, ns.name),
    ]);
    const isStuck = (pod: KubeObject) =>
      pod.status.phase === "Pending"
        ? pod.status.containerStatuses &&
          (holdsOn({ metadata } as KubeObject).has("starts") || missingConfig(pod.spec, config))
        : !isReady(pod);
    const rests = (workload: KubeObject) =>
      workload.status.observedGeneration === workload.metadata.generation &&
      podsOf(workload).length >=
        Math.min(1, isFrozen(workload) && workload.kind === "Deployment" ? 0 : (workload.spec.replicas ?? 1)) &&
      podsOf(workload).every((pod) => !pod.metadata.deletionTimestamp && (isReady(pod) || isStuck(pod))) &&
      (isFrozen(workload) || podsOf(workload).some(isStuck));
    const versions = [...workloads, ...pods].map((object) => object.metadata.resourceVersion).join();
    const moved = versions !== earlier;
    earlier = versions;
    if (moved || !unfinished.every(rests)) throw new Error(`${ns.name} has not come to rest`);
  });
}
