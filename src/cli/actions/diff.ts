import { statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { sourceNamespacesKey } from "../../core/model/names.ts";
import { byLabelKey, waveKeys } from "../../core/selection/keys.ts";
import { judgeChange } from "../../offline/diff.ts";
import { exitCodeFor, formatFindings } from "../../offline/report.ts";
import { renderCommits, type RenderOptions, renderSides, type Side } from "../../offline/revisions.ts";
import { searchesFor } from "../../offline/searches.ts";
import type { Comparison } from "../../repo/gitops/compare.ts";
import { withBuiltInProducers } from "../../repo/gitops/producers.ts";
import { readText } from "../../repo/manifests/files.ts";
import { refuseBroken } from "../../repo/manifests/read.ts";
import { UsageError } from "../../util/errors.ts";
import type { Invocation } from "../command.ts";
import { type Io, layoutOf } from "../io.ts";
import type { DiffOptions } from "../options/offline.ts";
import { selectionPolicyOf } from "../policy.ts";
import { warnOfRules, withRulesFile } from "../rules-file.ts";
import { isPipe, logFindings, readOptionsOf, readStream, scopeOf, withoutRulesFile } from "./manifests.ts";

export async function diff(invocation: Invocation<DiffOptions>): Promise<number> {
  const { options, io, progress } = invocation;
  const producers = withBuiltInProducers(options.producer);
  const flags = { ...options, ...selectionPolicyOf(options), producers, offline: true };
  const policy = await withRulesFile(flags, options.config, io.cwd);
  warnOfRules(policy, invocation.log);
  progress("rendering the manifests");
  const comparison = await render(invocation, {
    ...readOptionsOf(invocation),
    cwd: io.cwd,
    helmValues: options.helmValues,
    allowedRepositories: options.allowRepository,
    helmArgs: options.helmArg,
    // Any build may hold a workload that a central rule ties to the change.
    all: options.all || policy.central !== undefined,
    sharingKeys: [sourceNamespacesKey, ...(policy.wave ? [waveKeys.ConfigMap, waveKeys.Secret] : [])],
    producers,
    searches: searchesFor(policy),
    selectingKeys: [byLabelKey, ...Object.values(policy.keys.perKind).map(({ named }) => named)],
  });
  const findings = withoutRulesFile(judgeChange(comparison, policy), options.config, io.cwd);
  progress(undefined);

  io.stdout.write(formatFindings(findings, options.output, layoutOf(io, options)));
  logFindings(invocation, findings);
  return exitCodeFor(findings, options);
}

async function render({ options, args, io }: Invocation<DiffOptions>, rendering: RenderOptions): Promise<Comparison> {
  const [base = "", head] = args;
  if (!options.rendered)
    return renderCommits({ base, head, paths: options.path.map((path) => resolve(io.cwd, path)) }, rendering);
  if (head === undefined) throw new UsageError("--rendered takes two files or folders: the old, then the new");
  if (base === "-" && head === "-") throw new UsageError("--rendered: only one side can be stdin");
  if (options.path.length > 0) throw new UsageError("--path does not go with --rendered");

  const names = [base, head];
  const comparison = await renderSides([await readSide(base, io), await readSide(head, io)], rendering);
  // A tool's output that does not parse is no side to compare with.
  for (const [index, manifests] of [comparison.before, comparison.after].entries()) {
    const path = resolve(io.cwd, names[index]!);
    if (!isFolder(path)) refuseBroken(manifests, names[index] === "-" ? "." : dirname(names[index]!));
  }
  return comparison;
}

async function readSide(name: string, io: Io): Promise<Side> {
  if (name === "-" || isPipe(resolve(io.cwd, name)))
    return { name: name === "-" ? "stdin" : name, text: (await readStream(name, io)).text };
  const path = scopeOf([name], io.cwd).paths[0]!;
  return isFolder(path) ? { folder: path } : { name, text: readText(path, name).text };
}

function isFolder(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() === true;
}
