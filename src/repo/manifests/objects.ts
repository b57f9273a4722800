import { isCollection, isNode } from "yaml";
import { isFields } from "../../core/model/objects.ts";
import type { Manifest, Origin } from "./manifest.ts";
import { isTemplate, lineCounter, ManifestError, parseDocuments } from "./syntax.ts";
import { dig, type Fields, type Path, textAt } from "./tree.ts";

export interface ParseContext {
  /** The text's name in messages. */
  where: string;
  /** For objects that name none. */
  namespace: string;
  /** Where a tool rendered the text from. If absent, the text is the file `file` itself. */
  origin?: Origin;
  file?: string;
}

/** The objects in a stream of YAML or JSON, lists opened. Documents that are not Kubernetes objects are passed over. */
export function objectsIn(text: string, { where, namespace, origin, file = where }: ParseContext): Manifest[] {
  const documents = parseDocuments(text, where);
  const lineAt = lineCounter(text);

  return documents.flatMap(({ root, value }) =>
    [...members(value, [])].flatMap(([object, path]): Manifest[] => {
      const [apiVersion, kind] = [textAt(object, "apiVersion"), textAt(object, "kind")];
      const name = textAt(object, "metadata", "name") ?? "";
      if (!apiVersion || !kind || [apiVersion, kind, name].some(isCiphertext)) return [];
      const node = isCollection(root) && path.length > 0 ? root.getIn(path, true) : root;
      const line = lineAt((isNode(node) && node.range?.[0]) || 0);
      return [
        {
          apiVersion,
          kind,
          name,
          namespace: textAt(object, "metadata", "namespace") ?? namespace,
          object,
          origin: origin ?? {
            type: "file",
            file,
            offset: root?.range?.[0] ?? 0,
            path,
            line,
            encrypted: isEncrypted(value),
          },
          where,
        },
      ];
    }),
  );
}

function* members(value: unknown, path: Path): Generator<[Fields, Path]> {
  const items = dig(value, "items");
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) yield* members(item, [...path, index]);
  } else if (Array.isArray(items) && textAt(value, "kind")?.endsWith("List")) {
    yield* members(items, [...path, "items"]);
  } else if (isFields(value)) {
    yield [value, path];
  }
}

/** SOPS marks every document that it encrypts, so an unmarked document in the same stream is not encrypted. */
export function isEncrypted(object: unknown): boolean {
  return dig(object, "sops", "mac") !== undefined;
}

export function isCiphertext(text: string): boolean {
  return text.startsWith("ENC[");
}

/** The objects of a file, or else why it has none. A broken manifest throws, as does any broken file that the user named. */
export function objectsOrReason(text: string, context: ParseContext, isNamed: boolean): Manifest[] | string {
  const template = "an unrendered template";
  if (!isNamed && !/apiVersion|kind/.test(text)) return "not a manifest";
  if (isTemplate(text)) return template;
  try {
    const objects = objectsIn(text, context);
    if (objects.some(({ name, namespace }) => (name + namespace).includes("{{"))) return template;
    if (objects.length > 0) return objects;
    return /kind"?: "?ENC\[/.test(text) ? "encrypted whole, name included" : "not a manifest";
  } catch (error) {
    // Another tool's file, such as JSON with comments, need not be valid YAML.
    const isManifest = /^["']?(apiVersion|kind)["']?\s*:|\bapiVersion["']?\s*:/m.test(text);
    if (error instanceof ManifestError && !isManifest && !isNamed) return "not a manifest";
    throw error;
  }
}
