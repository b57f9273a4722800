import { readFile, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { unescape } from "node:querystring";
import { UsageError } from "../../util/errors.ts";
import { withoutUser } from "./process.ts";

/** Files are read again for every call to the remote, since mounted Secrets rotate. */
export interface Credentials {
  sshKeyFile?: string;
  knownHostsFile?: string;
  tokenFile?: string;
  token?: string;
  username?: string;
}

/** How to reach one remote. Only `secrets` holds credentials; the other fields may show in a process list. */
export interface Access {
  url: string;
  config: string[];
  env: Record<string, string>;
  secrets: string[];
}

/** GitHub's app tokens need this user name, and most other hosts accept any. */
const defaultUsername = "x-access-token";

/** Writes the credentials to `folder`, which must be private and short-lived. With none, Git uses the user's own. */
export async function prepareAccess(remote: string, credentials: Credentials, folder: string): Promise<Access> {
  const access: Access = { url: remote, config: [], env: {}, secrets: [] };
  return isHttp(remote) ? overHttp(access, credentials, folder) : overSsh(access, credentials, folder);
}

async function overHttp(access: Access, credentials: Credentials, folder: string): Promise<Access> {
  if (!URL.canParse(access.url)) throw new UsageError("the Git URL is not valid");
  const { protocol, host, username, password } = new URL(access.url);
  const { tokenFile } = credentials;
  const given = tokenFile === undefined ? credentials.token : await read(tokenFile, "--git-token-file");
  const token = given && encodeURIComponent(given.trim());
  if (!token && !username && !password) return access;

  const user = credentials.username ? encodeURIComponent(credentials.username) : username || defaultUsername;
  // In https://TOKEN@host the user name is the secret.
  const secret = token || password || username;
  const file = join(folder, "credentials");
  // Git's store helper answers for this host alone, so a redirect cannot take the token elsewhere.
  await writeFile(file, `${protocol}//${user}:${token || password}@${host}\n`, { mode: 0o600 });
  const stored = `credential.helper=store --file=${shellWord(file)}`;
  return {
    ...access,
    url: withoutUser(access.url),
    // The empty entry disables the user's credential helpers, which would save the token. A URL with only a user
    // name keeps them, since they may hold that user's password.
    config: token || password ? ["credential.helper=", stored] : [stored],
    secrets: [secret, unescape(secret)],
  };
}

async function overSsh(access: Access, { sshKeyFile, knownHostsFile }: Credentials, folder: string): Promise<Access> {
  const options: string[] = [];
  if (sshKeyFile !== undefined) {
    // ssh refuses a key that others can read, as in a Secret volume, or that lacks its last line feed.
    const key = (await read(sshKeyFile, "--git-ssh-key-file")).replaceAll("\r", "").trim();
    const file = join(folder, "key");
    await writeFile(file, `${key}\n`, { mode: 0o600 });
    options.push("-i", file, "-o", "IdentitiesOnly=yes");
  }
  if (knownHostsFile !== undefined) {
    await read(knownHostsFile, "--git-known-hosts-file");
    options.push("-o", `UserKnownHostsFile="${resolve(knownHostsFile)}"`, "-o", "StrictHostKeyChecking=yes");
  }
  if (options.length === 0) return access;
  return { ...access, env: { GIT_SSH_COMMAND: `ssh -o BatchMode=yes ${options.map(shellWord).join(" ")}` } };
}

function isHttp(url: string): boolean {
  return /^https?:\/\//i.test(url);
}

function shellWord(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}

async function read(file: string, flag: string): Promise<string> {
  // The message leaves the path out: people do put the token itself where its file belongs.
  const text = await readFile(file, "utf8").catch((cause: NodeJS.ErrnoException) => {
    throw new UsageError(`${flag}: cannot read the file (${cause.code})`);
  });
  if (text.trim() === "") throw new UsageError(`${flag}: the file is empty`);
  return text;
}
