import { groupBy } from "../../util/lists.ts";
import { inScope, writeAll } from "./files.ts";
import { Kustomizations } from "./kustomization.ts";
import { type Manifest, nameIn, type Overlay, type Scope } from "./manifest.ts";
import { objectsIn } from "./objects.ts";
import { patchFileWrites } from "./patch-file.ts";
import { type Annotating, pathOf } from "./patch.ts";
import { kustomize, RenderError, type Tools } from "./render.ts";
import { textAt } from "./tree.ts";
import { walk } from "./walk.ts";

/** Annotates workloads of one overlay, and returns the files that changed. */
export async function annotateOverlay(
  scope: Scope,
  overlay: Overlay,
  changes: readonly Annotating[],
  tools: Tools,
): Promise<string[]> {
  const where = nameIn(scope, overlay.folder);
  const writes = patchFileWrites(scope, overlay, changes).map(({ file, bytes }) => ({
    file: inScope(scope, file),
    bytes,
  }));
  if (
    writes.length === 0 &&
    changes.every((change) => textAt(change.manifest.object, ...pathOf(change)) === change.value)
  )
    return [];

  const build = async (): Promise<Map<string, Manifest>> => {
    const objects = objectsIn(await kustomize(overlay.folder, tools), { where, namespace: "" });
    return new Map(objects.map((manifest) => [idOf(manifest), manifest]));
  };
  // A CronJob has its template in another place than the Deployment beside it.
  const spot = (id: string, place: Annotating): string => `${id} ${pathOf(place).join()}`;
  const meant = new Map(changes.map((change) => [spot(idOf(change.manifest), change), change.value]));
  const places = [...new Map(changes.map((change) => [pathOf(change).join(), change])).values()];

  // Kustomize alone knows what a patch does. Build again, and keep the edit only if it reached its targets and no other.
  const before = await build();
  const undo = writeAll(writes);
  try {
    for (const [id, { object, kind, name }] of await build()) {
      for (const place of places) {
        const expected = meant.get(spot(id, place)) ?? textAt(before.get(id)?.object, ...pathOf(place));
        if (textAt(object, ...pathOf(place)) === expected) continue;
        throw new RenderError(`a patch in ${where} would leave the wrong ${place.key} on ${kind}/${name}`);
      }
    }
  } catch (error) {
    undo();
    throw error;
  }
  return writes.map(({ file }) => file);
}

function idOf({ apiVersion, kind, name, object }: Manifest): string {
  return [apiVersion, kind, textAt(object, "metadata", "namespace"), name].join("/");
}

/** Tells which overlays, anywhere in the repository, include a folder. */
export function overlaysOver(scope: Scope): (folder: string) => string[] {
  const tree = scope.root === undefined ? scope.paths : [scope.root];
  const kustomizations = new Kustomizations(scope, () => undefined);
  const all = walk(tree, tree).kustomizations.flatMap((folder) => kustomizations.at(folder) ?? []);
  const uses = kustomizations
    .overlays(all)
    .flatMap((top) => [...kustomizations.layers(top)].map((layer) => ({ top, layer })));
  const byLayer = groupBy(uses, ({ layer }) => layer.folder);
  return (folder) => (byLayer.get(folder) ?? []).map(({ top }) => nameIn(scope, top.folder));
}
