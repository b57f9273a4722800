import type { Outcome } from "../core/model/outcome.ts";
import type { Policy } from "../core/model/policy.ts";
import { kindCalled } from "../core/model/workload-ref.ts";
import { toKey } from "../core/stamp/digest.ts";
import { missingNamespaces } from "../kube/access.ts";
import type { Api } from "../kube/api.ts";
import { connect, type ConnectOptions } from "../kube/connect.ts";
import type { Reader, Scope } from "../observe/reader.ts";
import { openLiveView } from "../observe/view.ts";
import type { Context } from "../pass/context.ts";
import { dryRunEffects, type Effects } from "../pass/effects.ts";
import { liveEffects } from "../pass/live-effects.ts";
import type { Moment } from "../report/story.ts";
import { HistoryWriter } from "../state/history.ts";
import { likelyInstall, locateInstall } from "../state/install.ts";
import type { InstallSettings } from "../state/settings.ts";
import { second } from "../util/duration.ts";
import { UsageError } from "../util/errors.ts";
import { shortHash } from "../util/hash.ts";
import { unique } from "../util/lists.ts";
import type { Logger } from "../util/logger.ts";
import { abridged } from "../util/text.ts";
import type { Invocation } from "./command.ts";
import { delegateSettingsOf } from "./delegate.ts";
import { identityOf, isInPod } from "./io.ts";
import { readKeyFile } from "./key-file.ts";
import { scope } from "./options/cluster.ts";
import { type ClusterOptions, withDefaults } from "./options/groups.ts";
import { blaming, type Values } from "./options/option.ts";
import { policyOf } from "./policy.ts";
import { type Install, readInstall, settingsOf } from "./published.ts";
import { requireGit } from "./require-git.ts";
import { warnOfRules, withRules, withRulesFile } from "./rules-file.ts";
import { version } from "./version.ts";

/** How a command treats the cluster. This is the one place where the mode becomes the effects. */
interface ClusterUse extends Pick<ConnectOptions, "onRequest"> {
  mode: "live" | "dry-run" | "shadow";
  lockTimeout?: number;
  /** Keep a `--settle` that the user or the install has chosen, since that wait may be long enough to be seen. */
  showsSettling?: boolean;
  /** A command that a person runs works with the install's state and settings. One for which they are `needed` refuses without. */
  install?: "wanted" | "needed";
  /** For a command that is an install, and so publishes its settings. */
  runner?: InstallSettings["runner"];
  /** For a one-shot run that may trust a mark: how often it reads everything all the same. */
  resync?: number;
  /** Is told of each step of the work. By default the terminal is. */
  progress?: Reader["progress"];
}

/** The history is one large object, so a busy loop writes it in batches. A stamp keeps what a kill would lose. */
const historyEvery = 10 * second;

export function modeOf({ dryRun }: { dryRun: boolean }): ClusterUse["mode"] {
  return dryRun ? "dry-run" : "live";
}

/** A loop must not remember every warning for ever. */
const mostWarningsKept = 10_000;

