import { trackingIdKey } from "../kinds/workload.ts";
import { historyConfigMapName, keySecretName, shareWithKey, stateConfigMapName } from "../model/names.ts";
import {
  type CentralAnnotations,
  type KubeObject,
  type ManagedFields,
  own,
  type SourceObject,
  type Strings,
  timeOf,
  withDefined,
  without,
} from "../model/objects.ts";
import { versionLabel } from "../model/pins.ts";
import type { RuleTarget, SelectionPolicy } from "../model/policy.ts";
import { selects } from "../model/selector.ts";
import { type Content, keySetId, latestOf, type Source, type SourceKind, type Write } from "../model/source.ts";
import { readSourceSettings } from "../selection/source-settings.ts";
import { expiriesIn } from "./certificates.ts";
import { fingerprintOf, type Value } from "./digest.ts";
import { hashValues } from "./values.ts";

const helmReleaseType = "helm.sh/release.v1";

/** A field selector. Helm's release Secrets are most of the bytes in a typical cluster. */
export function withoutHelmReleases(kind: SourceKind): string | undefined {
  return kind === "Secret" ? `type!=${helmReleaseType}` : undefined;
}

export interface SourceScope extends Pick<
  SelectionPolicy,
  "keys" | "sourceSelector" | "central" | "contentAnnotations"
> {
  /** Where Restamp keeps its own key and state, which are never sources. */
  stateNamespace?: string;
}

/** Reduces a ConfigMap or Secret to digests: one for all of it, and one for each of `keySets`. No value survives. */
export function toSource(
  kind: SourceKind,
  object: SourceObject,
  keySets: readonly string[][],
  scope: SourceScope,
): Source {
  const { name, namespace = "", uid = "", creationTimestamp, labels, annotations } = object.metadata;
  // An apply that changes nothing makes its manager a joint owner, and gives it no time.
  const managedFields = (object.metadata.managedFields ?? []).filter(({ time }) => time);
  const values = valuesOf(kind, object);
  const createdAt = timeOf(creationTimestamp);
  // A restore from a backup brings the old `managedFields` with it, but nothing was written before the object existed.
  const newest = (entries: ManagedFields[]): Write | undefined => {
    const write = latestOf(entries.map(({ time, manager }) => ({ at: timeOf(time), by: manager })));
    return write && write.at < createdAt ? { at: createdAt } : write;
  };
  const touched = newest(managedFields);
  const central = centralFor({ kind, namespace, name, labels }, annotations, scope);
  const settings = readSourceSettings(
    central ? { ...central.annotations, ...annotations } : annotations,
    scope.keys,
    labels,
  );
  const ownsConsent = ({ fieldsV1 }: ManagedFields): unknown =>
    fieldsV1?.["f:metadata"]?.["f:annotations"]?.[`f:${shareWithKey}`];
  const contentOver = (keys: readonly string[]): Content => {
    const present = keys.filter((key) => values.has(key));
    const writers = ownersOf(present, managedFields);
    return {
      fingerprint: fingerprintOf(present.map((key) => [key, values.get(key)!])),
      written: writers.length === managedFields.length ? touched : newest(writers),
      mayBeMetadata: writers.some(({ fieldsV1 }) => fieldsV1?.["f:metadata"]),
    };
  };
  const keys = [...values.keys()];
  const usual: Source = {
    kind,
    namespace,
    name,
    uid,
    createdAt,
    labels,
    hidden: object.type === helmReleaseType || isHidden(kind, object, scope),
    ignored: settings.ignored,
    matched: settings.matched,
    urgent: settings.urgent,
    resourceVersion: object.metadata.resourceVersion,
    keys,
    valueHashes: hashValues(values.values()),
    whole: contentOver(keys),
    touched,
  };
  return withDefined(usual, {
    trackingId: annotations?.[trackingIdKey],
    allowsEmpty: settings.allowsEmpty,
    skipsValidation: settings.skipsValidation,
    isTls: object.type === "kubernetes.io/tls" || undefined,
    pin: settings.pin,
    sharedWith: settings.sharedWith,
    sharedAt: settings.sharedWith && newest(managedFields.filter(ownsConsent))?.at,
    central,
    mistakes: settings.mistakes,
    annotationsHash: hashAnnotations(annotations, scope),

    immutable: object.immutable,
    expiries: expiriesIn(values),
    writers: managedFields.length > 1 ? keys.map((key) => newest(ownersOf([key], managedFields))?.by) : undefined,
    parts: keySets.length > 0 ? new Map(keySets.map((keySet) => [keySetId(keySet), contentOver(keySet)])) : undefined,
  });
}

/** `stringData` is seen only in files. As on the API server, it wins a clash. */
export function valuesOf(kind: SourceKind, { data, binaryData, stringData }: SourceObject): Map<string, Value> {
  const values = new Map<string, Value>();
  const [encoded, plain] = kind === "Secret" ? [data, stringData] : [binaryData, data];
  for (const [key, value] of Object.entries(encoded ?? {})) values.set(key, Buffer.from(value ?? "", "base64"));
  for (const [key, value] of Object.entries(plain ?? {})) values.set(key, value ?? "");
  return values;
}

function centralFor(
  target: RuleTarget,
  annotations: Strings | undefined,
  { central }: SourceScope,
): CentralAnnotations | undefined {
  const given = central?.forSource(target);
  const kept = given && without(given.annotations, (key) => own(annotations, key) !== undefined);
  return kept && Object.keys(kept).length > 0 ? { annotations: kept, origins: given.origins } : undefined;
}

function hashAnnotations(
  annotations: Strings | undefined,
  { contentAnnotations = [] }: SourceScope,
): string | undefined {
  const present = contentAnnotations.filter((key) => own(annotations, key) !== undefined);
  return present.length > 0 ? fingerprintOf(present.map((key) => [key, annotations![key]!])) : undefined;
}

function isHidden(
  kind: SourceKind,
  { metadata }: KubeObject,
  { sourceSelector, stateNamespace }: SourceScope,
): boolean {
  const ownNames = kind === "Secret" ? [keySecretName] : [stateConfigMapName, historyConfigMapName];
  const isOwn =
    (ownNames.includes(metadata.name) && metadata.namespace === stateNamespace) ||
    own(metadata.labels, versionLabel) !== undefined;
  return isOwn || (sourceSelector !== undefined && !selects(sourceSelector, metadata.labels));
}

/** None when a key has no owner: whoever wrote it left no time, so the last write is unknown. */
function ownersOf(keys: string[], managedFields: ManagedFields[]): ManagedFields[] {
  const owns = ({ fieldsV1 }: ManagedFields, key: string): boolean =>
    ["f:data", "f:binaryData", "f:stringData"].some((field) => fieldsV1?.[field]?.[`f:${key}`]);
  if (!keys.every((key) => managedFields.some((entry) => owns(entry, key)))) return [];
  return managedFields.filter((entry) => keys.some((key) => owns(entry, key)));
}
