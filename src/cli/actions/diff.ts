import { statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { compareManifests, readRevisions } from "../../offline/diff.ts";
import { exitCodeFor, formatFindings } from "../../offline/report.ts";
import { realPath } from "../../repo/manifests/files.ts";
import type { Manifests } from "../../repo/manifests/manifest.ts";
import { readManifests, type ReadOptions, refuseBroken } from "../../repo/manifests/read.ts";
import { UsageError } from "../../util/errors.ts";
import type { Invocation } from "../command.ts";
import { type Io, isColoured } from "../io.ts";
import type { DiffOptions } from "../options/offline.ts";
import { selectionPolicyOf } from "../policy.ts";
import { isPipe, logFindings, readOptionsOf, readStream, scopeOf } from "./manifests.ts";

export async function diff(invocation: Invocation<DiffOptions>): Promise<number> {
  const { options, io, progress } = invocation;
  const policy = { ...options, ...selectionPolicyOf(options) };
  progress("reading the manifests");
  const findings = compareManifests(...(await readSides(invocation)), policy);
  progress(undefined);

  io.stdout.write(formatFindings(findings, options.output, isColoured(io)));
  logFindings(invocation, findings);
  return exitCodeFor(findings, options);
}

async function readSides(invocation: Invocation<DiffOptions>): Promise<[Manifests, Manifests]> {
  const { options, args, io } = invocation;
  const [base = "", head] = args;
  const reading = { ...readOptionsOf(invocation), helmValues: options.helmValues };
  if (!options.rendered) {
    return readRevisions(
      { base, head, cwd: io.cwd, paths: options.path.map((path) => resolve(io.cwd, path)) },
      reading,
    );
  }
  if (head === undefined) throw new UsageError("--rendered takes two files or folders: the old, then the new");
  if (base === "-" && head === "-") throw new UsageError("--rendered: only one side can be stdin");
  if (options.path.length > 0) throw new UsageError("--path does not go with --rendered");
  return [await readRendered(base, reading, io), await readRendered(head, reading, io)];
}

async function readRendered(name: string, reading: ReadOptions, io: Io): Promise<Manifests> {
  if (name === "-" || isPipe(resolve(io.cwd, name))) return (await readStream(name, io, reading.namespace)).manifests;
  const { paths } = scopeOf([name], io.cwd);
  // Names start inside the folder, so that the same file has the same name on both sides.
  const isFolder = statSync(paths[0]!).isDirectory();
  const base = isFolder ? paths[0]! : dirname(paths[0]!);
  const valuesFile = (file: string): string | undefined => realPath(resolve(io.cwd, file));
  const manifests = await readManifests({ paths, base, root: isFolder ? base : undefined }, { ...reading, valuesFile });
  refuseBroken(manifests, isFolder ? name : dirname(name));
  return manifests;
}
