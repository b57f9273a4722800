import { own, type SourceObject } from "../core/model/objects.ts";
import { versionLabel } from "../core/model/pins.ts";
import { type SourceId, sourceKinds, splitSourceId } from "../core/model/source.ts";
import type { WantedVersion } from "../core/pins/table.ts";
import { fingerprintOf } from "../core/stamp/digest.ts";
import { valuesOf } from "../core/stamp/source.ts";
import type { Api } from "../kube/api.ts";
import { isConflict, isNotFound } from "../kube/errors.ts";

/** Copies the source, if it still has the content that the name stands for. The value passes through, and is not kept. */
export async function createVersion(api: Api, { name, source }: WantedVersion): Promise<void> {
  const { kind, namespace } = source;
  const resource = sourceKinds[kind];
  const live = await api.get<SourceObject>({ resource, namespace, name: source.name });
  if (!live || fingerprintOf(valuesOf(kind, live)) !== source.whole.fingerprint)
    throw new Error(`${kind}/${source.name} has changed again`);

  const { data, binaryData } = live;
  const metadata = { name, labels: { [versionLabel]: "true" } };
  await api
    .create(resource, namespace, { metadata, immutable: true, data, binaryData })
    .catch(async (error: unknown) => {
      // Another pass may have made it. Anything else with that name is not Restamp's to use.
      const other = isConflict(error) ? await api.get<SourceObject>({ resource, namespace, name }) : undefined;
      const isOurs = other && own(other.metadata.labels, versionLabel) && !other.metadata.deletionTimestamp;
      if (!isOurs || fingerprintOf(valuesOf(kind, other)) !== source.whole.fingerprint) throw error;
    });
}

export async function deleteVersion(api: Api, namespace: string, id: SourceId): Promise<void> {
  const { kind, name } = splitSourceId(id);
  await api.delete({ resource: sourceKinds[kind], namespace, name }).catch((error: unknown) => {
    if (!isNotFound(error)) throw error;
  });
}
