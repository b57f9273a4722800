import { second } from "../../util/duration.ts";
import type { Container, ItemsRef, PodSpec, Volume, VolumeMount } from "../model/objects.ts";
import { type SourceId, sourceId } from "../model/source.ts";
import { referencesOf } from "./references.ts";
import type { Settings } from "./settings.ts";

/** What a pod spec allows a reload to do. */
export interface ReloadPlan {
  /** Why no reload can be delivered to such a pod, whatever changed. */
  refusal?: string;
  /** The container that gets the signal, or that declares the port. */
  container?: string;
  port?: number;
  /** Uses of sources that a running process never sees change. */
  fixed: { id: SourceId; keys?: string[]; how: string }[];
  mounts: LiveMount[];
  /** How long its readiness probe takes to notice a failure. */
  steadyFor: number;
}

/** A place where the kubelet keeps a source's files up to date. */
export interface LiveMount {
  id: SourceId;
  container: string;
  path: string;
  items?: ItemsRef["items"];
  /** The volume holds nothing but this source. */
  isAlone: boolean;
}

/** The time that a kubelet needs to report a container's exit. */
const statusLag = 2 * second;

export function reloadPlanOf(spec: PodSpec = {}, settings: Settings): ReloadPlan {
  const { containers = [], initContainers = [], volumes } = spec;
  const running = [...containers, ...initContainers.filter(({ restartPolicy }) => restartPolicy === "Always")];
  const fixedIn = (how: string, some: Container[]): ReloadPlan["fixed"] =>
    referencesOf({ containers: some, volumes }).map(({ id, keys, visible }) => ({ id, keys: visible ?? keys, how }));
  const subPathsOf = ({ name, volumeMounts }: Container): Container => ({
    name,
    volumeMounts: volumeMounts?.filter(hasSubPath),
  });
  const { target, port, refusal } = targetIn(spec, running, settings);
  const { periodSeconds = 10, failureThreshold = 3 } = target?.readinessProbe ?? { periodSeconds: 0 };
  return {
    refusal,
    container: target?.name,
    port,
    fixed: [
      ...fixedIn(
        "an init container reads it",
        initContainers.filter((each) => !running.includes(each)),
      ),
      ...fixedIn(
        "it is read as variables",
        running.map(({ name, env, envFrom }) => ({ name, env, envFrom })),
      ),
      ...fixedIn("it is mounted by subPath", running.map(subPathsOf)),
    ],
    mounts: running.flatMap((container) => liveMountsOf(container, volumes)),
    steadyFor: periodSeconds * failureThreshold * second + statusLag,
  };
}

function targetIn(
  spec: PodSpec,
  running: Container[],
  { strategy, signal, reloadUrl }: Settings,
): { target?: Container; port?: number; refusal?: string } {
  if (strategy === "signal") {
    // Process 1 would be the node's init, or the pod's pause container.
    if (spec.hostPID || spec.shareProcessNamespace) return { refusal: "its containers share their process ids" };
    const target = signal?.container ? running.find(({ name }) => name === signal.container) : running[0];
    return target ? { target } : { refusal: `it has no container called ${signal?.container}` };
  }
  if (spec.hostNetwork) return { refusal: "it uses the node's network" };
  for (const target of running) {
    const declared = target.ports?.find(
      ({ name, containerPort, protocol = "TCP" }) =>
        protocol === "TCP" && [name, `${containerPort}`].includes(reloadUrl!.port),
    );
    if (declared) return { target, port: declared.containerPort };
  }
  return { refusal: `no container declares the port ${reloadUrl!.port}` };
}

function hasSubPath({ subPath, subPathExpr }: VolumeMount): boolean {
  return Boolean(subPath) || Boolean(subPathExpr);
}

function liveMountsOf({ name: container, volumeMounts = [] }: Container, volumes: Volume[] = []): LiveMount[] {
  return volumeMounts
    .filter((mount) => !hasSubPath(mount))
    .flatMap(({ name, mountPath: path = "" }) => {
      const { configMap, secret, projected } = volumes.find((volume) => volume.name === name) ?? {};
      const parts = projected?.sources ?? [{ configMap, secret: secret && { ...secret, name: secret.secretName } }];
      return parts.flatMap((part) =>
        (["ConfigMap", "Secret"] as const).flatMap((kind) => {
          const ref = kind === "Secret" ? part.secret : part.configMap;
          const items = ref?.items?.length ? ref.items : undefined;
          return ref?.name ? { id: sourceId(kind, ref.name), container, path, items, isAlone: parts.length === 1 } : [];
        }),
      );
    });
}
