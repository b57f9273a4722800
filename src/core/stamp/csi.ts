import { compareText, lowest } from "../../util/lists.ts";
import { type KubeObject, type Strings, timeOf } from "../model/objects.ts";
import { selects } from "../model/selector.ts";
import { providerClass, type Source } from "../model/source.ts";
import type { Pod } from "../model/workload.ts";
import { fingerprintOf } from "./digest.ts";
import { type SourceScope, toSource } from "./source.ts";

export interface MountReport extends KubeObject {
  status?: {
    podName?: string;
    secretProviderClassName?: string;
    mounted?: boolean;
    objects?: { id?: string; version?: string }[];
  };
}

/** What one pod has mounted of one SecretProviderClass. */
export interface Mount {
  namespace: string;
  className: string;
  pod: string;
  labels?: Strings;
  ids: string[];
  fingerprint: string;
  createdAt: number;
  /** When its versions were last written. */
  at: number;
  order: string;
  /** It was rewritten since the pod started. */
  rotated: boolean;
}

export function toMount({ metadata, status }: MountReport): Mount | undefined {
  if (!status?.secretProviderClassName || status.mounted === false) return undefined;
  const versions = (status.objects ?? []).map(({ id = "", version = "" }) => [id, version] as const);
  const writes = (metadata.managedFields ?? []).filter(({ fieldsV1 }) => fieldsV1?.["f:status"]?.["f:objects"]);
  const createdAt = timeOf(metadata.creationTimestamp);
  const at = Math.max(createdAt, ...writes.map(({ time }) => timeOf(time)));
  return {
    namespace: metadata.namespace ?? "",
    className: status.secretProviderClassName,
    pod: status.podName ?? "",
    labels: metadata.labels,
    ids: versions.map(([id]) => id),
    fingerprint: fingerprintOf(versions),
    createdAt,
    at,
    // A resourceVersion also moves with a label, so it only settles ties.
    order: `${at}.${(metadata.resourceVersion ?? "").padStart(20, "0")}`,
    // The report has no status subresource, so every rewrite counts as a generation.
    rotated: (metadata.generation ?? 1) > 1,
  };
}

/**
 * A StatefulSet's new pod has its predecessor's name, and the driver rewrites that pod's report if it is still there.
 * No container starts before the first mount, so a write that none of them preceded is no rotation.
 */
export function withPod(mount: Mount, pod: Pod | undefined): Mount {
  const isFirstMount = pod && mount.createdAt < pod.createdAt && [...pod.starts.values()].every((at) => at >= mount.at);
  return isFirstMount ? { ...mount, rotated: false } : mount;
}

/**
 * A class's content is what its most recent rotation brought. The driver rotates one pod at a time, and this way the
 * first of them is the change and the rest are not. With no rotation it is what the oldest pod mounted, so that a later
 * rotation differs from it. With no pod to report, its content is unknown and it is hidden.
 */
export function toClassSource({ metadata }: KubeObject, mounts: Mount[], scope: SourceScope): Source {
  const source = toSource(providerClass, { metadata }, [], scope);
  const ordered = mounts.toSorted((a, b) => compareText(a.order, b.order));
  const basis = ordered.findLast(({ rotated }) => rotated) ?? ordered[0];
  if (!basis) return { ...source, hidden: true };

  const agreeing = mounts.filter(({ fingerprint }) => fingerprint === basis.fingerprint);
  const rotations = agreeing.filter(({ rotated }) => rotated).map(({ at }) => at);
  // A pod's first report always comes after the pod, so only a rotation dates the content.
  const written = rotations.length > 0 ? { at: lowest(rotations, 0) } : undefined;
  return {
    ...source,
    // Reloader looks for `--resource-label-selector`'s labels on the reports.
    hidden: source.hidden && !mounts.some(({ labels }) => selects(scope.sourceSelector ?? [], labels)),
    keys: basis.ids,
    whole: { fingerprint: basis.fingerprint, written },
    reported: {
      order: basis.order,
      rotated: basis.rotated,
      startedWith: new Set(agreeing.filter(({ rotated }) => !rotated).map(({ pod }) => pod)),
    },
  };
}
