import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { editText } from "../../repo/manifests/edit.ts";
import { inScope, readText, writeAll } from "../../repo/manifests/files.ts";
import { isHelmRelease, type Manifest, type Origin, type Overlay, type Scope } from "../../repo/manifests/manifest.ts";
import { objectsIn } from "../../repo/manifests/objects.ts";
import { overlaysUsing, patchFileName, patchFileWrites } from "../../repo/manifests/overlay.ts";
import { type Annotation, type PatchTarget, postRendererEdit, targetOf } from "../../repo/manifests/patch.ts";
import { kustomize, RenderError, type Tools } from "../../repo/manifests/render.ts";
import { documentIn, parseDocuments, toYaml } from "../../repo/manifests/syntax.ts";
import { dig, listAt, textAt, withValue } from "../../repo/manifests/tree.ts";
import { abridged } from "../../util/text.ts";

/** One annotation for a workload that a chart renders. */
export interface Rendered extends Annotation {
  workload: PatchTarget;
}

const listPath = ["spec", "postRenderers"];
const pointer = `/${listPath.join("/")}`;
/** A JSON patch can append only to a list that is there. The test keeps it from replacing one that is added later. */
const makeList = [
  { op: "test", path: pointer, value: null },
  { op: "add", path: pointer, value: [] },
];

/** Sets annotations through the `postRenderers` of one HelmRelease, and returns the files that changed. */
export async function annotateRelease(
  scope: Scope,
  release: Manifest,
  changes: Rendered[],
  tools: Tools,
): Promise<string[]> {
  const { origin } = release;
  if (origin.type === "rendered") throw new RenderError(`${release.where} is the output of a tool`);
  return origin.type === "overlay"
    ? inOverlay(scope, origin, release, changes, tools)
    : inFile(scope, origin, release, changes);
}

function inFile(
  scope: Scope,
  origin: Extract<Origin, { type: "file" }>,
  release: Manifest,
  changes: Rendered[],
): string[] {
  const { where } = release;
  const file = inScope(scope, origin.file);
  const { text, encode } = readText(file, where);
  // Edits to the file's other documents may have moved this one.
  const releases = objectsIn(text, { where, namespace: "" }).filter(isHelmRelease);
  const { offset } = releases.find((each) => idOf(each) === idOf(release))!.origin as typeof origin;
  let [edited, object]: [string, unknown] = [text, release.object];
  for (const change of changes) {
    const { path, value } = postRendererEdit(object, change.workload, change);
    edited = editText(edited, where, [{ offset, path: [...origin.path, ...path], value }]);
    object = withValue(object, path, value);
  }
  if (edited === text) return [];
  writeAll([{ file, bytes: encode(edited) }]);
  return [file];
}

/** The release's own file may be a shared base, so the overlay's generated patch appends to its list. */
async function inOverlay(
  scope: Scope,
  overlay: Overlay,
  release: Manifest,
  changes: Rendered[],
  tools: Tools,
): Promise<string[]> {
  const { where, object } = release;
  const sharers = overlaysUsing(scope)(overlay.folder);
  if (sharers.length > 1) throw new RenderError(`${abridged(sharers)} share the base ${where}`);

  const undos: (() => void)[] = [];
  const regenerate = (): string[] => {
    const writes = patchFileWrites(scope, overlay, []).map((each) => ({ ...each, file: inScope(scope, each.file) }));
    undos.unshift(writeAll(writes));
    return writes.map(({ file }) => file);
  };
  const before = await releasesIn(overlay, where, tools);
  try {
    const created = regenerate();
    const file = inScope(scope, join(overlay.folder, patchFileName));
    const { text } = readText(file, where);
    const target = targetOf({ ...release, namespace: textAt(object, "metadata", "namespace") ?? "default" });
    const entry = parseDocuments(text, where).find(({ value }) => isDeepStrictEqual(dig(value, "target"), target));
    const earlier = listAt(documentIn(textAt(entry?.value, "patch") ?? "")?.value);
    const operations = operationsFor(object, earlier, changes);
    if (isDeepStrictEqual(operations, earlier)) return created;

    // Regenerating the file keeps the later of two entries for one target.
    undos.unshift(
      writeAll([{ file, bytes: Buffer.from(`${text}---\n${toYaml({ target, patch: toYaml(operations) })}`) }]),
    );
    regenerate();

    // Build again to check the patch, since a target also matches the name that a copy had in its base.
    const after = await releasesIn(overlay, where, tools);
    const touched = [...after.keys()].filter((id) => !isDeepStrictEqual(after.get(id), before.get(id)));
    if (String(touched) !== idOf(release)) {
      throw new RenderError(`a patch in ${where} would not reach HelmRelease/${release.name} alone`);
    }
    return [...created, file];
  } catch (error) {
    for (const undo of undos) undo();
    throw error;
  }
}

function operationsFor(release: unknown, earlier: unknown[], changes: Rendered[]): unknown[] {
  const appends = earlier.filter((operation) => textAt(operation, "path") === `${pointer}/-`);
  const ownRenderers = appends.map((operation) => dig(operation, "value"));
  const edited = changes.reduce(
    (ours, change) => {
      const { path, value } = postRendererEdit(ours, change.workload, change);
      return withValue(ours, path, value);
    },
    withValue({}, listPath, ownRenderers),
  );

  const hasList = appends.length === earlier.length && Array.isArray(dig(release, ...listPath));
  const appended = listAt(edited, ...listPath).map((value) => ({ op: "add", path: `${pointer}/-`, value }));
  return [...(hasList ? [] : makeList), ...appended];
}

/** The `postRenderers` of each release in a build. */
async function releasesIn({ folder }: Overlay, where: string, tools: Tools): Promise<Map<string, unknown>> {
  const releases = objectsIn(await kustomize(folder, tools), { where, namespace: "" }).filter(isHelmRelease);
  return new Map(releases.map((release) => [idOf(release), dig(release.object, ...listPath)]));
}

function idOf({ object, name }: Manifest): string {
  return `${textAt(object, "metadata", "namespace")}/${name}`;
}
