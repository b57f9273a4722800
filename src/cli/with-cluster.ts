import { hostname } from "node:os";
import type { Outcome } from "../core/model/outcome.ts";
import type { Policy } from "../core/model/policy.ts";
import { kindCalled } from "../core/model/workload-ref.ts";
import { missingNamespaces } from "../kube/access.ts";
import { connect, type ConnectOptions } from "../kube/connect.ts";
import type { Context } from "../pass/context.ts";
import type { Scope } from "../observe/reader.ts";
import { openLiveView } from "../observe/view.ts";
import { HistoryWriter } from "../state/history.ts";
import { likelyInstall, locateInstall } from "../state/install.ts";
import type { InstallSettings } from "../state/settings.ts";
import { annotationStore } from "../state/stamp-store.ts";
import { UsageError } from "../util/errors.ts";
import { shortHash } from "../util/hash.ts";
import { unique } from "../util/lists.ts";
import type { Logger } from "../util/logger.ts";
import { abridged } from "../util/text.ts";
import type { Invocation } from "./command.ts";
import { delegateSettingsOf } from "./delegate.ts";
import { readKeyFile } from "./key-file.ts";
import { scope } from "./options/cluster.ts";
import type { ClusterOptions } from "./options/groups.ts";
import { blaming, type Values } from "./options/option.ts";
import { policyOf } from "./policy.ts";
import { type Install, readInstall, settingsOf } from "./published.ts";
import { requireGit } from "./require-git.ts";
import { warnOfRules, withRules, withRulesFile } from "./rules-file.ts";
import { version } from "./version.ts";

interface PassOptions extends Pick<Context, "dryRun">, Pick<ConnectOptions, "onRequest"> {
  lockTimeout?: number;
  /** A command that a person runs works with the install's state and settings. One for which they are `needed` refuses without. */
  install?: "wanted" | "needed";
  /** For a command that is an install, and so publishes its settings. */
  runner?: InstallSettings["runner"];
}

/** A loop must not remember every warning for ever. */
const mostWarningsKept = 10_000;

/** Turns options into what a pass needs, and closes the connections afterwards. Bad usage is found before any request. */
export async function withCluster<T>(
  invocation: Invocation<ClusterOptions>,
  { dryRun, install: stance, runner, lockTimeout = 0, onRequest }: PassOptions,
  work: (context: Context) => Promise<T>,
): Promise<T> {
  const { options: given, texts, io, log, progress } = invocation;
  const ownPolicy = await policyFor(invocation, undefined);
  const key = await readKeyFile(given.keyFile, io.cwd);
  const delegates = delegateSettingsOf(invocation);
  if (given.gitRepo && !stance && !dryRun) requireGit(io.env);

  const { kubeconfig, context } = given;
  const api = await connect({ kubeconfig, context, env: io.env, userAgent: `restamp/${version}`, log, onRequest });
  try {
    const ownNamespace = given.stateNamespace ?? api.defaultNamespace;
    const installNamespace =
      stance === "needed"
        ? await locateInstall(api, given.stateNamespace)
        : stance || !io.env.KUBERNETES_SERVICE_HOST
          ? await likelyInstall(api, given.stateNamespace, log)
          : ownNamespace;
    // A pass from a shell keeps its Lease and key where earlier releases kept them.
    const stateNamespace = stance ? installNamespace : ownNamespace;
    const install = stance && given.installSettings ? await readInstall(api, stateNamespace, invocation) : undefined;
    const policy = install ? await policyFor(invocation, install) : ownPolicy;
    warnOfRules(policy, log);
    const scope = scopeOf(install?.options ?? given, policy, api.defaultNamespace);
    const warnOnce = onceEach(log);
    const history = new HistoryWriter(api, stateNamespace, warnOnce);
    return await work({
      api,
      policy,
      // A person's `-n` narrows what is reported, and not where shared sources come from.
      scope: { ...scope, sourceNamespaces: stance ? install?.namespaces : namespacesOf(given) },
      stateNamespace,
      obeys: installNamespace === stateNamespace ? undefined : installNamespace,
      identity: io.env.POD_NAME || hostname(),
      signal: io.signal,
      warnOnce,
      openView: openLiveView,
      stamps: annotationStore(api),
      recordHistory: dryRun ? () => Promise.resolve() : history.record,
      // A run that is limited to some workloads, as a sidecar is, does not speak for an install.
      settingsOf: runner && !scope.workloads ? (current) => settingsOf(runner, texts, current) : undefined,
      ...delegates,
      key,
      dryRun,
      lockTimeout,
      log,
      progress,
    });
  } finally {
    api.close();
  }
}

