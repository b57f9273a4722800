import { lstatSync, readdirSync, readlinkSync } from "node:fs";
import { join } from "node:path";

/** Where on disk a file's bytes are, or the text of a link. */
export type Content = { file: string } | { link: string };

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
      if (entry.isDirectory()) list(path, `${name}/`);
      else if (entry.isFile()) contents.set(name, { file: path });
      else if (entry.isSymbolicLink()) contents.set(name, { link: readlinkSync(path) });
    }
  };
  list(top, "");
  return contents;
}
