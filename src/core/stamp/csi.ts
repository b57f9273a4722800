import { compareText, lowest } from "../../util/lists.ts";
import { type KubeObject, type Strings, timeOf } from "../model/objects.ts";
import { selects } from "../model/selector.ts";
import { providerClass, type Source } from "../model/source.ts";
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
  at: number;
  order: string;
  /** It was rewritten since the pod started. */
  rotated: boolean;
}

export function toMount({ metadata, status }: MountReport): Mount | undefined {
  if (!status?.secretProviderClassName || status.mounted === false) return undefined;
  const versions = (status.objects ?? []).map(({ id = "", version = "" }) => [id, version] as const);
  const writes = (metadata.managedFields ?? []).filter(({ fieldsV1 }) => fieldsV1?.["f:status"]?.["f:objects"]);
  const at = Math.max(timeOf(metadata.creationTimestamp), ...writes.map(({ time }) => timeOf(time)));
  return {
    namespace: metadata.namespace ?? "",
    className: status.secretProviderClassName,
    pod: status.podName ?? "",
    labels: metadata.labels,
    ids: versions.map(([id]) => id),
    fingerprint: fingerprintOf(versions),
    at,
    // A resourceVersion also moves with a label, so it only settles ties.
    order: `${at}.${(metadata.resourceVersion ?? "").padStart(20, "0")}`,
    // The report has no status subresource, so every rewrite counts as a generation.
    rotated: (metadata.generation ?? 1) > 1,
  };
}

/**
 * A class's content is what its most recent report says. The driver rotates one pod at a time, and this way the first
 * of them is the change and the rest are not. With no pod to report, its content is unknown and it is hidden.
 */
export function toClassSource({ metadata }: KubeObject, mounts: Mount[], scope: SourceScope): Source {
  const source = toSource(providerClass, { metadata }, [], scope);
  const latest = mounts.toSorted((a, b) => compareText(a.order, b.order)).at(-1);
  if (!latest) return { ...source, hidden: true };

  const agreeing = mounts.filter(({ fingerprint }) => fingerprint === latest.fingerprint);
  const rotations = agreeing.filter(({ rotated }) => rotated).map(({ at }) => at);
  // A pod's first report always comes after the pod, so only a rotation dates the content.
  const written = rotations.length > 0 ? { at: lowest(rotations, 0) } : undefined;
  return {
    ...source,
    // Reloader looks for `--resource-label-selector`'s labels on the reports.
    hidden: source.hidden && !mounts.some(({ labels }) => selects(scope.sourceSelector ?? [], labels)),
    keys: latest.ids,
    whole: { fingerprint: latest.fingerprint, written },
    reported: {
      order: latest.order,
      startedWith: new Set(agreeing.filter(({ rotated }) => !rotated).map(({ pod }) => pod)),
    },
  };
}
