import { join } from "node:path";
import { UsageError } from "../../util/errors.ts";
import { commitFiles, type Editor, fetchBranch, type Published, push, PushRejected, retryRejected } from "./commit.ts";
import type { Credentials } from "./credentials.ts";
import type { Process } from "./process.ts";
import { ask, branchRef, git, GitError, type Remote, type Repository } from "./run.ts";

/** The user's own checkout, found from any folder in it. */
export async function openCheckout(folder: string, { env, signal }: Process): Promise<Repository> {
  const top = await git({ folder, env, signal }, ["rev-parse", "--show-toplevel"]).catch((error: GitError) => {
    throw new UsageError(/not a git repo/.test(error.message) ? `${folder} is not in a Git repository` : error.message);
  });
  return { folder: top.trim(), env, signal };
}

/** The absolute paths of the files that differ from HEAD or are untracked. */
export async function uncommitted(repository: Repository): Promise<Set<string>> {
  const args = ["--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"];
  const entries = (await git(repository, args)).split("\0").filter(Boolean);
  return new Set(entries.map((entry) => join(repository.folder, entry.slice(3))));
}

export async function commitInCheckout<T>(repository: Repository, edit: Editor<T>): Promise<Published<T>> {
  const { files, message, result } = await edit(repository.folder);
  if (files.length === 0) return { result };
  const commit = await commitFiles(repository, files, message).catch(({ message }: Error) => {
    // A second run finds nothing to edit, and so would commit nothing.
    throw new GitError(`${message}; the edits are still in your files, so commit them yourself`);
  });
  return { result, commit };
}

/** Commits and pushes. If someone pushed first, it drops its own commit (never the user's), pulls and edits again. */
export async function pushFromCheckout<T>(
  repository: Repository,
  { branch, credentials }: { branch?: string; credentials: Credentials },
  edit: Editor<T>,
): Promise<Published<T>> {
  const { url, ref, tracking } = await upstreamOf(repository, branch);
  const remote: Remote = { url, credentials };

  return retryRejected(async () => {
    const start = (await git(repository, ["rev-parse", "HEAD"])).trim();
    const dirty = await uncommitted(repository);
    const change = await edit(repository.folder);
    const published = await commitInCheckout(repository, () => Promise.resolve(change));
    try {
      await push(repository, remote, ref);
      // A push to a URL does not update the tracking branch, so `git status` would show the branch as ahead.
      await ask(repository, ["update-ref", tracking, "HEAD"]);
      return published;
    } catch (error) {
      if (!(error instanceof PushRejected)) throw error;
      const tip = await fetchBranch(repository, remote, ref);
      const holdsUsersWork =
        change.files.some((file) => dirty.has(file)) ||
        (await ask(repository, ["merge-base", "--is-ancestor", start, tip])) === undefined;
      if (holdsUsersWork)
        throw new GitError("the remote branch has moved, and you have commits of your own; pull, then run this again");
      // --keep stops rather than overwrite an uncommitted edit.
      await git(repository, ["reset", "--quiet", "--keep", tip]);
      throw error;
    }
  });
}

async function upstreamOf(
  repository: Repository,
  branch: string | undefined,
): Promise<Record<"url" | "ref" | "tracking", string>> {
  const current = await ask(repository, ["symbolic-ref", "--quiet", "--short", "HEAD"]);
  const name = branch ?? current;
  if (name === undefined) throw new UsageError("HEAD is on no branch; name the one to push to with --branch");
  const remote = (await ask(repository, ["config", "--get", `branch.${current ?? name}.remote`])) ?? "origin";
  const url = await ask(repository, ["remote", "get-url", "--push", "--", remote]);
  if (url === undefined) throw new UsageError(`there is no remote named ${remote} to push to`);
  // The branch's own name, not its upstream's: a topic branch made from origin/main tracks main.
  return { url, ref: await branchRef(repository, name), tracking: `refs/remotes/${remote}/${name}` };
}
