import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import pRetry from "p-retry";
import { inScratch } from "./process.ts";
import { ask, git, GitError, gitRemote, type Remote, type Repository } from "./run.ts";

/** What an edit did to a folder. With no files there is no commit. */
export interface Change<T> {
  /** Absolute paths. */
  files: string[];
  message: string;
  result: T;
}

/** Edits the files under a folder. If someone else pushes first, it runs again on their commit. */
export type Editor<T> = (folder: string) => Promise<Change<T>>;

export interface Published<T> {
  result: T;
  /** Absent when the edit changed nothing. */
  commit?: string;
}

/** Someone else pushed first. */
export class PushRejected extends GitError {}

/** Commits these files alone, whatever else is staged. */
export async function commitFiles(repository: Repository, files: string[], message: string): Promise<string> {
  // Paths go through stdin, where thousands fit, and are literal, so that a file named *.yaml is one file.
  const paths = ["--pathspec-from-file=-", "--pathspec-file-nul"];
  const input = files.map((file) => `:(literal)${file}`).join("\0");
  await git(repository, ["add", ...paths], { input });
  const config = await identity(repository);
  await inScratch(async (folder) => {
    const file = join(folder, "message");
    await writeFile(file, message);
    await git(repository, ["commit", "--quiet", "--only", `--file=${file}`, ...paths], { input, config });
  });
  return (await git(repository, ["rev-parse", "HEAD"])).trim();
}

/** An author for a container or a CI job that has none. Git's own settings and variables win. */
export async function identity(repository: Repository): Promise<string[]> {
  const known = await ask(repository, ["config", "--get-regexp", "^user\\.(name|email)$"]);
  return ["user.name=Restamp", "user.email=restamp@localhost"].filter(
    (setting) => !known?.includes(setting.replace(/=.*/, " ")),
  );
}

/** Pushes HEAD to a branch. Never forced. */
export async function push(repository: Repository, remote: Remote, ref: string): Promise<void> {
  try {
    await gitRemote(repository, remote, (url) => ["push", "--porcelain", "--", url, `HEAD:${ref}`]);
  } catch (error) {
    // The last three messages mean that another push reached the server after the client's own check.
    const lostRace = /\[rejected\]|cannot lock ref|failed to update ref|incorrect old value/;
    throw error instanceof GitError && lostRace.test(error.message) ? new PushRejected(error.message) : error;
  }
}

/** Fetches one branch and returns its newest commit. */
export async function fetchBranch(
  repository: Repository,
  remote: Remote,
  ref: string,
  flags: string[] = [],
): Promise<string> {
  await gitRemote(repository, remote, (url) => ["fetch", "--no-tags", ...flags, "--", url, ref]);
  return (await git(repository, ["rev-parse", "FETCH_HEAD"])).trim();
}

/** Retries only when someone else pushed first. A protected branch or a wrong token would fail the same way each time. */
export async function retryRejected<T>(attempt: () => Promise<T>): Promise<T> {
  return pRetry(attempt, {
    retries: 5,
    minTimeout: 100,
    randomize: true,
    shouldRetry: ({ error }) => error instanceof PushRejected,
  });
}
