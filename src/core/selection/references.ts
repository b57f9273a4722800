import { compareText, groupBy, unique } from "../../util/lists.ts";
import {
  type Container,
  type ItemsRef,
  type PodSpec,
  storagePlugins,
  type Volume,
  type VolumeMount,
} from "../model/objects.ts";
import {
  providerClass,
  type Reference,
  type Requirement,
  sourceId,
  type SourceId,
  type SourceKind,
} from "../model/source.ts";

interface Use {
  kind: SourceKind;
  name?: string;
  optional?: boolean;
  keys?: string[];
  /** The keys that `subPath` leaves in view, where that is fewer. */
  visible?: string[];
  credential?: boolean;
  /** Absent for a volume: no container starts until the kubelet has set up every one. */
  container?: string;
}

const noKeys: readonly string[] = [];

/** The kubelet sets up only the volumes that a container mounts. With `unmounted`, the others are listed as such. */
export function referencesOf(spec: PodSpec = {}, { unmounted = false } = {}): Reference[] {
  const containers = [...(spec.initContainers ?? []), ...(spec.containers ?? [])];
  const mounts = groupBy(
    containers.flatMap(({ volumeMounts }) => volumeMounts ?? []),
    ({ name }) => name,
  );
  const volumes = spec.volumes ?? [];
  const uses = [
    ...containers.flatMap((container) =>
      environmentUses(container).map((use) => ({ container: container.name, ...use })),
    ),
    ...volumes.flatMap((volume) => (mounts.has(volume.name) ? volumeUses(volume, mounts.get(volume.name)) : [])),
  ].filter(({ name }) => name);
  const wholePod: Requirement = { keys: noKeys, containers: containers.map(({ name }) => name) };
  const references = [...groupBy(uses, idOfUse)].map(([id, same]) => merge(id, same, wholePod));
  const idle = unmounted ? volumes.filter(({ name }) => !mounts.has(name)) : [];
  return idle.length > 0 ? [...references, ...unmountedReferences(idle, references)] : references;
}

function unmountedReferences(volumes: Volume[], others: Reference[]): Reference[] {
  const uses = volumes.flatMap((volume) =>
    volumeUses(volume)
      .filter(({ name, credential }) => name && !credential)
      .map((each) => ({ ...each, optional: true, volume: volume.name })),
  );
  return [...groupBy(uses, idOfUse)]
    .filter(([id]) => !others.some((reference) => reference.id === id))
    .map(([id, same]) => ({ ...merge(id, same), unmounted: same.map(({ volume }) => volume) }));
}

function idOfUse({ kind, name }: Use): SourceId {
  return sourceId(kind, name!);
}

function merge(id: SourceId, uses: Use[], wholePod?: Requirement): Reference {
  const consuming = uses.filter(({ credential }) => !credential);
  const needed = uses.filter(({ optional }) => !optional);
  return {
    id,
    kind: uses[0]!.kind,
    name: uses[0]!.name!,
    consumed: consuming.length > 0,
    keys: consuming.length > 0 && consuming.every(({ keys }) => keys) ? keysOf(consuming) : undefined,
    visible:
      consuming.some(({ visible }) => visible) && consuming.every(({ visible, keys }) => visible ?? keys)
        ? keysOf(consuming.map((each) => ({ ...each, keys: each.visible ?? each.keys })))
        : undefined,
    required: wholePod && needed.length > 0 ? requirementOf(needed, wholePod) : undefined,
  };
}

/** Most sources hold up the whole pod and need no one key. They share one object, since a pass holds them all. */
function requirementOf(needed: Use[], wholePod: Requirement): Requirement {
  const keys = keysOf(needed);
  const containers = needed.every(({ container }) => container)
    ? unique(needed.map(({ container }) => container!))
    : wholePod.containers;
  return keys.length === 0 && containers.length === wholePod.containers.length ? wholePod : { keys, containers };
}

function keysOf(uses: Use[]): string[] {
  return unique(uses.flatMap(({ keys }) => keys ?? [])).sort(compareText);
}

function environmentUses({ env, envFrom }: Container): Use[] {
  const single = (env ?? []).flatMap(({ valueFrom }) =>
    [valueFrom?.configMapKeyRef, valueFrom?.secretKeyRef].flatMap((ref, index) =>
      use(index === 0 ? "ConfigMap" : "Secret", ref && { name: ref.name, optional: ref.optional, items: [ref] }),
    ),
  );
  const whole = (envFrom ?? []).flatMap((from) => [
    ...use("ConfigMap", from.configMapRef),
    ...use("Secret", from.secretRef),
  ]);
  return [...single, ...whole];
}

function volumeUses(volume: Volume, mounts: VolumeMount[] = []): Use[] {
  const subPaths = mounts.map(({ subPath = "" }) => subPath.replace(/^(\.\/)+|\/+$/g, ""));
  // `..data` is the kubelet's link to the whole volume.
  const isNarrowed = subPaths.length > 0 && subPaths.every((path) => !/^$|^\.$|^\.\./.test(path));
  const mounted = (kind: SourceKind, ref: ItemsRef | undefined): Use[] =>
    use(kind, ref).map((each) => (isNarrowed ? { ...each, visible: keysUnder(subPaths, ref!) } : each));
  const { configMap, secret, projected, csi, azureFile } = volume;
  const credentials = [
    csi?.nodePublishSecretRef?.name,
    azureFile?.secretName,
    ...storagePlugins.map((plugin) => volume[plugin]?.secretRef?.name),
  ];
  return [
    ...mounted("ConfigMap", configMap),
    ...mounted("Secret", secret && { name: secret.secretName, optional: secret.optional, items: secret.items }),
    ...(projected?.sources ?? []).flatMap((part) => [
      ...mounted("ConfigMap", part.configMap),
      ...mounted("Secret", part.secret),
    ]),
    ...use(providerClass, csi && { name: csi.volumeAttributes?.secretProviderClass }),
    ...credentials.map((name): Use => ({ kind: "Secret", name, credential: true })),
  ];
}

function keysUnder(subPaths: string[], { items }: ItemsRef): string[] {
  if (!items?.length) return subPaths;
  const isUnder = (path: string): boolean => subPaths.some((each) => `${path}/`.startsWith(`${each}/`));
  return items.filter(({ key, path = key }) => isUnder(path.replace(/^(\.\/)+/, ""))).map(({ key }) => key);
}

function use(kind: SourceKind, ref: ItemsRef | undefined): Use[] {
  if (!ref) return [];
  const keys = ref.items?.length ? ref.items.map(({ key }) => key) : undefined;
  return [{ kind, name: ref.name, optional: ref.optional, keys }];
}
