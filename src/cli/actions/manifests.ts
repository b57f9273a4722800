import { createReadStream, statSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { addAbortSignal, Readable } from "node:stream";
import { type Findings, nothingAnalysed } from "../../offline/findings.ts";
import { decode, type Decoded, realPath, repositoryRoot, tooLarge } from "../../repo/manifests/files.ts";
import type { Scope } from "../../repo/manifests/manifest.ts";
import { withoutCrds } from "../../repo/manifests/objects.ts";
import type { ReadOptions } from "../../repo/manifests/read.ts";
import { isTemplate, limits, ManifestError } from "../../repo/manifests/syntax.ts";
import { kustomizationNames } from "../../repo/manifests/walk.ts";
import { describeOutcome } from "../../report/outcomes.ts";
import { quote, UsageError } from "../../util/errors.ts";
import type { Invocation } from "../command.ts";
import type { Io } from "../io.ts";
import type { manifests } from "../options/manifests.ts";
import type { Values } from "../options/option.ts";

// What `diff` and `stamp` share.

export function readOptionsOf({ options, io }: Invocation<Values<typeof manifests>>): ReadOptions {
  const { namespace = "default", kustomizeArg: kustomizeArgs, offline } = options;
  return { namespace, kustomizeArgs, offline, env: io.env, signal: io.signal };
}

/** The files and folders that the user named, from `base`. */
export function scopeOf(names: string[], base: string): Scope {
  const paths = names.map((name) => {
    const path = realPath(resolve(base, name));
    if (path === undefined || isPipe(path)) throw new UsageError(`${quote(name)} is not a file or a folder`);
    return kustomizationNames.includes(basename(path)) ? dirname(path) : path;
  });
  return { paths, base: realPath(base) ?? base, root: repositoryRoot(paths[0] ?? base) };
}

/** Such as a shell's `<(helm template …)`. */
export function isPipe(path: string): boolean {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats !== undefined && !stats.isFile() && !stats.isDirectory();
}

/** Reads a pipe, or stdin for `-`. */
export async function readStream(name: string, io: Io): Promise<Decoded & { where: string }> {
  const where = name === "-" ? "stdin" : name;
  const stream = name === "-" ? Readable.from(io.stdin()) : createReadStream(resolve(io.cwd, name));
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of addAbortSignal(io.signal, stream) as AsyncIterable<Uint8Array>) {
    if ((size += chunk.length) > limits.fileBytes) throw new ManifestError(where, undefined, tooLarge);
    chunks.push(chunk);
  }
  const decoded = decode(Buffer.concat(chunks), where);
  if (isTemplate(withoutCrds(decoded.text)))
    throw new ManifestError(where, undefined, "an unrendered template; render it first");
  return { ...decoded, where };
}

/** The file of `--config` was read as rules. A report's paths start at the current folder or the repository's top. */
export function withoutRulesFile(findings: Findings, config: string | undefined, cwd: string): Findings {
  const file = config && realPath(resolve(cwd, config));
  if (!file) return findings;
  const bases = [cwd, repositoryRoot(cwd) ?? cwd];
  const isRulesFile = (path: string): boolean => bases.some((base) => realPath(resolve(base, path)) === file);
  return { ...findings, notAnalysed: findings.notAnalysed.filter(({ path }) => !isRulesFile(path)) };
}

export function logFindings({ log }: Invocation<unknown>, findings: Findings): void {
  for (const note of findings.notes) log.info(note);
  for (const warning of findings.warnings) log.warn(warning);
  if (nothingAnalysed(findings))
    log.warn("no opted-in workload could be analysed, so this says nothing about restarts");
  for (const { path, reason, alreadyBroken } of findings.notAnalysed) {
    if (alreadyBroken) log.warn(`${path} was broken before this change: ${reason}`);
  }
  const failures = [
    ...findings.notAnalysed
      .filter(({ error, alreadyBroken }) => error && !alreadyBroken)
      .map(({ path, reason, error }) => (error === "broken" ? reason : `${path} did not build: ${reason}`)),
    ...findings.workloads.filter(({ outcome }) => outcome === "failed").map((each) => describeOutcome(each)),
  ];
  if (failures[0]) log.error(failures[0] + (failures.length > 1 ? ` (and ${failures.length - 1} more)` : ""));
}