/** Turns options into what a pass needs, and closes the connections afterwards. Bad usage is found before any request. */
export async function withCluster<T>(
  asked: Invocation<Partial<ClusterOptions>>,
  use: ClusterUse,
  work: (context: Context, recordHistory: Effects["recordHistory"]) => Promise<T>,
): Promise<T> {
  const invocation = { ...asked, options: withDefaults(asked.options) };
  const { options: given, texts, io, log } = invocation;
  const { mode, install: stance, runner, resync, lockTimeout = 0, onRequest, progress = invocation.progress } = use;
  const ownPolicy = await policyFor(invocation, undefined);
  const keyBytes = await readKeyFile(given.keyFile, io.cwd);
  const delegates = delegateSettingsOf(invocation);
  if (given.gitRepo && !stance && mode === "live") requireGit(io.env);

  const { kubeconfig, context } = given;
  const api = await connect({ kubeconfig, context, env: io.env, userAgent: `restamp/${version}`, log, onRequest });
  try {
    const isShellPass = !stance && !isInPod(io);
    const found = await findInstall(api, invocation, use);
    const stateNamespace = found ?? api.defaultNamespace;
    const takesSettings = given.installSettings && (stance ?? (isShellPass && found));
    const install = takesSettings
      ? await readInstall(api, stateNamespace, invocation, { forPass: !stance })
      : undefined;
    const chosen = install ? await policyFor(invocation, install) : ownPolicy;
    // A dry run cannot record when it first saw a change, so it shows what happens once the source has settled.
    const isSettleChosen = "settle" in texts || chosen.settle !== ownPolicy.settle;
    const policy = mode === "dry-run" && !(use.showsSettling && isSettleChosen) ? { ...chosen, settle: 0 } : chosen;
    warnOfRules(policy, log);

    const scope = scopeOf(install?.options ?? given, policy, api.defaultNamespace);
    const base = { api, policy, stateNamespace, log, progress, warnOnce: onceEach(log) };
    const history = new HistoryWriter(api, stateNamespace, base.warnOnce);
    const recordHistory: Effects["recordHistory"] = async (entries) => {
      history.add(entries);
      if (runner !== "loop") await history.flush();
    };
    const live = {
      identity: identityOf(io),
      lockTimeout,
      needsLease: isShellPass && found !== undefined,
      recordHistory,
    };
    const judgedBy = [version, scope, settingsOf("job", texts, policy), install?.settings.options];
    const flushing = setInterval(() => void history.flush(), historyEvery);
    const done = work(
      {
        ...base,
        // A person's `-n` narrows what is looked after, and not where the install's shared sources come from.
        scope: { ...scope, sourceNamespaces: (stance ?? install) ? install?.namespaces : namespacesOf(given) },
        signal: io.signal,
        openView: openLiveView,
        effects: mode === "live" ? liveEffects({ ...base, ...delegates, ...live }) : dryRunEffects(base),
        key: keyBytes && toKey(keyBytes),
        hasForeignRules: given.config === undefined && !(isInPod(io) && io.env.POD_NAMESPACE === base.stateNamespace),
        isGuest: isShellPass && found === undefined,
        marking:
          resync === undefined
            ? undefined
            : { id: JSON.stringify(judgedBy), resync, debug: (message) => log.debug(message) },
        // A run that is limited to some workloads, as a sidecar is, does not speak for an install.
        settingsOf:
          runner && !scope.workloads && !install ? (current) => settingsOf(runner, texts, current) : undefined,
      },
      recordHistory,
    );
    return await done.finally(() => (clearInterval(flushing), history.flush()));
  } finally {
    api.close();
  }
}

/** One install has one Lease, one state and one key, and every command uses those of the install that it finds. */
function findInstall(
  api: Api,
  { options, io, log }: Invocation<ClusterOptions>,
  { mode, install }: ClusterUse,
): Promise<string | undefined> {
  if (install === "needed") return locateInstall(api, options.stateNamespace);
  if (!install && isInPod(io)) return Promise.resolve(options.stateNamespace);
  return likelyInstall(api, options.stateNamespace, log, { writes: mode === "live" });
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
export function namespaceOf({ options }: Invocation<Partial<ClusterOptions>>, { api }: Context): string {
  const given = options.namespaces ?? [];
  if (given.length > 1 || options.allNamespaces)
    throw new UsageError("a name belongs to one namespace; give that with -n");
  return given[0] ?? api.defaultNamespace;
}

/** What a story needs to know beside the outcomes. */
export function momentOf({ api, stateNamespace, policy }: Context): Moment {
  return { now: api.now(), stateNamespace, pin: policy.pin };
}

/** A sentence on the namespaces among these that do not exist, if there are any. */
async function whyNoNamespace({ api }: Context, names: readonly string[] = []): Promise<string | undefined> {
  const missing = await missingNamespaces(api, names);
  if (missing.length === 0) return undefined;
  return `the ${missing.length === 1 ? `namespace ${missing[0]} does` : `namespaces ${abridged(missing)} do`} not exist`;
}

/** A pass or a report over a namespace that does not exist has nothing to do, which is no failure. */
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
