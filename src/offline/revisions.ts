import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { basename, isAbsolute, join, relative, resolve } from "node:path";
import { openCheckout } from "../repo/git/checkout.ts";
import { type Contents, contentsOf } from "../repo/git/contents.ts";
import { mergeBase, resolveCommit } from "../repo/git/export.ts";
import { inScratch } from "../repo/git/process.ts";
import { ask, type Repository } from "../repo/git/run.ts";
import { listCommit, readCommits, readWorkingTree } from "../repo/git/working-tree.ts";
import { type CompareOptions, compareRevisions, type Comparison } from "../repo/gitops/compare.ts";
import type { GraphOptions } from "../repo/gitops/graph.ts";
import type { Producer } from "../repo/gitops/producers.ts";
import { RemoteSources } from "../repo/gitops/remote.ts";
import { type RenderTools, Revision, Workspace } from "../repo/gitops/revision.ts";
import { type FetchGuard, fetchGuards } from "../repo/gitops/trust.ts";
import type { FileSystem } from "../repo/manifests/file-system.ts";
import { ancestry, isInside, realPath } from "../repo/manifests/files.ts";
import type { ReadOptions } from "../repo/manifests/read.ts";
import { walk } from "../repo/manifests/walk.ts";
import { quote, UsageError } from "../util/errors.ts";

// The user's files and index are only read. Each build runs on a copy of the files that it needs.

export interface RenderOptions extends ReadOptions, RenderTools, CompareOptions {
  cwd: string;
  /** Values files for local charts. Each is looked for in the chart first. */
  helmValues: readonly string[];
  producers: readonly Producer[];
  /** Where the new revision may fetch from, besides where the old one does. */
  allowedRepositories: readonly string[];
}

export interface Commits {
  /** A revision, or a range as Git writes them. */
  base: string;
  /** If absent, the working tree. */
  head?: string;
  /** Absolute. If empty, the whole repository. */
  paths: string[];
}

/** A folder, or the content of one file. */
export type Side = { folder: string } | { name: string; text: string };

export async function renderCommits(commits: Commits, options: RenderOptions): Promise<Comparison> {
  const [{ paths }, { cwd, offline, namespace, producers }] = [commits, options];
  const start = [...ancestry(paths[0] ?? cwd)].find((path) => existsSync(path) && statSync(path).isDirectory()) ?? cwd;
  const repository = await openCheckout(start, options);
  const [listings, workingTree, listed = ""] = await Promise.all([
    commitsOf(repository, commits).then((ids) => Promise.all(ids.map((id) => listCommit(repository, id)))),
    readWorkingTree(repository),
    ask(repository, ["config", "--get-regexp", "^remote\\..*\\.url$"]),
  ]);

  return inScratch(async (scratch) => {
    const workspace = new Workspace(scratch, options);
    const { files } = workspace;
    const roots = [join(scratch, "base"), join(scratch, "head")] as const;
    const wanted = listings.map((listing, index) => ({ ...listing, folder: roots[index]! }));
    const [old, now = workingTree.contents] = await readCommits(repository, wanted, workingTree);
    const open = (root: string, contents: Contents): Revision =>
      new Revision(root, new Map([...workingTree.chartArchives, ...contents]), workspace);
    const [before, after] = [open(roots[0], old!), open(roots[1], now)];

    const copyOf = (path: string, root: string): string[] => {
      const copy = files.realPath(join(root, relative(repository.folder, realPath(path) ?? path)));
      return copy !== undefined && isInside(copy, root) ? [copy] : [];
    };
    const isCopied = (path: string): boolean => roots.some((root) => copyOf(path, root).length > 0);
    const missing = paths.find((path) => !isCopied(path));
    if (missing) throw new UsageError(`--path: ${quote(relative(cwd, missing))} is in neither revision`);
    refuseUnknownValues(options, roots, files, (file) => isCopied(file) || existsSync(file));

    const urls = listed.split("\n").flatMap((line) => line.split(" ")[1] ?? []);
    const guards = fetchGuards(before, [...urls, ...options.allowedRepositories]);
    const graphOf = (revision: Revision, guard: FetchGuard): GraphOptions => ({
      revision,
      remotes: new RemoteSources(workspace, { offline, guard, checkout: { folder: repository.folder, urls } }),
      namespace,
      producers,
      paths: paths.length > 0 ? paths.flatMap((path) => copyOf(path, revision.root)) : [revision.root],
      // A values file that Git knows is read as each revision has it.
      helmValues: valuesFinder(options, files, (file) =>
        isCopied(file) ? copyOf(file, revision.root)[0] : realPath(file),
      ),
    });
    const comparison = await compareRevisions(graphOf(before, guards.base), graphOf(after, guards.head), options);
    // What lies outside the given paths may provide anything.
    return paths.length > 0 ? { ...comparison, mayProvide: () => true } : comparison;
  });
}

