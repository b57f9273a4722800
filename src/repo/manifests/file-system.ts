import { readdirSync, statSync } from "node:fs";
import { realPath } from "./files.ts";

export interface Entry {
  name: string;
  type: "file" | "folder" | "link";
}

/** What finding manifests asks of a file system. Paths are absolute. */
export interface FileSystem {
  /** Sorted by name. Throws if the folder cannot be listed. */
  entries(folder: string): Entry[];
  /** What a path leads to, through any links. */
  typeOf(path: string): "file" | "folder" | undefined;
  /** The path with its links resolved, or undefined if nothing is there. */
  realPath(path: string): string | undefined;
}

export const disk: FileSystem = {
  entries: (folder) =>
    readdirSync(folder, { withFileTypes: true })
      .filter((entry) => entry.isFile() || entry.isDirectory() || entry.isSymbolicLink())
      .map((entry): Entry => ({
        name: entry.name,
        type: entry.isFile() ? "file" : entry.isDirectory() ? "folder" : "link",
      }))
      .sort(byName),
  typeOf(path) {
    try {
      const stats = statSync(path, { throwIfNoEntry: false });
      return stats?.isFile() ? "file" : stats?.isDirectory() ? "folder" : undefined;
    } catch {
      return undefined;
    }
  },
  realPath,
};

export function byName(a: Entry, b: Entry): number {
  return a.name < b.name ? -1 : 1;
}