async function policyFor(
  { options: given, io }: Invocation<ClusterOptions>,
  install: Install | undefined,
): Promise<Policy> {
  const options = install?.options ?? given;
  const { namespacesToIgnore, namespaceSelector } = options;
  const scopeId = shortHash(
    JSON.stringify([install ? install.namespaces : namespacesOf(options), namespacesToIgnore, namespaceSelector]),
  );
  const flags = {
    ...policyOf({ ...options, config: given.config ?? (install?.rules === undefined ? undefined : "published") }),
    scopeId,
  };
  const policy = { ...flags, delegate: flags.delegate ?? install?.delegate };
  if (given.config !== undefined || install?.rules === undefined) return withRulesFile(policy, given.config, io.cwd);
  return withRules(policy, install.rules, "the install's --config");
}

function namespacesOf({ namespaces, allNamespaces }: Values<typeof scope>): string[] | undefined {
  return namespaces.length > 0 && !allNamespaces ? unique(namespaces) : undefined;
}

function scopeOf(options: Values<typeof scope>, { kinds }: Policy, currentNamespace: string): Scope {
  const refs = options.workload.map(({ kind, name }) => ({
    kind: blaming("--workload", () => kindCalled(kinds, kind)),
    name,
  }));
  const workloads = refs.filter(
    (ref, index) => refs.findIndex((r) => r.kind === ref.kind && r.name === ref.name) === index,
  );
  return {
    namespaces: namespacesOf(options) ?? (workloads.length > 0 ? [currentNamespace] : undefined),
    ignoredNamespaces: options.namespacesToIgnore,
    namespaceSelector: options.namespaceSelector,
    workloadSelector: options.workloadSelector,
    workloads: workloads.length > 0 ? workloads : undefined,
  };
}

/** The one namespace of a command that takes an object's name: that of `-n`, or else the current one. */
export function namespaceOf({ options, texts }: Invocation<ClusterOptions>, { api }: Context): string {
  const given = "namespaces" in texts ? options.namespaces : [];
  if (given.length > 1 || options.allNamespaces)
    throw new UsageError("a name belongs to one namespace; give that with -n");
  return given[0] ?? api.defaultNamespace;
}

/** A sentence on the namespaces among these that do not exist, if there are any. */
async function whyNoNamespace({ api }: Context, names: readonly string[] = []): Promise<string | undefined> {
  const missing = await missingNamespaces(api, names);
  if (missing.length === 0) return undefined;
  return `the ${missing.length === 1 ? `namespace ${missing[0]} does` : `namespaces ${abridged(missing)} do`} not exist`;
}

/** For the commands whose exit code over a namespace that does not exist has always been 0. */
export async function warnOfNamespaces(context: Context, outcomes: Outcome[]): Promise<void> {
  const why = outcomes.length === 0 ? await whyNoNamespace(context, context.scope.namespaces) : undefined;
  if (why) context.log.warn(why);
}

export async function requireNamespaces(context: Context, names: readonly string[] | undefined): Promise<void> {
  const why = await whyNoNamespace(context, names);
  if (why) throw new Error(why);
}

function onceEach(log: Logger): (message: string) => void {
  const given = new Set<string>();
  return (message) => {
    if (given.has(message)) return;
    if (given.size >= mostWarningsKept) given.clear();
    given.add(message);
    log.warn(message);
  };
}
