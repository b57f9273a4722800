import { dirname } from "node:path";
import { groupBy } from "../../util/lists.ts";
import { abridged } from "../../util/text.ts";
import { type Edit, editText } from "./edit.ts";
import { inScope, readText, type Write, writeAll } from "./files.ts";
import type { Manifest, Overlay, Scope } from "./manifest.ts";
import { isEncrypted } from "./objects.ts";
import { annotateOverlay, overlaysUsing } from "./overlay.ts";
import { type AnnotationChange, pathOf } from "./patch.ts";
import { RenderError, type Tools } from "./render.ts";
import { ManifestError } from "./syntax.ts";

export interface Annotated {
  /** The files that changed. */
  files: string[];
  /** The workloads that could not be annotated, and why. */
  refused: Map<Manifest, string>;
}

/**
 * Sets annotations where the workloads come from: in a plain manifest, or in an overlay's generated patch file.
 * Nothing outside `scope.paths` is written. One call takes one change for each object in a file or an overlay.
 */
export async function annotate(scope: Scope, changes: readonly AnnotationChange[], tools: Tools): Promise<Annotated> {
  const refused = new Map<Manifest, string>();
  const refuse = (group: readonly AnnotationChange[], error: unknown): [] => {
    if (!(error instanceof ManifestError || error instanceof RenderError)) throw error;
    for (const { manifest } of group) refused.set(manifest, error.message);
    return [];
  };
  const allowed = changes.filter((change) => {
    const reason = whyNotWritable(change.manifest);
    if (reason !== undefined) refused.set(change.manifest, reason);
    return reason === undefined;
  });

  let users: ReturnType<typeof overlaysUsing> | undefined;
  const refuseSharedBase = (folder: string): void => {
    const sharers = (users ??= overlaysUsing(scope))(folder);
    if (sharers.length > 1) throw new RenderError(`${abridged(sharers)} share this base; name those instead`);
  };

  const plain: Write[] = [];
  const overlays: [Overlay, AnnotationChange[]][] = [];
  for (const group of groupBy(allowed, ({ manifest }) => manifest.where).values()) {
    const { origin, where } = group[0]!.manifest;
    if (origin.type === "overlay") overlays.push([origin, group]);
    if (origin.type !== "file") continue;
    try {
      // Only a file that was named, as a pre-commit hook names them, is read apart from its kustomization.
      if (scope.paths.includes(origin.file)) refuseSharedBase(dirname(origin.file));
      const { text, encode } = readText(inScope(scope, origin.file), where);
      const edited = annotateText(text, where, group, (change, error) => refuse([change], error));
      if (edited !== text) plain.push({ file: origin.file, bytes: encode(edited) });
    } catch (error) {
      refuse(group, error);
    }
  }
  writeAll(plain);

  const files = plain.map(({ file }) => file);
  for (const [overlay, group] of overlays) {
    try {
      refuseSharedBase(overlay.folder);
      files.push(...(await annotateOverlay(scope, overlay, group, tools)));
    } catch (error) {
      refuse(group, error);
    }
  }
  return { files, refused };
}

export function whyNotWritable({ origin, object, where }: Manifest): string | undefined {
  if (origin.type === "rendered") return `${where} is the output of a tool, which is not edited`;
  const encrypted = origin.type === "file" ? origin.encrypted : isEncrypted(object);
  return encrypted ? `${where} is encrypted with SOPS, and an edit would break it` : undefined;
}

/** Annotates workloads read from this text. If one cannot be edited safely, the others still are. */
export function annotateText(
  text: string,
  where: string,
  changes: readonly AnnotationChange[],
  onRefused: (change: AnnotationChange, error: ManifestError) => void,
): string {
  try {
    return editText(text, where, changes.flatMap(editOf));
  } catch (error) {
    if (!(error instanceof ManifestError)) throw error;
    if (changes.length === 1 && changes[0]) onRefused(changes[0], error);
    if (changes.length <= 1) return text;
    const [ordered, half] = [changes.toSorted((a, b) => offsetOf(a) - offsetOf(b)), changes.length >> 1];
    // The later half is edited first, so that the offsets of the earlier half stay valid.
    const edited = annotateText(text, where, ordered.slice(half), onRefused);
    return annotateText(edited, where, ordered.slice(0, half), onRefused);
  }
}

function offsetOf({ manifest: { origin } }: AnnotationChange): number {
  return origin.type === "file" ? origin.offset : 0;
}

function editOf(change: AnnotationChange): Edit[] {
  const { origin } = change.manifest;
  if (origin.type !== "file") return [];
  return [{ offset: origin.offset, path: [...origin.path, ...pathOf(change)], value: change.value }];
}
