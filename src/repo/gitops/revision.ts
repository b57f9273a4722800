import { copyFileSync, mkdirSync, readFileSync, rmSync, statSync, symlinkSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { quote } from "../../util/errors.ts";
import { contentAt, type Contents, type Omitted } from "../git/contents.ts";
import { ancestry, isInside, readText } from "../manifests/files.ts";
import { Kustomizations } from "../manifests/kustomization.ts";
import { RenderError, type Tools } from "../manifests/render.ts";
import { limits, ManifestError, parseDocuments } from "../manifests/syntax.ts";
import { Mounts } from "./mounts.ts";

export interface RenderTools extends Tools {
  /** Passed to `helm template`, before the flags of each release. */
  helmArgs: readonly string[];
}

/** What the renders of one comparison share: their tools, their files, a temporary folder, and work that is done only once. */
export class Workspace {
  readonly tools: RenderTools;
  readonly scratch: string;
  readonly files = new Mounts();
  private folders = 0;
  private readonly results = new Map<string, unknown>();

  constructor(scratch: string, tools: RenderTools) {
    this.scratch = scratch;
    // Neither program needs a cluster. A remote base must not be a `file://` URL, which reads outside the checkout.
    // Both are short-lived Go programs, which at the default GOGC spend a fifth of their time collecting garbage.
    const env = { GOGC: "400", ...tools.env, KUBECONFIG: "/dev/null", GIT_ALLOW_PROTOCOL: "https:http:ssh:git" };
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

  /** The first document of a file of settings. Most files are the same in both revisions, and are parsed once. */
  parse(text: string, where: string): unknown {
    const parse = (): unknown => parseDocuments(text, where, { isYaml11: true }).find(({ value }) => value)?.value;
    return this.once(`document ${text}`, parse);
  }
}

/** A repository's files at one revision, as if they were in `root`. Paths are absolute unless they are called names. */
export class Revision {
  readonly root: string;
  readonly workspace: Workspace;
  readonly files: Mounts;
  /** The name of every file. */
  readonly names: string[];
  /** The text of each link, by its name. */
  readonly links = new Map<string, string>();
  /** The names of the links that lead out of the revision, and that nothing follows. */
  private readonly removedLinks: string[];
  /** What it has and cannot show, by name. */
  readonly omitted = new Map<string, Omitted>();
  readonly kustomizations: Kustomizations;

  constructor(root: string, contents: Contents, workspace: Workspace) {
    [this.root, this.workspace, this.files] = [root, workspace, workspace.files];
    ({ names: this.names, removedLinks: this.removedLinks } = this.files.mount(root, contents));
    for (const [name, content] of contents) {
      if ("reason" in content) this.omitted.set(name, content);
      if (!("link" in content)) continue;
      if (this.typeOf(join(root, name))) this.links.set(name, content.link);
      else if (this.removedLinks.includes(name))
        this.omitted.set(name, { reason: "a link that leads out of the tree", version: content.link });
    }
    const parse = (file: string, where: string): unknown => workspace.parse(this.text(file), where);
    this.kustomizations = new Kustomizations({ root, base: root, paths: [root] }, () => undefined, {
      parse,
      files: this.files,
      confinedTo: root,
    });
  }

  nameOf(path: string): string {
    return relative(this.root, path) || ".";
  }

  /** Resolves a path that a manifest gives, and refuses one that leaves the repository. */
  resolve(folder: string, path: string): string {
    const resolved = resolve(folder, path);
    if (!isInside(resolved, this.root)) throw new RenderError(`${quote(path)} is outside the repository`);
    return this.files.realPath(resolved) ?? resolved;
  }

  /** A path that starts at the top of the repository, with or without a leading slash. */
  fromRoot(path: string): string {
    return this.resolve(this.root, `./${path}`);
  }

  typeOf(path: string): "file" | "folder" | undefined {
    return this.files.typeOf(path);
  }

  /** Returns the path, or fails the build that needs it. */
  existing(path: string): string {
    if (this.typeOf(path)) return path;
    const submodules = [...this.textOrEmpty(join(this.root, ".gitmodules")).matchAll(/^\s*path\s*=\s*(.*\S)/gm)];
    const isInSubmodule = submodules.some(([, name]) => isInside(this.nameOf(path), name!));
    throw new RenderError(
      `${this.nameOf(path)}: ${isInSubmodule ? "in a submodule, which is not read" : "no such file or folder"}`,
    );
  }

  text(file: string): string {
    const stored = this.files.locate(file);
    if (stored === undefined) throw new ManifestError(this.nameOf(file), undefined, "no such file");
    return this.workspace.once(`text ${stored}`, () => readText(stored, this.nameOf(file)).text);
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
    return this.files.entries(this.files.realPath(folder)!).flatMap(({ name }) => {
      const path = this.files.realPath(join(folder, name));
      if (path === undefined) return [];
      return this.typeOf(path) === "file" ? [path] : enter(path) ? this.filesIn(path, enter, seen) : [];
    });
  }

  /** Writes the whole revision into `root`, for a program that may read any of it. */
  writeOut(): void {
    const place = (name: string): string => {
      mkdirSync(dirname(join(this.root, name)), { recursive: true });
      return join(this.root, name);
    };
    this.workspace.once(`written ${this.root}`, () => {
      for (const name of this.removedLinks) rmSync(join(this.root, name), { force: true });
      for (const name of this.names) {
        const stored = this.files.locate(join(this.root, name))!;
        if (!isInside(stored, this.root)) copyFileSync(stored, place(name));
      }
      for (const [name, text] of this.links) if (!contentAt(join(this.root, name))) symlinkSync(text, place(name));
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
    const stored = ({ files, root }: Revision, name: string): string => files.locate(`${root}/${name}`)!;
    this.names = [...new Set([...before, ...after])].filter(
      (name) => !before.has(name) || !after.has(name) || !isSameFile(stored(base, name), stored(head, name)),
    );
    this.linksChanged = !isDeepStrictEqual(base.links, head.links);
    for (const { root } of [base, head]) {
      for (const name of this.names) {
        for (const each of ancestry(name)) this.withParents.add(join(root, each));
      }
    }
  }

  /** Whether the change touches a file of either revision, or anything in a folder. */
  touches(path: string): boolean {
    return this.linksChanged || this.withParents.has(path);
  }
}

/** A file past the size limit is never read as a manifest, so its size is all that is compared. */
function isSameFile(a: string, b: string): boolean {
  if (a === b) return true;
  const { size } = statSync(a);
  return size === statSync(b).size && (size > limits.fileBytes || readFileSync(a).equals(readFileSync(b)));
}
