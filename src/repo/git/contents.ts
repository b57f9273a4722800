import { lstatSync, readdirSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { damagedName, hasDamagedName } from "../manifests/files.ts";

/** Where on disk a file's bytes are, or the text of a link, or why neither is known. */
export type Content = { file: string } | { link: string } | Omitted;

export interface Omitted {
  reason: string;
  /** Equal in two revisions only if the entry is. Absent if that cannot be told. */
  version?: string;
}

/** Set for an entry that cannot be read. `mode` is Git's. */
export function omitted(name: string, mode?: string, version?: string): Omitted | undefined {
  if (hasDamagedName(name)) return { reason: damagedName, version };
  return mode === "160000" ? { reason: "a submodule, which is not read", version } : undefined;
}

/** The files and links of one revision, by their names in it. */
export type Contents = Map<string, Content>;

/** Undefined for what is neither a file nor a link, such as a submodule or a file that was deleted. */
export function contentAt(path: string): Content | undefined {
  try {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    return stats?.isFile() ? { file: path } : stats?.isSymbolicLink() ? { link: readlinkSync(path) } : undefined;
  } catch {
    return undefined;
  }
}

/** Everything in a folder and its subfolders, but for the names that are left out. No link is followed. */
export function contentsOf(top: string, isLeftOut: (name: string) => boolean = () => false): Contents {
  const contents: Contents = new Map();
  const list = (folder: string, prefix: string): void => {
    for (const entry of readdirSync(folder, { withFileTypes: true }).filter(({ name }) => !isLeftOut(name))) {
      const [path, name] = [join(folder, entry.name), prefix + entry.name];
      const omission = omitted(name);
      if (omission) contents.set(name, omission);
      else if (entry.isDirectory()) list(path, `${name}/`);
      else if (entry.isFile()) contents.set(name, { file: path });
      else if (entry.isSymbolicLink()) contents.set(name, { link: readlinkSync(path) });
    }
  };
  list(top, "");
  return contents;
}
