import { compareText, groupBy, unique } from "../../util/lists.ts";
import { type Container, type ItemsRef, type PodSpec, storagePlugins, type Volume } from "../model/objects.ts";
import { providerClass, type Reference, sourceId, type SourceId, type SourceKind } from "../model/source.ts";

interface Use {
  kind: SourceKind;
  name?: string;
  optional?: boolean;
  keys?: string[];
  credential?: boolean;
  /** Absent for a volume: no container starts until the kubelet has set up every one. */
  container?: string;
}

/** A volume counts only where a container mounts it. The kubelet does not set up the others. */
export function referencesOf(spec: PodSpec = {}): Reference[] {
  const containers = [...(spec.initContainers ?? []), ...(spec.containers ?? [])];
  const mounted = new Set(containers.flatMap(({ volumeMounts }) => (volumeMounts ?? []).map(({ name }) => name)));
  const uses = [
    ...containers.flatMap((container) =>
      environmentUses(container).map((use) => ({ container: container.name, ...use })),
    ),
    ...(spec.volumes ?? []).filter(({ name }) => mounted.has(name)).flatMap(volumeUses),
  ].filter(({ name }) => name);
  const everyContainer = containers.map(({ name }) => name);
  return [...groupBy(uses, ({ kind, name }) => sourceId(kind, name!))].map(([id, same]) =>
    merge(id, same, everyContainer),
  );
}

function merge(id: SourceId, uses: Use[], everyContainer: string[]): Reference {
  const keysOf = (some: Use[]): string[] => unique(some.flatMap(({ keys }) => keys ?? [])).sort(compareText);
  const consuming = uses.filter(({ credential }) => !credential);
  const needed = uses.filter(({ optional }) => !optional);
  const containers = needed.every(({ container }) => container)
    ? unique(needed.map(({ container }) => container!))
    : everyContainer;
  return {
    id,
    kind: uses[0]!.kind,
    name: uses[0]!.name!,
    consumed: consuming.length > 0,
    keys: consuming.length > 0 && consuming.every(({ keys }) => keys) ? keysOf(consuming) : undefined,
    required: needed.length > 0 ? { keys: keysOf(needed), containers } : undefined,
  };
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

function volumeUses(volume: Volume): Use[] {
  const { configMap, secret, projected, csi, azureFile } = volume;
  const credentials = [
    csi?.nodePublishSecretRef?.name,
    azureFile?.secretName,
    ...storagePlugins.map((plugin) => volume[plugin]?.secretRef?.name),
  ];
  return [
    ...use("ConfigMap", configMap),
    ...use("Secret", secret && { name: secret.secretName, optional: secret.optional, items: secret.items }),
    ...(projected?.sources ?? []).flatMap((part) => [
      ...use("ConfigMap", part.configMap),
      ...use("Secret", part.secret),
    ]),
    ...use(providerClass, csi && { name: csi.volumeAttributes?.secretProviderClass }),
    ...credentials.map((name): Use => ({ kind: "Secret", name, credential: true })),
  ];
}

function use(kind: SourceKind, ref: ItemsRef | undefined): Use[] {
  if (!ref) return [];
  const keys = ref.items?.length ? ref.items.map(({ key }) => key) : undefined;
  return [{ kind, name: ref.name, optional: ref.optional, keys }];
}
