import type { Findings, ManifestOutcome } from "../../offline/findings.ts";
import { exitCodeFor, formatFindings, summaryOf } from "../../offline/report.ts";
import { commitMessage, firstStampNote, stampFiles, type StampSettings, stampText } from "../../offline/stamp.ts";
import { commitInCheckout, openCheckout, pushFromCheckout, uncommitted } from "../../repo/git/checkout.ts";
import { inClone, publish } from "../../repo/git/clone.ts";
import type { Change, Published } from "../../repo/git/commit.ts";
import { withBuiltInProducers } from "../../repo/gitops/producers.ts";
import { type Decoded, isInside, repositoryRoot } from "../../repo/manifests/files.ts";
import { type Manifests, nameIn, type Scope } from "../../repo/manifests/manifest.ts";
import { objectsIn } from "../../repo/manifests/objects.ts";
import { noManifests } from "../../repo/manifests/read.ts";
import { describeOutcome } from "../../report/outcomes.ts";
import { UsageError } from "../../util/errors.ts";
import { unique } from "../../util/lists.ts";
import { abridged } from "../../util/text.ts";
import type { Invocation } from "../command.ts";
import { layoutOf } from "../io.ts";
import { readKeyFile } from "../key-file.ts";
import { credentialsOf, originOf } from "../options/git.ts";
import type { StampOptions } from "../options/offline.ts";
import { selectionPolicyOf } from "../policy.ts";
import { warnOfRules, withRulesFile } from "../rules-file.ts";
import { logFindings, readOptionsOf, readStream, scopeOf, withoutRulesFile } from "./manifests.ts";

type Stamp = Invocation<StampOptions>;

export async function stamp(invocation: Stamp): Promise<number> {
  const { options, args, io, log, progress } = invocation;
  refuseMisuse(invocation);
  const key = await readKeyFile(options.keyFile, io.cwd);
  const policy = await withRulesFile(
    {
      ...selectionPolicyOf(options),
      producers: withBuiltInProducers(options.producer),
      namespace: options.namespace,
      offline: true,
    },
    options.config,
    io.cwd,
  );
  warnOfRules(policy, log);
  const settings = { ...readOptionsOf(invocation), policy, key, check: options.check };
  if (args[0] === "-" && !options.check) return filter(invocation, settings);

  progress("stamping");
  const { result, commit } = await stampWherever(invocation, settings);
  progress(undefined);

  const asCommitted = (each: ManifestOutcome): ManifestOutcome =>
    each.outcome === "restamped" ? { ...each, outcome: "committed" } : each;
  const workloads = commit ? result.workloads.map(asCommitted) : result.workloads;
  const findings = withoutRulesFile({ ...result, workloads }, options.config, io.cwd);
  const note = firstStampNote(findings);
  const closing = [
    note,
    commit && `${options.push ? "Pushed" : "Committed"} ${commit.slice(0, 12)}.`,
    options.check && "Nothing was written.",
  ];
  io.stdout.write(
    formatFindings(findings, options.output, layoutOf(io, options), closing.filter(Boolean).join(" ") || undefined),
  );
  if (note && options.output === "json") log.info(note);
  logFindings(invocation, findings);
  return exitCodeFor(findings, options);
}

function refuseMisuse({ options, args }: Stamp): void {
  const { check, commit, push, repo, branch, gitPushBranch } = options;
  const refuse = (message: string): never => {
    throw new UsageError(message);
  };
  if (args.length === 0 && !repo) refuse("name the files or folders to stamp, or - for stdin");
  if (args.includes("-") && (args.length > 1 || commit || push || repo))
    refuse("- is a filter: it takes no other path, and no Git");
  if (check && (commit || push)) refuse("--check writes nothing, so it does not go with --commit or --push");
  if (branch && !repo && !push) refuse("--branch needs --repo or --push");
  if (gitPushBranch && !repo) refuse("--git-push-branch needs --repo");
}

