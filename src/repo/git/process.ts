import { mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

type Environment = Record<string, string | undefined>;

/** The environment of a child process, and the signal that stops it. */
export interface Process {
  env: Environment;
  signal?: AbortSignal;
}

/** Set by Git for its hooks. They would point a command at the user's repository and index, whatever its folder. */
const locating = /^GIT_(DIR|WORK_TREE|INDEX_FILE|PREFIX|COMMON_DIR|OBJECT_DIRECTORY|CONFIG_PARAMETERS)$/;

/** The environment for a program that may run Git: no prompts, messages in English, and none of Restamp's settings. */
export function childEnvironment(env: Environment): Record<string, string> {
  const kept = Object.entries(env).filter(
    (entry): entry is [string, string] =>
      entry[1] !== undefined && !locating.test(entry[0]) && !entry[0].startsWith("RESTAMP_"),
  );
  return { ...Object.fromEntries(kept), GIT_TERMINAL_PROMPT: "0", GIT_LFS_SKIP_SMUDGE: "1", LC_ALL: "C" };
}

/** Text with no user name or password in any of its HTTP URLs. */
export function withoutUser(text: string): string {
  return text.replace(/(https?:\/\/)[^/\s]*@/gi, "$1");
}

/** Calls `use` with a temporary folder that only this user can read, and removes the folder afterwards. */
export async function inScratch<T>(use: (folder: string) => Promise<T>): Promise<T> {
  const folder = await realpath(await mkdtemp(join(tmpdir(), "restamp-")));
  try {
    return await use(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
