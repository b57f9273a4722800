import type { Readable } from "node:stream";
import { simpleGit } from "simple-git";
import { messageOf, quote, UsageError } from "../../util/errors.ts";
import { type Access, type Credentials, prepareAccess } from "./credentials.ts";
import { childEnvironment, inScratch, type Process, withoutUser } from "./process.ts";

/** Git failed. The message is one line with no credential in it, and there is no `cause`, which might hold one. */
export class GitError extends Error {}

export interface Repository extends Process {
  folder: string;
}

export interface Extras extends Partial<Omit<Access, "url">> {
  input?: string;
}

/** Ends a command that has printed nothing for this long, as when a host accepts a connection and never answers. */
const silenceMilliseconds = 120_000;

/** Runs one command and returns its output. Any exit code but 0 is a GitError. */
export async function git({ folder, env, signal }: Repository, args: string[], extras: Extras = {}): Promise<string> {
  const environment = { ...childEnvironment(env), ...extras.env };
  try {
    return await simpleGit({
      baseDir: folder,
      abort: signal,
      config: extras.config ?? [],
      timeout: { block: silenceMilliseconds },
      // By default the answer is whatever was read 50 ms after the exit, which on a busy machine may be nothing.
      completion: { onExit: false },
      input: () => extras.input,
      // The environment is the operator's own, and is how they configure Git: proxies, certificates, authors.
      allowEnvironment: Object.keys(environment),
      allowConfig: ["credential.helper", ...configuredIn(environment)],
      unsafe: { allowUnsafeConfigEnvCount: true },
      errors: (error, { exitCode, stdOut, stdErr }) =>
        exitCode === 0 || (error && exitCode === null)
          ? error
          : Buffer.concat([...stdOut, ...stdErr, exited(exitCode)]),
    })
      .env(environment)
      .outputHandler((_command, stdout, stderr) => {
        closeStderrAfter(stdout, stderr as Readable);
        // The library waits 50 ms more for a command that printed nothing, though its output has ended by then.
        stdout.once("end", () => stdout.emit("data", Buffer.alloc(0)));
      })
      .raw(args);
  } catch (error) {
    let output = withoutUser(messageOf(error));
    for (const secret of extras.secrets ?? []) output = output.replaceAll(secret, "***");
    throw new GitError(`git ${args[0]}: ${causeIn(output)}`);
  }
}

/** A hook's daemon or a leftover ssh may keep stderr open for ever, so stderr is closed soon after stdout ends. */
function closeStderrAfter(stdout: NodeJS.ReadableStream, stderr: Readable): void {
  stdout.once("end", () => setTimeout(() => setImmediate(() => stderr.destroy()), 1000).unref());
}

/** Runs a Git query and returns its trimmed output, or undefined if it fails. */
export async function ask(repository: Repository, args: string[]): Promise<string | undefined> {
  return git(repository, args).then(
    (output) => output.trim(),
    () => undefined,
  );
}

export interface Remote {
  /** Or an absolute path. */
  url: string;
  credentials: Credentials;
}

/** Runs a command that talks to a remote. The credentials exist, as private files, only while it runs. */
export async function gitRemote(
  repository: Repository,
  remote: Remote,
  args: (url: string) => string[],
): Promise<string> {
  return inScratch(async (folder) => {
    const { url, ...access } = await prepareAccess(remote.url, remote.credentials, folder);
    return git(repository, args(url), access).catch((error: GitError) => {
      throw new GitError(error.message + usernameHint(remote, error.message));
    });
  });
}

/** Bitbucket Cloud refuses a valid token that comes with any other user name, and does not say why. */
export function usernameHint({ url }: Pick<Remote, "url">, message: string): string {
  const isBitbucket = /^https:\/\/([^/]*@)?bitbucket\.org[:/]/i.test(url);
  if (!isBitbucket || !/authentication|credentials|\b40[13]\b/i.test(message)) return "";
  return "; Bitbucket Cloud needs --git-username x-token-auth with an access token, or x-bitbucket-api-token-auth with an API token";
}

/** The full name of a branch, in which form Git cannot take it for an option or a refspec. */
export async function branchRef(repository: Repository, branch: string): Promise<string> {
  const ref = `refs/heads/${branch}`;
  // Without this, a missing Git would be reported as an invalid branch name.
  await git(repository, ["--version"]);
  if ((await ask(repository, ["check-ref-format", ref])) === undefined) {
    throw new UsageError(`${quote(branch)} is not a valid branch name`);
  }
  return ref;
}

function configuredIn(env: Record<string, string>): string[] {
  return Object.entries(env).flatMap(([name, key]) => (name.startsWith("GIT_CONFIG_KEY_") ? [key] : []));
}

function exited(code: number): Buffer {
  return Buffer.from(`\nexit code ${code}`);
}

const noise = /^(hint:|To |Done$|From |Please make sure|and the repository exists|error: failed to push|exit code)/;

function causeIn(output: string): string {
  if (output.includes("spawn git ENOENT")) return "git is not installed, or not on PATH";
  if (output.includes("block timeout reached")) return `no answer for ${silenceMilliseconds / 1000} s`;
  const lines = output.split(/[\r\n]+/).flatMap((line) => line.replace(/\s+/g, " ").trim() || []);
  const relevant = lines.filter((line) => !noise.test(line)).map((line) => line.replace(/^(fatal|error): /, ""));
  const cause = (relevant.length > 0 ? relevant : lines).slice(-4).join("; ").slice(0, 600);
  return /could not read (Username|Password)/.test(cause)
    ? `${cause}; set --git-token-file or RESTAMP_GIT_TOKEN`
    : cause;
}
