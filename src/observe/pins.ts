import { versionsIn } from "../core/kinds/pod-versions.ts";
import type { PodObject } from "../core/kinds/pods.ts";
import type { Resource, SourceObject } from "../core/model/objects.ts";
import {
  pinPolicyName,
  pinTableName,
  pinTables,
  sourceOfVersion,
  versionId,
  versionLabel,
} from "../core/model/pins.ts";
import { type Content, type Source, type SourceId, sourceId, sourceKinds } from "../core/model/source.ts";
import { standingIn } from "../core/pins/rollback.ts";
import { toSource } from "../core/stamp/source.ts";
import type { Api } from "../kube/api.ts";
import { isForbidden } from "../kube/errors.ts";
import { type StoredPinTable, toStoredPinTable } from "../state/pin-table.ts";
import { commaList, groupBy } from "../util/lists.ts";
import { podResource } from "./pods.ts";
import { listInScope, type ListScope, type Reader } from "./reader.ts";

/** The pins and versions of the namespaces that a pass covers. */
export interface PinsRead {
  tables: Map<string, StoredPinTable>;
  /** The ids of the versions that exist, by namespace. */
  versions: Map<string, Set<SourceId>>;
  /** Why no pod gets its pins, if that is so. Versions are still kept. */
  whyUnenforced?: string;
}

const policyVersions = ["v1", "v1beta1"];

export async function readPins(reader: Reader, listScope: ListScope): Promise<PinsRead> {
  const { api, policy } = reader;
  const kinds = policy.sourceKinds.filter((kind) => kind === "ConfigMap" || (kind === "Secret" && policy.pinSecrets));

  // Tables come before versions, so that a version which another pass has just made and pinned is not taken for lost.
  const [tables, whyUnenforced] = await Promise.all([
    listInScope(
      api,
      listScope,
      { resource: pinTables, fieldSelector: `metadata.name=${pinTableName}` },
      toStoredPinTable,
    ),
    whyPinsAreNotEnforced(api),
  ]);
  const versions = await Promise.all(
    kinds.map((kind) =>
      listInScope(
        api,
        listScope,
        { resource: sourceKinds[kind], labelSelector: versionLabel, metadataOnly: true },
        ({ metadata: { namespace, name, deletionTimestamp } }) =>
          sourceOfVersion(name) && !deletionTimestamp ? { namespace: namespace!, id: sourceId(kind, name) } : undefined,
      ),
    ),
  );
  // A kind that this install does not look at may be another's, so its versions are taken to be as the table says.
  const unlisted = tables.flatMap(({ namespace, table }) =>
    Object.entries(table.sources)
      .filter(([id]) => !kinds.some((kind) => id.startsWith(`${kind}/`)))
      .flatMap(([id, list]) => list.map(({ name }) => ({ namespace, id: versionId(id, name) }))),
  );
  const byNamespace = [...groupBy([...versions.flat(), ...unlisted], ({ namespace }) => namespace)];
  return {
    tables: new Map(tables.map((table) => [table.namespace, table])),
    versions: new Map(byNamespace.map(([namespace, some]) => [namespace, new Set(some.map(({ id }) => id))])),
    whyUnenforced,
  };
}

/** The bindings of MutatingAdmissionPolicies, if the cluster serves them. */
export async function servedBindings(api: Api): Promise<Resource | undefined> {
  for (const version of policyVersions) {
    const resource = {
      apiVersion: `admissionregistration.k8s.io/${version}`,
      plural: "mutatingadmissionpolicybindings",
    };
    if ((await api.resources(resource.apiVersion))?.some(({ name }) => name === resource.plural)) return resource;
  }
  return undefined;
}

export async function whyPinsAreNotEnforced(api: Api): Promise<string | undefined> {
  const resource = await servedBindings(api);
  if (!resource)
    return "this cluster serves no MutatingAdmissionPolicy, which takes Kubernetes 1.36, or 1.34 with its feature gate";
  try {
    const binding = await api.get({ resource, name: pinPolicyName }, { metadataOnly: true });
    return binding ? undefined : `the MutatingAdmissionPolicyBinding ${pinPolicyName} is not installed`;
  } catch (error) {
    // An install with only Roles cannot look. The pods show whether they are pinned.
    if (isForbidden(error)) return undefined;
    throw error;
  }
}

/** A version, hashed over the same sets of keys as its source. `undefined` if it is gone. */
export async function readVersion({ api, policy }: Reader, live: Source, name: string): Promise<Source | undefined> {
  const { kind, namespace, parts = new Map<string, Content>() } = live;
  const object = await api.get<SourceObject>({ resource: sourceKinds[kind], namespace, name });
  return object && standingIn(live, toSource(kind, object, [...parts.keys()].map(commaList), policy));
}

/** The ids of the versions that any pod in the namespace names and may yet need, whoever owns it. */
export async function readVersionsInUse({ api }: Reader, namespace: string): Promise<Set<SourceId>> {
  const named = await api.list({ resource: podResource, namespace }, ({ spec, status }: PodObject) =>
    status?.phase === "Succeeded" || status?.phase === "Failed" ? undefined : Object.entries(versionsIn(spec) ?? {}),
  );
  return new Set(named.flat().map(([id, name]) => versionId(id, name)));
}
