import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { codeOf, quote, UsageError } from "../util/errors.ts";

const shortestKey = 16;

/** A final line break is not part of the key, so that `echo` and an editor give the same one. */
export async function readKeyFile(path: string | undefined, cwd: string): Promise<Uint8Array | undefined> {
  if (path === undefined) return undefined;
  const bytes = await readFile(resolve(cwd, path)).catch((error: unknown) => {
    throw new UsageError(`--key-file: cannot read ${quote(path)} (${codeOf(error)})`);
  });
  const key = Buffer.from(bytes.toString("latin1").replace(/\r?\n$/, ""), "latin1");
  if (key.length < shortestKey) {
    throw new UsageError(`--key-file: a key needs ${shortestKey} bytes or more; make one with: openssl rand -hex 32`);
  }
  return key;
}