/** Another tool's output may hold a HelmRelease beside what it renders to, so no chart is fetched for it. */
export async function renderSides(sides: [Side, Side], options: RenderOptions): Promise<Comparison> {
  const { namespace, producers, offline } = options;
  return inScratch((scratch) => {
    const workspace = new Workspace(scratch, options);
    const isLeftOut = (name: string): boolean => [".git", "node_modules", basename(scratch)].includes(name);
    const graphOf = (side: Side, root: string): Omit<GraphOptions, "remotes"> => {
      mkdirSync(root);
      const path = "folder" in side ? root : join(root, basename(side.name));
      if ("text" in side) writeFileSync(path, side.text);
      const contents = "text" in side ? contentsOf(root) : contentsOf(side.folder, isLeftOut);
      const helmValues = valuesFinder(options, workspace.files, realPath);
      const revision = new Revision(root, contents, workspace);
      return { revision, namespace, producers, paths: [path], helmValues };
    };
    const [base, head] = [graphOf(sides[0], join(scratch, "base")), graphOf(sides[1], join(scratch, "head"))];
    const guards = fetchGuards(base.revision, options.allowedRepositories);
    const remotesOf = (guard: FetchGuard): RemoteSources =>
      new RemoteSources(workspace, { offline, guard, disabled: "--rendered takes the manifests as they are" });
    return compareRevisions(
      { ...base, remotes: remotesOf(guards.base) },
      { ...head, remotes: remotesOf(guards.head) },
      { ...options, all: true },
    );
  });
}

/** The old commit, and the new one unless that is the working tree. */
async function commitsOf(repository: Repository, { base, head }: Commits): Promise<string[]> {
  const [, from, dots, to] = /^(.*?)(\.\.\.?)(.*)$/.exec(base) ?? [];
  if (dots === undefined)
    return [await resolveCommit(repository, base), ...(head ? [await resolveCommit(repository, head)] : [])];
  if (head !== undefined) throw new UsageError("give a range or two revisions, not both");
  const [start, end] = [from || "HEAD", to || "HEAD"];
  const first = dots === "..." ? await mergeBase(repository, start, end) : await resolveCommit(repository, start);
  return [first, await resolveCommit(repository, end)];
}

function valuesFinder(
  { helmValues, cwd }: RenderOptions,
  files: FileSystem,
  find: (file: string) => string | undefined,
): GraphOptions["helmValues"] {
  return (chart) =>
    helmValues.flatMap(
      (file) =>
        (!isAbsolute(file) && files.typeOf(join(chart, file)) ? join(chart, file) : find(resolve(cwd, file))) ?? [],
    );
}

/** A misspelt name would render every chart with its defaults, and the report would look right. */
function refuseUnknownValues(
  { helmValues, cwd }: RenderOptions,
  roots: readonly string[],
  files: FileSystem,
  exists: (file: string) => boolean,
): void {
  const elsewhere = helmValues.filter((file) => !exists(resolve(cwd, file)));
  const charts = elsewhere.length > 0 ? walk(roots, roots, { files }).charts : [];
  const unknown = elsewhere.find((file) => !charts.some((chart) => files.typeOf(resolve(chart, file))));
  if (unknown !== undefined) throw new UsageError(`--helm-values: ${quote(unknown)} is neither here nor in any chart`);
}
