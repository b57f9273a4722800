import { constants, copyFileSync, lstatSync, mkdirSync, readlinkSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { quote, UsageError } from "../../util/errors.ts";
import { ask, git, type Repository } from "./run.ts";

export async function resolveCommit(repository: Repository, revision: string): Promise<string> {
  const commit = await ask(repository, [
    "rev-parse",
    "--verify",
    "--quiet",
    "--end-of-options",
    `${revision}^{commit}`,
  ]);
  if (commit !== undefined) return commit;
  throw new UsageError(`${quote(revision)} is not a commit in this repository${await shallowHint(repository)}`);
}

export async function mergeBase(repository: Repository, a: string, b: string): Promise<string> {
  const commits = [await resolveCommit(repository, a), await resolveCommit(repository, b)];
  const commit = await ask(repository, ["merge-base", ...commits]);
  if (commit !== undefined) return commit;
  throw new UsageError(`${quote(a)} and ${quote(b)} have no commit in common${await shallowHint(repository)}`);
}

async function shallowHint(repository: Repository): Promise<string> {
  const shallow = (await ask(repository, ["rev-parse", "--is-shallow-repository"])) === "true";
  return shallow ? "; the clone is shallow, so fetch more history" : "";
}

/** Writes a commit's files into a new folder, through an index of its own beside that folder. */
export async function exportCommit(repository: Repository, commit: string, folder: string): Promise<void> {
  mkdirSync(folder);
  const env = { GIT_INDEX_FILE: `${folder}.index` };
  await git(repository, ["read-tree", commit], { env });
  await git(repository, ["checkout-index", "--all", `--prefix=${folder}/`], { env });
}

/** Copies what `git add --all` would commit. Builds then run on the copy, since some write beside their input. */
export async function exportWorkingTree(repository: Repository, folder: string): Promise<void> {
  mkdirSync(folder);
  await copyListed(repository, ["--cached", "--deduplicate", "--others", "--exclude-standard"], [folder]);
}

/** Copies the archives of `helm dependency build`, which Git ignores, so that they need not be fetched. */
export async function exportChartArchives(repository: Repository, folders: readonly string[]): Promise<void> {
  const selection = ["--others", "--ignored", "--exclude-standard", "--", ":(glob)**/charts/*.tgz"];
  await copyListed(repository, selection, folders);
}

async function copyListed(repository: Repository, selection: string[], folders: readonly string[]): Promise<void> {
  const files = (await git(repository, ["ls-files", "-z", ...selection])).split("\0");
  for (const folder of folders)
    for (const file of files) copy(join(repository.folder, file), join(folder, file), folder);
}

function copy(from: string, to: string, top: string): void {
  const stats = lstatSync(from, { throwIfNoEntry: false });
  // Any other listed path is a deleted file or a submodule.
  if (!stats?.isFile() && !stats?.isSymbolicLink()) return;
  if (crossesLink(top, to) || lstatSync(to, { throwIfNoEntry: false })) return;
  mkdirSync(dirname(to), { recursive: true });
  if (stats.isFile()) copyFileSync(from, to, constants.COPYFILE_FICLONE);
  else symlinkSync(readlinkSync(from), to);
}

/** A commit may have a link where the working tree has a folder, and a copy must not follow it out. */
function crossesLink(top: string, file: string): boolean {
  for (let parent = dirname(file); parent.length > top.length; parent = dirname(parent)) {
    if (lstatSync(parent, { throwIfNoEntry: false })?.isSymbolicLink()) return true;
  }
  return false;
}
