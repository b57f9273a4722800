import { mkdirSync } from "node:fs";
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

/** Writes a commit's files, or only the named ones, into a new folder, through an index of its own beside it. */
export async function exportCommit(
  repository: Repository,
  commit: string,
  folder: string,
  names?: readonly string[],
): Promise<void> {
  mkdirSync(folder);
  if (names?.length === 0) return;
  const env = { GIT_INDEX_FILE: `${folder}.index` };
  await git(repository, ["read-tree", commit], { env });
  const selection = names ? ["-z", "--stdin"] : ["--all"];
  await git(repository, ["checkout-index", `--prefix=${folder}/`, ...selection], { env, input: names?.join("\0") });
}
