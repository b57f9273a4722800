import { cpSync, existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { basename, isAbsolute, join, relative, resolve } from "node:path";
import { openCheckout } from "../repo/git/checkout.ts";
import { exportChartArchives, exportCommit, exportWorkingTree, mergeBase, resolveCommit } from "../repo/git/export.ts";
import { inScratch } from "../repo/git/process.ts";
import { ask, type Repository } from "../repo/git/run.ts";
import { type CompareOptions, compareRevisions, type Comparison } from "../repo/gitops/compare.ts";
import type { GraphOptions } from "../repo/gitops/graph.ts";
import type { Producer } from "../repo/gitops/producers.ts";
import { RemoteSources } from "../repo/gitops/remote.ts";
import { type RenderTools, Revision, Workspace } from "../repo/gitops/revision.ts";
import { ancestry, isInside, realPath } from "../repo/manifests/files.ts";
import type { ReadOptions } from "../repo/manifests/read.ts";
import { walk } from "../repo/manifests/walk.ts";
import { quote, UsageError } from "../util/errors.ts";

// Both sides are rendered from copies, so that neither Git nor a build touches the user's files or index.

export interface RenderOptions extends ReadOptions, RenderTools, CompareOptions {
  cwd: string;
  /** Values files for local charts. Each is looked for in the chart first. */
  helmValues: readonly string[];
  producers: readonly Producer[];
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
  const [base, head] = await commitsOf(repository, commits);

  return inScratch(async (scratch) => {
    const roots = [join(scratch, "base"), join(scratch, "head")] as const;
    const exports = [
      exportCommit(repository, base, roots[0]),
      head === undefined ? exportWorkingTree(repository, roots[1]) : exportCommit(repository, head, roots[1]),
    ];
    // The folder is removed after an error, and nothing may still be writing to it then.
    await Promise.allSettled(exports);
    await Promise.all(exports);
    await exportChartArchives(repository, roots);

    const copyOf = (path: string, root: string): string[] => {
      const copy = realPath(join(root, relative(repository.folder, realPath(path) ?? path)));
      return copy !== undefined && isInside(copy, root) ? [copy] : [];
    };
    const isCopied = (path: string): boolean => roots.some((root) => copyOf(path, root).length > 0);
    const missing = paths.find((path) => !isCopied(path));
    if (missing) throw new UsageError(`--path: ${quote(relative(cwd, missing))} is in neither revision`);
    refuseUnknownValues(options, roots, (file) => isCopied(file) || existsSync(file));

    const workspace = new Workspace(scratch, options);
    const listed = (await ask(repository, ["config", "--get-regexp", "^remote\\..*\\.url$"])) ?? "";
    const urls = listed.split("\n").flatMap((line) => line.split(" ")[1] ?? []);
    const remotes = new RemoteSources(workspace, { offline, checkout: { folder: repository.folder, urls } });
    const graphOf = (root: string): GraphOptions => ({
      revision: new Revision(root, workspace),
      remotes,
      namespace,
      producers,
      paths: paths.length > 0 ? paths.flatMap((path) => copyOf(path, root)) : [root],
      // A values file that Git knows is read as each revision has it.
      helmValues: valuesFinder(options, (file) => (isCopied(file) ? copyOf(file, root)[0] : realPath(file))),
    });
    const comparison = await compareRevisions(graphOf(roots[0]), graphOf(roots[1]), options);
    // What lies outside the given paths may provide anything.
    return paths.length > 0 ? { ...comparison, mayProvide: () => true } : comparison;
  });
}

/** Another tool's output may hold a HelmRelease beside what it renders to, so no chart is fetched for it. */
export async function renderSides(sides: [Side, Side], options: RenderOptions): Promise<Comparison> {
  const { namespace, producers, offline } = options;
  return inScratch((scratch) => {
    const workspace = new Workspace(scratch, options);
    const remotes = new RemoteSources(workspace, { offline, disabled: "--rendered takes the manifests as they are" });
    const graphOf = (side: Side, root: string): GraphOptions => {
      mkdirSync(root);
      const path = "folder" in side ? root : join(root, basename(side.name));
      const filter = (from: string): boolean => from !== scratch && !/^(\.git|node_modules)$/.test(basename(from));
      if ("text" in side) writeFileSync(path, side.text);
      else cpSync(side.folder, root, { recursive: true, verbatimSymlinks: true, filter });
      const helmValues = valuesFinder(options, realPath);
      return { revision: new Revision(root, workspace), remotes, namespace, producers, paths: [path], helmValues };
    };
    const [base, head] = [graphOf(sides[0], join(scratch, "base")), graphOf(sides[1], join(scratch, "head"))];
    return compareRevisions(base, head, { ...options, all: true });
  });
}

async function commitsOf(repository: Repository, { base, head }: Commits): Promise<[string, string | undefined]> {
  const [, from, dots, to] = /^(.*?)(\.\.\.?)(.*)$/.exec(base) ?? [];
  if (dots === undefined)
    return [await resolveCommit(repository, base), head && (await resolveCommit(repository, head))];
  if (head !== undefined) throw new UsageError("give a range or two revisions, not both");
  const [start, end] = [from || "HEAD", to || "HEAD"];
  const first = dots === "..." ? await mergeBase(repository, start, end) : await resolveCommit(repository, start);
  return [first, await resolveCommit(repository, end)];
}

function valuesFinder(
  { helmValues, cwd }: RenderOptions,
  find: (file: string) => string | undefined,
): GraphOptions["helmValues"] {
  return (chart) =>
    helmValues.flatMap(
      (file) =>
        (!isAbsolute(file) && existsSync(join(chart, file)) ? join(chart, file) : find(resolve(cwd, file))) ?? [],
    );
}

/** A misspelt name would render every chart with its defaults, and the report would look right. */
function refuseUnknownValues(
  { helmValues, cwd }: RenderOptions,
  roots: readonly string[],
  exists: (file: string) => boolean,
): void {
  const elsewhere = helmValues.filter((file) => !exists(resolve(cwd, file)));
  const charts = elsewhere.length > 0 ? walk(roots, roots).charts : [];
  const unknown = elsewhere.find((file) => !charts.some((chart) => existsSync(resolve(chart, file))));
  if (unknown !== undefined) throw new UsageError(`--helm-values: ${quote(unknown)} is neither here nor in any chart`);
}
