import type { Config } from "../../support/control-plane/kubelet/config.ts";
import { crashes, missingConfig } from "../../support/control-plane/kubelet/references.ts";
import { crashedStatus, runningStatus } from "../../support/control-plane/kubelet/status.ts";
import type { KubeObject } from "../../support/objects.ts";
import { dataOf } from "../manifests.ts";
import type { World } from "../world.ts";
import { apiOver } from "./api.ts";
import { revisionsOf, runControllers, templateIn } from "./controllers.ts";
import { Cluster, type Store } from "./store.ts";

/** A namespace in memory, whose clock and controllers move only when told to. */
export function simulatedWorld(cluster = new Cluster(), namespace = "shop"): World {
  const store = cluster.store(namespace);
  const started = new Map<string, Config>();
  let startsHeld = false;
  let quietAt: string | undefined;

  function runKubelet(): void {
    const pending = store.list("Pod").filter(({ status }) => status.phase === "Pending");
    if (startsHeld || pending.length === 0) return;
    const sources = [...store.list("ConfigMap"), ...store.list("Secret")];
    const config = Object.fromEntries(sources.map((each) => [`${each.kind}/${each.metadata.name}`, dataOf(each)]));
    for (const pod of pending.filter(({ spec }) => !missingConfig(spec, config))) {
      const status = crashes(pod.spec, config) ? crashedStatus : runningStatus;
      started.set(pod.metadata.uid, config);
      store.put({ ...pod, status: status(pod, "", store.timestamp) });
    }
  }

  return {
    namespace,
    api: apiOver(cluster),
    now: () => store.now,
    wait: async (ms) => void (store.now += ms),
    list: async (kind) => store.list(kind),
    apply: async (manager, object) => store.apply(manager, object),
    patch: async (manager, kind, name, patch) => store.patch(manager, kind, name, patch),
    delete: async (kind, name) => store.delete(kind, name),
    undo: async (kind, name) => undo(store, store.get(kind, name)!),
    holdStarts: async (held) => void (startsHeld = held),
    startedWith: async ({ metadata }) => started.get(metadata.uid),
    async settle(rounds = 100) {
      const state = () => `${store.version} ${store.now} ${startsHeld}`;
      for (let round = 0; round < rounds && state() !== quietAt; round++) {
        quietAt = state();
        runKubelet();
        runControllers(store);
      }
    },
  };
}

/** A Deployment's annotations go back with its template. */
export function undo(store: Store, workload: KubeObject): void {
  const previous = revisionsOf(store, workload).at(-2);
  if (!previous || JSON.stringify(templateIn(previous)) === JSON.stringify(workload.spec.template)) return;
  const replacing = (now = {}, then = {}) => ({
    ...Object.fromEntries(Object.keys(now).map((k) => [k, null])),
    ...then,
  });
  const { metadata, spec } = templateIn(previous);
  const annotations = replacing(workload.spec.template.metadata.annotations, metadata.annotations);
  const { "deployment.kubernetes.io/revision": number, ...copied } = previous.metadata.annotations ?? {};
  store.patch("kubectl", workload.kind, workload.metadata.name, {
    metadata: number && { annotations: replacing(workload.metadata.annotations, copied) },
    spec: { template: { metadata: { annotations }, spec } },
  });
}
