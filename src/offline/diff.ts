import { existsSync, statSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { openCheckout } from "../repo/git/checkout.ts";
import { exportChartArchives, exportCommit, exportWorkingTree, mergeBase, resolveCommit } from "../repo/git/export.ts";
import { inScratch } from "../repo/git/process.ts";
import type { Repository } from "../repo/git/run.ts";
import { ancestry, isInside, realPath } from "../repo/manifests/files.ts";
import type { Manifests } from "../repo/manifests/manifest.ts";
import { readManifests, type ReadOptions, refuseBroken } from "../repo/manifests/read.ts";
import { walk } from "../repo/manifests/walk.ts";
import { quote, UsageError } from "../util/errors.ts";
import type { DiffPolicy } from "./changes.ts";
import { type Findings, notesOn } from "./findings.ts";
import { inventoryOf } from "./inventory.ts";
import { preview } from "./preview.ts";

export interface Revisions {
  /** A revision, or a range as Git writes them. */
  base: string;
  /** If absent, the working tree. */
  head?: string;
  /** Absolute. If empty, the whole repository. */
  paths: string[];
  cwd: string;
}

export function compareManifests(old: Manifests, now: Manifests, policy: DiffPolicy): Findings {
  const [before, after] = [inventoryOf(old, policy), inventoryOf(now, policy)];
  // A file that was already broken must not hide what the change does, nor stop the change that fixes it.
  const wasBroken = new Set(before.unread.filter(({ state }) => state === "broken").map(({ where }) => where));
  refuseBroken({ unread: after.unread.filter(({ where }) => !wasBroken.has(where)) });
  const unread = new Set([...before.unread, ...after.unread].map(({ where }) => where));
  // What one side could not read is left out of both, so that a failed build is not taken for a deletion.
  const comparable = (manifests: Manifests, inventory: typeof before): typeof before => {
    const objects = manifests.objects.filter(({ where }) => !unread.has(where));
    if (objects.length === manifests.objects.length) return inventory;
    return { ...inventoryOf({ ...manifests, objects }, policy), unread: inventory.unread };
  };
  return { ...preview(comparable(old, before), comparable(now, after), policy), ...notesOn(after) };
}

/** Reads both sides from copies, so that neither Git nor a build touches the working tree or the index. */
export async function readRevisions(revisions: Revisions, options: ReadOptions): Promise<[Manifests, Manifests]> {
  const { paths, cwd } = revisions;
  const start = [...ancestry(paths[0] ?? cwd)].find((path) => existsSync(path) && statSync(path).isDirectory()) ?? cwd;
  const repository = await openCheckout(start, options);
  const [base, head] = await commitsOf(repository, revisions);

  return inScratch(async (scratch) => {
    const roots = [join(scratch, "base"), join(scratch, "head")] as const;
    await exportCommit(repository, base, roots[0]);
    await (head === undefined ? exportWorkingTree(repository, roots[1]) : exportCommit(repository, head, roots[1]));
    for (const root of roots) await exportChartArchives(repository, root);

    const copyOf = (path: string, root: string): string[] => {
      const copy = realPath(join(root, relative(repository.folder, realPath(path) ?? path)));
      return copy !== undefined && isInside(copy, root) ? [copy] : [];
    };
    const isCopied = (path: string): boolean => roots.some((root) => copyOf(path, root).length > 0);
    const missing = paths.find((path) => !isCopied(path));
    if (missing) throw new UsageError(`--path: ${quote(relative(cwd, missing))} is in neither revision`);
    refuseUnknownValues(
      options.helmValues ?? [],
      roots,
      (file) => isCopied(resolve(cwd, file)) || existsSync(resolve(cwd, file)),
    );

    const read = (root: string): Promise<Manifests> => {
      // A values file that Git knows is read as each revision has it.
      const valuesFile = (file: string): string | undefined =>
        isCopied(resolve(cwd, file)) ? copyOf(resolve(cwd, file), root)[0] : realPath(resolve(cwd, file));
      const scope = {
        root,
        base: root,
        paths: paths.length > 0 ? paths.flatMap((path) => copyOf(path, root)) : [root],
      };
      return readManifests(scope, { ...options, valuesFile, follow: true });
    };
    return [await read(roots[0]), await read(roots[1])];
  });
}

async function commitsOf(repository: Repository, { base, head }: Revisions): Promise<[string, string | undefined]> {
  const [, from, dots, to] = /^(.*?)(\.\.\.?)(.*)$/.exec(base) ?? [];
  if (dots === undefined)
    return [await resolveCommit(repository, base), head && (await resolveCommit(repository, head))];
  if (head !== undefined) throw new UsageError("give a range or two revisions, not both");
  const [start, end] = [from || "HEAD", to || "HEAD"];
  const first = dots === "..." ? await mergeBase(repository, start, end) : await resolveCommit(repository, start);
  return [first, await resolveCommit(repository, end)];
}

/** A misspelt name would render every chart with its defaults, and the report would look right. */
function refuseUnknownValues(
  files: readonly string[],
  roots: readonly string[],
  exists: (file: string) => boolean,
): void {
  const elsewhere = files.filter((file) => !exists(file));
  const charts = elsewhere.length > 0 ? walk(roots, roots).charts : [];
  const unknown = elsewhere.find((file) => !charts.some((chart) => existsSync(resolve(chart, file))));
  if (unknown !== undefined) throw new UsageError(`--helm-values: ${quote(unknown)} is neither here nor in any chart`);
}