/**
 * A stream is usually one release, in which some objects name its namespace and some do not. Helm does not tell a
 * post-renderer the namespace, and hides its warnings, so if only one namespace is named, all the objects get it.
 */
async function readInput({ options, io }: Stamp): Promise<Decoded & { manifests: Manifests }> {
  const input = await readStream("-", io);
  const objects = objectsIn(input.text, { where: input.where, namespace: options.namespace ?? "" });
  const named = unique(objects.flatMap(({ namespace }) => namespace || []));
  for (const manifest of objects) manifest.namespace ||= named.length === 1 ? named[0]! : "default";
  return { ...input, manifests: { ...noManifests(), objects } };
}

/** Stdout is for the manifests, so the report is cut down to log lines. */
async function filter(invocation: Stamp, settings: StampSettings): Promise<number> {
  const { options, io, log } = invocation;
  const { text, encode, manifests } = await readInput(invocation);
  const findings = stampText(text, manifests, settings);
  io.stdout.write(encode(findings.text));

  for (const workload of findings.workloads) {
    const { outcome, kind, name, leftToCluster } = workload;
    if (outcome === "blocked" || outcome === "invalid") log.warn(describeOutcome(workload));
    if (leftToCluster) log.info(`${kind}/${name}: left to the cluster pass: ${abridged(leftToCluster, 10)}`);
  }
  for (const { kind, name, reason } of findings.notAnalysed) log.warn(`${kind}/${name} is not analysed: ${reason}`);
  logFindings(invocation, findings);
  log.info(
    summaryOf(findings) + (firstStampNote(findings) ? ". The first release with a stamp rolls each workload once" : ""),
  );
  return exitCodeFor(findings, options);
}

async function stampWherever(invocation: Stamp, settings: StampSettings): Promise<Published<Findings>> {
  const { options, args, io, log } = invocation;
  const edit = async (scope: Scope): Promise<Change<Findings>> => {
    const { files, ...result } = await stampFiles(scope, settings);
    return { files, result, message: commitMessage(result) };
  };
  if (args[0] === "-") {
    const { text, manifests } = await readInput(invocation);
    return { result: stampText(text, manifests, settings) };
  }
  if (options.repo === undefined) {
    const scope = scopeOf(args, io.cwd);
    return options.commit || options.push ? inCheckout(invocation, scope, edit) : edit(scope);
  }

  const origin = originOf(options.repo, options.branch, options, io);
  const editClone = (folder: string): Promise<Change<Findings>> => {
    const scope = scopeOf(args.length > 0 ? args : ["."], folder);
    if (!scope.paths.every((path) => isInside(path, folder)))
      throw new UsageError("with --repo, paths start at the top of the repository and stay in it");
    return edit(scope);
  };
  if (options.push) return publish(origin, editClone);
  if (!options.check) log.warn("the clone is temporary, so without --push nothing is kept");
  return inClone(origin, editClone);
}

async function inCheckout(
  { options, io, log }: Stamp,
  scope: Scope,
  edit: (scope: Scope) => Promise<Change<Findings>>,
): Promise<Published<Findings>> {
  if (scope.root === undefined || scope.paths.some((path) => repositoryRoot(path) !== scope.root)) {
    throw new UsageError("--commit and --push need paths that are all in one Git repository");
  }
  const repository = await openCheckout(scope.root, io);
  const dirty = [...(await uncommitted(repository))].filter((file) => scope.paths.some((path) => isInside(file, path)));
  if (dirty.length > 0) {
    const names = abridged(dirty.map((file) => nameIn(scope, file)));
    log.warn(`the hashes cover uncommitted edits, of which only those in stamped files will be committed: ${names}`);
  }
  const target = { branch: options.branch, credentials: credentialsOf(options, io) };
  return options.push
    ? pushFromCheckout(repository, target, () => edit(scope))
    : commitInCheckout(repository, () => edit(scope));
}
