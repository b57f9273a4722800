import { copyFileSync, mkdirSync, symlinkSync } from "node:fs";
import { basename, dirname, isAbsolute, join, sep } from "node:path";
import type { Contents } from "../git/contents.ts";
import { byName, disk, type Entry, type FileSystem } from "../manifests/file-system.ts";
import { isInside } from "../manifests/files.ts";

/** What a revision turned out to hold. */
export interface Mounted {
  /** The name of every file, sorted. */
  names: string[];
  /** The names of the links that lead out of it. They are left out, so that nothing can follow them. */
  removedLinks: string[];
}

/** As many as Linux follows in one path. */
const mostLinks = 40;

/**
 * Shows each revision as a folder, without writing it out: most of its files are the ones in the user's checkout. A
 * path in a mounted folder leads to one of the revision's files or to nothing. Any other path is on the disk.
 */
export class Mounts implements FileSystem {
  private readonly roots: string[] = [];
  private readonly folders = new Map<string, Entry[]>();
  /** Where on disk each file's bytes are. */
  private readonly files = new Map<string, string>();
  /** The file or folder that each link ends at. */
  private readonly links = new Map<string, string | undefined>();

  mount(root: string, contents: Contents): Mounted {
    const mounted: Mounted = { names: [], removedLinks: [] };
    const linkTexts = new Map<string, string>();
    this.roots.push(root);
    this.folders.set(root, []);
    // A name sorts before all that is under it, so a file or a link hides what was listed under its name.
    for (const name of [...contents.keys()].sort()) {
      const [path, content] = [`${root}/${name}`, contents.get(name)!];
      if ("reason" in content) continue;
      const siblings = this.makeFolder(dirname(path), linkTexts);
      if (!siblings) continue;
      if ("link" in content) linkTexts.set(path, content.link);
      else {
        siblings.push({ name: basename(path), type: "file" });
        this.files.set(path, content.file);
        mounted.names.push(name);
      }
    }
    for (const link of linkTexts.keys()) {
      const target = this.follow(link, linkTexts, root);
      if (target !== undefined && !isInside(target, root)) mounted.removedLinks.push(link.slice(root.length + 1));
      else {
        this.folders.get(dirname(link))!.push({ name: basename(link), type: "link" });
        this.links.set(link, target);
      }
    }
    return mounted;
  }

  entries(folder: string): Entry[] {
    return this.isMounted(folder) ? (this.folders.get(folder) ?? []).sort(byName) : disk.entries(folder);
  }

  typeOf(path: string): "file" | "folder" | undefined {
    const real = this.realPath(path);
    if (real === undefined) return undefined;
    return this.files.has(real) ? "file" : this.folders.has(real) ? "folder" : disk.typeOf(real);
  }

  realPath(path: string): string | undefined {
    if (this.files.has(path) || this.folders.has(path)) return path;
    if (!this.isMounted(path)) return disk.realPath(path);
    const folder = this.links.size > 0 && this.realPath(dirname(path));
    if (!folder) return undefined;
    const entry = join(folder, basename(path));
    return this.files.has(entry) || this.folders.has(entry) ? entry : this.links.get(entry);
  }

  /** Where on disk a file's bytes are, or undefined if the path leads to no file. */
  locate(file: string): string | undefined {
    return this.isMounted(file) ? this.files.get(this.realPath(file) ?? file) : file;
  }

  /** Writes a file or a folder to the disk, for a tool to read. A link is written as what it leads to. */
  copy(from: string, to: string, parents: string[] = []): void {
    const real = this.realPath(from);
    // A link that leads nowhere or in a circle stays a broken link, since the tool may never look at it.
    if (real === undefined || parents.includes(real)) return symlinkSync(basename(to), to);
    if (this.typeOf(real) === "file") return copyFileSync(this.locate(real)!, to);
    mkdirSync(to, { recursive: true });
    for (const { name } of this.entries(real)) this.copy(join(real, name), join(to, name), [...parents, real]);
  }

  private isMounted(path: string): boolean {
    return this.files.has(path) || this.roots.some((root) => isInside(path, root));
  }

  /** A folder's entries, or undefined if a file or a link stands in its way. */
  private makeFolder(folder: string, linkTexts: Map<string, string>): Entry[] | undefined {
    if (!this.folders.has(folder) && !this.files.has(folder) && !linkTexts.has(folder)) {
      const siblings = this.makeFolder(dirname(folder), linkTexts);
      siblings?.push({ name: basename(folder), type: "folder" });
      if (siblings) this.folders.set(folder, []);
    }
    return this.folders.get(folder);
  }

  /** Where a link ends, or the first place on its way that is outside `root`. Undefined if it leads nowhere. */
  private follow(link: string, linkTexts: Map<string, string>, root: string): string | undefined {
    const steps = [basename(link)];
    let [at, followed] = [dirname(link), 0];
    while (steps.length > 0 && isInside(at, root)) {
      const next = join(at, steps.shift()!);
      const text = linkTexts.get(next);
      if (!this.folders.has(at) || followed > mostLinks) return undefined;
      if (text === undefined) at = next;
      else if (isAbsolute(text)) return sep;
      else {
        steps.unshift(...text.split("/"));
        followed++;
      }
    }
    return this.files.has(at) || this.folders.has(at) || !isInside(at, root) ? at : undefined;
  }
}
