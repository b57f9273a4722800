import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Origin } from "../../repo/git/clone.ts";
import type { Credentials } from "../../repo/git/credentials.ts";
import type { Io } from "../io.ts";
import { optional, type Values } from "./option.ts";

export const gitAccess = {
  title: "Git access",
  options: {
    gitSshKeyFile: optional("FILE", String, "A private SSH key with no passphrase"),
    gitKnownHostsFile: optional("FILE", String, "The only SSH host keys to trust"),
    gitTokenFile: optional("FILE", String, "A token for HTTPS. Or set RESTAMP_GIT_TOKEN"),
    gitUsername: optional("NAME", String, "The user name that goes with the token. Bitbucket Cloud needs x-token-auth"),
  },
};

/** The token itself has no flag, since arguments show in process lists. */
export function credentialsOf(options: Values<typeof gitAccess>, { env, cwd }: Io): Credentials {
  const file = (path: string | undefined): string | undefined => path && resolve(cwd, path);
  return {
    sshKeyFile: file(options.gitSshKeyFile),
    knownHostsFile: file(options.gitKnownHostsFile),
    tokenFile: file(options.gitTokenFile),
    token: env.RESTAMP_GIT_TOKEN || undefined,
    username: options.gitUsername,
  };
}

/** `repo` is a URL, or a folder from the working directory. */
export function originOf(
  repo: string,
  branch: string | undefined,
  options: Values<typeof gitAccess> & { gitPushBranch?: string },
  io: Io,
): Origin {
  const { env, signal, cwd } = io;
  const url = existsSync(resolve(cwd, repo)) ? resolve(cwd, repo) : repo;
  return { url, branch, pushBranch: options.gitPushBranch, credentials: credentialsOf(options, io), env, signal };
}
