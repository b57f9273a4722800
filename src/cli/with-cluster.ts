import { hostname } from "node:os";
import type { Policy } from "../core/model/policy.ts";
import { kindCalled } from "../core/model/workload-ref.ts";
import { connect, type ConnectOptions } from "../kube/connect.ts";
import type { Context } from "../reconcile/context.ts";
import type { Scope } from "../snapshot/reader.ts";
import { openLiveView } from "../snapshot/view.ts";
import { annotationStore } from "../state/stamp-store.ts";
import { shortHash } from "../util/hash.ts";
import { unique } from "../util/lists.ts";
import type { Logger } from "../util/logger.ts";
import type { Invocation, OptionsOf } from "./command.ts";
import { delegateSettingsOf } from "./delegate.ts";
import { readKeyFile } from "./key-file.ts";
import { scope } from "./options/cluster.ts";
import type { passGroups } from "./options/groups.ts";
import { blaming, type Values } from "./options/option.ts";
import { policyOf } from "./policy.ts";
import { withRulesFile } from "./rules-file.ts";
import { version } from "./version.ts";

export type ClusterOptions = OptionsOf<typeof passGroups>;

interface PassOptions extends Pick<Context, "dryRun" | "findsInstall">, Pick<ConnectOptions, "onRequest"> {
  lockTimeout?: number;
}

/** A loop must not remember every warning for ever. */
const mostWarningsKept = 10_000;

/** Turns options into what a pass needs, and closes the connections afterwards. Bad usage is found before any request. */
export async function withCluster<T>(
  invocation: Invocation<ClusterOptions>,
  { dryRun, findsInstall, lockTimeout = 0, onRequest }: PassOptions,
  work: (context: Context) => Promise<T>,
): Promise<T> {
  const { options, io, log, progress } = invocation;
  const scopeId = shortHash(
    JSON.stringify([options.namespaces, options.namespacesToIgnore, options.namespaceSelector]),
  );
  const policy = await withRulesFile({ ...policyOf(options), scopeId }, options.config, io.cwd);
  const key = await readKeyFile(options.keyFile, io.cwd);
  const { kubeconfig, context } = options;
  const api = await connect({ kubeconfig, context, env: io.env, userAgent: `restamp/${version}`, log, onRequest });
  try {
    return await work({
      api,
      policy,
      scope: scopeOf(options, policy, api.defaultNamespace),
      stateNamespace: options.stateNamespace ?? api.defaultNamespace,
      identity: io.env.POD_NAME || hostname(),
      signal: io.signal,
      warnOnce: onceEach(log),
      openView: openLiveView,
      stamps: annotationStore(api),
      ...delegateSettingsOf(invocation),
      key,
      dryRun,
      findsInstall: findsInstall && !options.stateNamespace,
      lockTimeout,
      log,
      progress,
    });
  } finally {
    api.close();
  }
}

function scopeOf(options: Values<typeof scope>, { kinds }: Policy, currentNamespace: string): Scope {
  const refs = options.workload.map(({ kind, name }) => ({
    kind: blaming("--workload", () => kindCalled(kinds, kind)),
    name,
  }));
  const workloads = refs.filter(
    (ref, index) => refs.findIndex((r) => r.kind === ref.kind && r.name === ref.name) === index,
  );
  const implied = workloads.length > 0 ? [currentNamespace] : undefined;
  return {
    namespaces: options.namespaces.length > 0 ? unique(options.namespaces) : implied,
    sourceNamespaces: options.namespaces.length > 0 ? unique(options.namespaces) : undefined,
    ignoredNamespaces: options.namespacesToIgnore,
    namespaceSelector: options.namespaceSelector,
    workloadSelector: options.workloadSelector,
    workloads: workloads.length > 0 ? workloads : undefined,
  };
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
