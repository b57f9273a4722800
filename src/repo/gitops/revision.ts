import { lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync, rmSync, statSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { quote } from "../../util/errors.ts";
import { isInside, readText, realPath } from "../manifests/files.ts";
import { Kustomizations } from "../manifests/kustomization.ts";
import { RenderError, type Tools } from "../manifests/render.ts";
import { limits, ManifestError, parseDocuments } from "../manifests/syntax.ts";

export interface RenderTools extends Tools {
  /** Passed to `helm template`, before the flags of each release. */
  helmArgs: readonly string[];
}

/** What the renders of one comparison share: their tools, a temporary folder, and work that is done only once. */
export class Workspace {
  readonly tools: RenderTools;
  readonly scratch: string;
  private folders = 0;
  private readonly results = new Map<string, unknown>();

  constructor(scratch: string, tools: RenderTools) {
    this.scratch = scratch;
    // Neither program needs a cluster. A remote base must not be a `file://` URL, which reads outside the checkout.
    const env = { ...tools.env, KUBECONFIG: "/dev/null", GIT_ALLOW_PROTOCOL: "https:http:ssh:git" };
    this.tools = { ...tools, env };
  }

  /** A new empty folder. Its path ends in `name`, so that a tool's errors name the folder that it is a copy of. */
  folder(name = ""): string {
    const folder = join(this.scratch, `${++this.folders}`, name);
    mkdirSync(folder, { recursive: true });
    return folder;
  }

  /** Removes the temporary part of the paths in a message. */
  withoutScratch(message: string): string {
    const [first, ...rest] = message.split(this.scratch);
    return first + rest.map((part) => part.replace(/^\/\w+\/?/, "")).join("");
  }

  once<T>(key: string, compute: () => T): T {
    if (!this.results.has(key)) this.results.set(key, compute());
    return this.results.get(key) as T;
  }

  /** The first document of a file. Most files are the same in both revisions, and are parsed once. */
  parse(text: string, where: string): unknown {
    return this.once(`parse ${text}`, () => parseDocuments(text, where).find(({ value }) => value)?.value);
  }
}

/** A copy of a repository's files at one revision. Paths are absolute unless they are called names. */
export class Revision {
  readonly root: string;
  readonly workspace: Workspace;
  /** The name of every file. */
  readonly names: string[] = [];
  /** Each link, with the path that it resolves to. */
  readonly links = new Map<string, string>();
  /** The names of the links that led out of the copy. They are deleted, so that no tool can follow them. */
  readonly removedLinks: string[] = [];
  readonly kustomizations: Kustomizations;
  private readonly texts = new Map<string, string>();

  constructor(root: string, workspace: Workspace) {
    this.root = root;
    this.workspace = workspace;
    const links: string[] = [];
    const list = (folder: string, prefix: string): void => {
      for (const entry of readdirSync(folder, { withFileTypes: true })) {
        if (entry.isDirectory()) list(join(folder, entry.name), `${prefix}${entry.name}/`);
        else (entry.isSymbolicLink() ? links : this.names).push(prefix + entry.name);
      }
    };
    list(root, "");
    for (const name of links) {
      const target = realPath(join(root, name));
      if (target !== undefined && isInside(target, root)) this.links.set(join(root, name), target);
      else if (target !== undefined) this.removedLinks.push(name);
    }
    for (const name of this.removedLinks) rmSync(join(root, name));
    this.names.sort();
    const parse = (file: string, where: string): unknown => workspace.parse(this.text(file), where);
    this.kustomizations = new Kustomizations({ root, base: root, paths: [root] }, () => undefined, {
      parse,
      confinedTo: root,
    });
  }

  nameOf(path: string): string {
    return path.startsWith(`${this.root}/`) ? path.slice(this.root.length + 1) : relative(this.root, path) || ".";
  }

  /** Resolves a path that a manifest gives, and refuses one that leaves the repository. */
  resolve(folder: string, path: string): string {
    const resolved = resolve(folder, path);
    if (!isInside(resolved, this.root)) throw new RenderError(`${quote(path)} is outside the repository`);
    return (this.links.size > 0 && realPath(resolved)) || resolved;
  }

  /** A path that starts at the top of the repository, with or without a leading slash. */
  fromRoot(path: string): string {
    return this.resolve(this.root, `./${path}`);
  }

  typeOf(path: string): "file" | "folder" | undefined {
    try {
      const stats = statSync(path, { throwIfNoEntry: false });
      return stats && (stats.isDirectory() ? "folder" : "file");
    } catch {
      return undefined;
    }
  }

  /** Returns the path, or fails the build that needs it. */
  existing(path: string): string {
    if (this.typeOf(path)) return path;
    throw new RenderError(`${this.nameOf(path)}: no such file or folder`);
  }

  text(file: string): string {
    if (!this.texts.has(file)) this.texts.set(file, readText(file, this.nameOf(file)).text);
    return this.texts.get(file)!;
  }

  /** Like `text`, but empty for a file that is missing or too large, which is an error only once it is rendered. */
  textOrEmpty(file: string): string {
    try {
      return this.text(file);
    } catch (error) {
      if (error instanceof ManifestError) return "";
      throw error;
    }
  }

  /** The first document of a YAML or JSON file, or undefined if there is no such file. */
  document(file: string): unknown {
    return this.typeOf(file) === "file" ? this.workspace.parse(this.text(file), this.nameOf(file)) : undefined;
  }

  /** The files in a folder, and in the subfolders that `enter` accepts. Links are resolved. */
  filesIn(folder: string, enter: (folder: string) => boolean = () => true, seen = new Set<string>()): string[] {
    if (seen.has(folder) || this.typeOf(folder) !== "folder") return [];
    seen.add(folder);
    return readdirSync(folder)
      .sort()
      .flatMap((name) => {
        const path = this.links.get(join(folder, name)) ?? join(folder, name);
        const type = this.typeOf(path);
        return type === "file" ? [path] : type && enter(path) ? this.filesIn(path, enter, seen) : [];
      });
  }
}

/** The files that differ between two revisions. */
export class ChangedFiles {
  readonly names: string[];
  /** A changed link can redirect any path, so it counts as a change to everything. */
  private readonly linksChanged: boolean;
  private readonly withParents = new Set<string>();

  constructor(base: Revision, head: Revision) {
    const [before, after] = [new Set(base.names), new Set(head.names)];
    this.names = [...new Set([...before, ...after])].filter(
      (name) => !before.has(name) || !after.has(name) || !isSameFile(join(base.root, name), join(head.root, name)),
    );
    const linksOf = (revision: Revision): string =>
      String([...revision.links.keys()].map((link) => `${revision.nameOf(link)} ${readlinkSync(link)}`).sort());
    this.linksChanged = linksOf(base) !== linksOf(head);
    for (const name of this.names) {
      for (let path = name; !this.withParents.has(path); path = dirname(path)) this.withParents.add(path);
    }
  }

  /** Whether the change touches a file, or anything in a folder. */
  touches(name: string): boolean {
    return this.linksChanged || this.withParents.has(name);
  }
}

/** A file past the size limit is never read as a manifest, so its size is all that is compared. */
function isSameFile(a: string, b: string): boolean {
  const { size } = lstatSync(a);
  return size === lstatSync(b).size && (size > limits.fileBytes || readFileSync(a).equals(readFileSync(b)));
}
