import { commitFiles, type Editor, fetchBranch, identity, type Published, push, retryRejected } from "./commit.ts";
import { inScratch, type Process } from "./process.ts";
import { branchRef, git, GitError, gitRemote, type Remote, type Repository } from "./run.ts";

export interface Origin extends Remote, Process {
  /** The remote's default branch if absent. */
  branch?: string;
  /** A side branch for review. It starts from `branch`, which is merged into it before each new commit. */
  pushBranch?: string;
}

/** Calls `read` on a temporary clone of the files that `publish` would edit. Nothing is pushed. */
export async function inClone<T>(origin: Origin, read: (folder: string) => Promise<T>): Promise<T> {
  return cloned(origin, ({ folder }) => read(folder));
}

/** Clones, edits, commits and pushes. A rejected push starts over from the new tip, so edits are never merged. */
export async function publish<T>(origin: Origin, edit: Editor<T>): Promise<Published<T>> {
  return retryRejected(() =>
    cloned(origin, async (repository, target) => {
      const { files, message, result } = await edit(repository.folder);
      if (files.length === 0) return { result };
      const commit = await commitFiles(repository, files, message);
      await push(repository, origin, target);
      return { result, commit };
    }),
  );
}

async function cloned<T>(origin: Origin, use: (repository: Repository, target: string) => Promise<T>): Promise<T> {
  return inScratch(async (folder) => {
    const repository = { folder, env: origin.env, signal: origin.signal };
    await git(repository, ["init", "--quiet"]);
    const base = await branchRef(repository, origin.branch ?? (await defaultBranch(repository, origin)));
    const target = origin.pushBranch === undefined ? base : await branchRef(repository, origin.pushBranch);
    const resuming = target !== base && (await hasBranch(repository, origin, target));

    // Only a merge needs history.
    const tip = await fetchBranch(repository, origin, base, resuming ? [] : ["--depth=1"]);
    await git(repository, [
      "checkout",
      "--quiet",
      "--detach",
      resuming ? await fetchBranch(repository, origin, target) : tip,
    ]);
    if (resuming) await mergeBaseBranch(repository, tip, base, target);
    return use(repository, target);
  });
}

async function mergeBaseBranch(repository: Repository, tip: string, base: string, target: string): Promise<void> {
  const [from, into] = [base, target].map((ref) => ref.replace("refs/heads/", ""));
  const args = ["merge", "--quiet", "--strategy-option=theirs", `--message=Merge ${from} into ${into}`, tip];
  await git(repository, args, { config: await identity(repository) }).catch(() => {
    throw new GitError(`${from} does not merge into ${into}; merge or delete ${into}`);
  });
}

async function hasBranch(repository: Repository, remote: Remote, ref: string): Promise<boolean> {
  return (await gitRemote(repository, remote, (url) => ["ls-remote", "--", url, ref])).includes(`\t${ref}\n`);
}

async function defaultBranch(repository: Repository, remote: Remote): Promise<string> {
  const listed = await gitRemote(repository, remote, (url) => ["ls-remote", "--symref", "--", url, "HEAD"]);
  const branch = /^ref: refs\/heads\/(\S+)/m.exec(listed)?.[1];
  if (branch === undefined) throw new GitError("the repository has no default branch; name one");
  return branch;
}
