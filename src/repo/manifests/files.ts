import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import { getBOMEncoding, legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { codeOf, UsageError } from "../../util/errors.ts";
import { nameIn, type Scope } from "./manifest.ts";
import { limits, ManifestError } from "./syntax.ts";

export interface Decoded {
  text: string;
  /** Gives an edit of the text in the file's own encoding. Throws if the rest of the file would not keep its bytes. */
  encode: (edited: string) => Buffer;
}

/** Reads what kubectl reads: UTF-8, or UTF-16 after a byte order mark. Any other byte becomes U+FFFD, as it does there. */
export function decode(bytes: Buffer, where: string): Decoded {
  const text = legacyHookDecode(bytes);
  const refusal = (): Error =>
    new ManifestError(where, undefined, "neither UTF-8 nor UTF-16 with a byte order mark; save it as UTF-8");
  // Kubernetes refuses a NUL. With one between its letters, a manifest would be passed over as some other file.
  if (text.includes("\0") && text.replaceAll("\0", "").includes("kind")) throw refusal();

  const bytesOf = (content: string): Buffer => {
    const marked = getBOMEncoding(bytes);
    const encoded = Buffer.from(
      marked ? `\uFEFF${content}` : content,
      marked?.startsWith("utf-16") ? "utf16le" : "utf8",
    );
    return marked === "utf-16be" ? encoded.swap16() : encoded;
  };
  const encode = (edited: string): Buffer => {
    if (edited === text) return bytes;
    if (!bytesOf(text).equals(bytes)) throw refusal();
    return bytesOf(edited);
  };
  return { text, encode };
}

export function lineEndOf(text: string): string {
  return /\r\n|\n|\r/.exec(text)?.[0] ?? "\n";
}

export const tooLarge = `larger than the limit of ${limits.fileBytes / 2 ** 20} MiB`;

export const damagedName = "its name is not UTF-8, so it is not read; rename it";

/** Such a name lost its bytes when it was listed, and leads to no file. */
export function hasDamagedName(name: string): boolean {
  return name.includes("\uFFFD");
}

export function readText(file: string, where: string): Decoded {
  try {
    if (fs.statSync(file).size > limits.fileBytes) throw new ManifestError(where, undefined, tooLarge);
    return decode(fs.readFileSync(file), where);
  } catch (error) {
    if (error instanceof ManifestError) throw error;
    throw new ManifestError(where, undefined, hasDamagedName(file) ? damagedName : `cannot be read (${codeOf(error)})`);
  }
}

export function isInside(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

/** The path with its links resolved, or undefined if nothing is there. */
export function realPath(path: string): string | undefined {
  try {
    return fs.realpathSync.native(path);
  } catch {
    return undefined;
  }
}

export function* ancestry(folder: string): Generator<string> {
  yield folder;
  if (dirname(folder) !== folder) yield* ancestry(dirname(folder));
}

export function repositoryRoot(path: string): string | undefined {
  return [...ancestry(path)].find((folder) => fs.existsSync(join(folder, ".git")));
}

export interface Write {
  file: string;
  bytes: Buffer;
}

/**
 * Writes all the files under temporary names and then renames them, so a full disk or a read-only folder changes
 * nothing, and no reader sees half a file. Returns a function that puts the old files back.
 */
export function writeAll(writes: readonly Write[]): () => void {
  const staged: { file: string; temporary: string; before?: Buffer }[] = [];
  for (const { file, bytes } of writes) {
    try {
      const temporary = join(dirname(file), `.${basename(file).slice(0, 40)}.${randomUUID()}.tmp`);
      const stats = fs.statSync(file, { throwIfNoEntry: false });
      staged.push({ file, temporary, before: stats && fs.readFileSync(file) });
      fs.writeFileSync(temporary, bytes, { flag: "wx", mode: stats?.mode });
      if (stats) fs.chmodSync(temporary, stats.mode);
      // Root in a container would otherwise take over the files of a mounted checkout.
      if (stats && process.getuid?.() === 0 && stats.uid !== 0) fs.chownSync(temporary, stats.uid, stats.gid);
    } catch (error) {
      for (const { temporary } of staged) if (fs.existsSync(temporary)) fs.rmSync(temporary);
      throw new UsageError(`${file}: cannot be written (${codeOf(error)}), so no file was changed`);
    }
  }
  for (const { temporary, file } of staged) fs.renameSync(temporary, file);

  return () => {
    writeAll(staged.flatMap(({ file, before }) => (before ? [{ file, bytes: before }] : [])));
    for (const { file, before } of staged) if (!before) fs.rmSync(file);
  };
}

/** Resolves links in a path to write, and refuses one that leads out of the scope. */
export function inScope(scope: Scope, file: string): string {
  const real = realPath(file) ?? file;
  if (scope.paths.some((path) => isInside(real, path))) return real;
  throw new ManifestError(nameIn(scope, file), undefined, "outside the given paths, so it is not written");
}
