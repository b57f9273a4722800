import { statSync } from "node:fs";
import { isFields } from "../../core/model/objects.ts";
import { readText, tooLarge } from "./files.ts";
import type { Manifest, Origin, Output, Skipped } from "./manifest.ts";
import {
  isTemplate,
  limits,
  lineCounter,
  ManifestError,
  offsetIn,
  parseDocuments,
  parsesWithoutPlaceholders,
} from "./syntax.ts";
import { dig, type Fields, type Path, textAt } from "./tree.ts";

export interface ParseContext {
  /** The text's name in messages. */
  where: string;
  /** For objects that name none. */
  namespace: string;
  /** Where a tool rendered the text from. If absent, the text is the file `file` itself. */
  origin?: Origin;
  file?: string;
  isYaml11?: boolean;
}

/** The objects in a stream of YAML or JSON, lists opened. Documents that are not Kubernetes objects are passed over. */
export function objectsIn(text: string, context: ParseContext): Manifest[] {
  const { where, namespace, origin, file = where, isYaml11 } = context;
  const documents = parseDocuments(text, where, { parsed: withoutCrds(text), isYaml11 });
  const lineAt = lineCounter(text);

  return documents.flatMap((document) =>
    [...members(document.value, [])].flatMap(([object, path]): Manifest[] => {
      const [apiVersion, kind] = [textAt(object, "apiVersion"), textAt(object, "kind")];
      const name = textAt(object, "metadata", "name") ?? "";
      if (!apiVersion || !kind || [apiVersion, kind, name].some(isCiphertext)) return [];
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
            offset: offsetIn(document, []),
            path,
            line: lineAt(offsetIn(document, path)),
            encrypted: isEncrypted(document.value),
          },
          where,
        },
      ];
    }),
  );
}

/**
 * The text with each CustomResourceDefinition replaced by a comment of the same length. CRDs are often most of a
 * repository's bytes, parsing takes fifty times their size in memory, and nothing in them can restart a workload.
 */
export function withoutCrds(text: string): string {
  const kind = /^kind: *["']?CustomResourceDefinition["']? *\r?$/m;
  if (!kind.test(text)) return text;
  const blank = (document: string): string => "\n#".padEnd(document.length - 1) + "\n";
  // The last of two `kind` keys wins, so a document that has two is left to the parser.
  const isCrd = (document: string): boolean => kind.test(document) && document.match(/^kind:/gm)!.length === 1;
  return text
    .split(/^(---|\.\.\.)(?!\S)/m)
    .map((part) => (isCrd(part) ? blank(part) : part))
    .join("");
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

/** The objects of a file, or else why it has none. `isNamed` means that the user named it, so it must be a manifest. */
export function readFile(
  file: string,
  { where, namespace, isYaml11 }: ParseContext,
  isNamed: boolean,
  read = (): string => readText(file, where).text,
): Output {
  const skip = (reason: string, text = ""): Output => ({ objects: [], skipped: [{ where, reason, text }] });
  try {
    // Data dumps are JSON. A manifest of that size would be YAML, or named on the command line.
    if (!isNamed && file.endsWith(".json") && statSync(file).size > limits.fileBytes) return skip(tooLarge);
    const text = read();
    const objects = objectsOrReason(text, { where, file, namespace, isYaml11 }, isNamed);
    return typeof objects === "string" ? skip(objects, text) : { objects };
  } catch (error) {
    if (!(error instanceof ManifestError)) throw error;
    return { objects: [], unread: [{ where, state: "broken", reason: error.message }] };
  }
}

export const unrenderedTemplate = "an unrendered template";
export const notManifest = "not a manifest";

/** What to tell of a skipped file that has the shape of central rules. */
export function rulesAdvice({ reason, text }: Skipped): string | undefined {
  const looksLikeRules = reason === notManifest && /^(workloads|sources):/m.test(text) && /\bannotations\b/.test(text);
  return looksLikeRules ? "it looks like central rules; give it as --config" : undefined;
}

/** Other tools' files have an `apiVersion` or a `kind` too, such as Azure's templates, but not Kubernetes' versions. */
export function looksLikeManifest(text: string): boolean {
  return /^(apiVersion|kind)\s*:|\bapiVersion["']?\s*:\s*["']?([\w.-]+\/)?v\d/m.test(text);
}

function objectsOrReason(text: string, context: ParseContext, isNamed: boolean): Manifest[] | string {
  if (!isNamed && !/apiVersion|kind/.test(text)) return notManifest;
  const relevant = withoutCrds(text);
  if (isTemplate(relevant)) return unrenderedTemplate;
  try {
    const objects = objectsIn(text, context);
    if (objects.some(({ name, namespace }) => /\{\{|<%/.test(name + namespace))) return unrenderedTemplate;
    if (objects.length > 0 || relevant !== text) return objects;
    return /kind"?: "?ENC\[/.test(text) ? "encrypted whole, name included" : notManifest;
  } catch (error) {
    if (!(error instanceof ManifestError)) throw error;
    // Another tool's file, such as JSON with comments, need not be valid YAML.
    if (!isNamed && (!looksLikeManifest(text) || hasJsonComments(context.where, text))) return notManifest;
    if (parsesWithoutPlaceholders(relevant)) return unrenderedTemplate;
    throw error;
  }
}

function hasJsonComments(name: string, text: string): boolean {
  return name.endsWith(".json") && /^[ \t]*\/[/*]/m.test(text);
}
