import { settingKeys } from "../core/model/names.ts";
import type { Policy } from "../core/model/policy.ts";
import { noSources, type Source, type SourceId, type Sources, splitSourceId } from "../core/model/source.ts";
import { idOf, pathOf, type WorkloadId } from "../core/model/workload.ts";
import { type Freeze, freezesInForce, freezesOver } from "../core/pacing/freeze.ts";
import {
  dependenciesOf,
  isOnlyReferenced,
  isUsed,
  unmountedOf,
  type UsedDependency,
} from "../core/selection/dependencies.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { whyNotRerun } from "../core/selection/settings.ts";
import { strategyFor } from "../core/verdict/input.ts";
import { chooseReload } from "../core/verdict/reload.ts";
import type { Context } from "../pass/context.ts";
import { StateStore } from "../state/state-store.ts";
import { freezesEntry } from "../state/state.ts";
import { compareText, unique } from "../util/lists.ts";
import { whyUnchosen, whyUnused } from "./explanation.ts";

/** A workload that uses a source, or that a rule ties to it. */
export interface Consumer extends WorkloadId {
  /** The keys that it can read. Absent when it can read all. */
  keys?: string[];
  /** What an edit of one of those keys does to it. */
  effect: "restarts" | "runs a Job" | "reloads" | "waits" | "nothing";
  why: string;
}

/** Answers "what restarts if I edit this?", for the workloads that opted in and for those that did not. */
export async function consumersOf(
  context: Context,
  namespace: string,
  id: SourceId,
): Promise<{ source: Source; consumers: Consumer[]; errors: string[] }> {
  const { api, policy, stateNamespace } = context;
  const reader = { ...context, keepsUnmanaged: true, warnOnce: () => undefined };
  const source = await (await context.openView(reader, [namespace])).source(namespace, id);
  if (source === "absent") throw new Error(`${namespace}/${id} does not exist`);
  if (!source) throw new Error(`every ${splitSourceId(id).kind} is out of scope`);
  for (const mistake of source.mistakes ?? []) context.warnOnce(`${namespace}/${id}: ${mistake}`);

  const { sharedWith = [] } = source;
  const namespaces = sharedWith === "*" ? context.scope.sourceNamespaces : unique([namespace, ...sharedWith]);
  const view = await context.openView({ ...reader, scope: { ...reader.scope, namespaces } });
  const { workloads, errors } = await view.workloads();
  const state = await StateStore.open(api, stateNamespace).catch(() => undefined);
  const freezes = freezesInForce(state?.read(freezesEntry) ?? [], api.now());

  const consumers = workloads.flatMap((workload): Consumer[] => {
    const isHome = workload.namespace === namespace;
    const sources: Sources = {
      ...noSources(),
      found: new Map(isHome ? [[id, source]] : []),
      shared: { sources: [source], isSeen: () => true, hasFailed: false, isNarrowed: false },
    };
    const dependency = dependenciesOf(workload, sources, policy).find((each) => each.source === source);
    const reference = isHome ? workload.references.find((each) => each.id === id) : undefined;
    if (!dependency && !reference) return [];
    const keys = dependency && !isOnlyReferenced(dependency) ? undefined : (reference?.visible ?? reference?.keys);
    const nothing = (why: string): Consumer[] => [{ ...idOf(workload), keys, effect: "nothing", why }];
    if (workload.unmanaged) return nothing(workload.unmanaged);
    if (!dependency) return nothing(whyUnchosen(reference!, workload, policy));
    if (!isUsed(dependency)) return nothing(whyUnused(dependency, policy));
    return [
      { ...idOf(workload), keys, ...effectOn(workload, dependency, freezesOver(workload.namespace, freezes), policy) },
    ];
  });
  return { source, consumers: consumers.sort((a, b) => compareText(pathOf(a), pathOf(b))), errors };
}

function effectOn(
  workload: ManagedWorkload,
  dependency: UsedDependency,
  [freeze]: Freeze[],
  policy: Policy,
): Pick<Consumer, "effect" | "why"> {
  const { settings, progress, kind } = workload;
  const selectedBy = dependency.rules.map(({ origin }) => origin).join("; ");
  const wait = freeze
    ? `it is frozen: ${freeze.reason}`
    : settings.hold
      ? `it has ${settingKeys.hold}`
      : progress.closed;
  const why = whyNotRerun(workload, policy);
  if (why)
    return {
      effect: "nothing",
      why: kind.runs
        ? "its next run reads the new config"
        : why === "owned"
          ? `it belongs to ${workload.owner}`
          : `it lacks ${settingKeys.rerun}`,
    };
  if (wait) return { effect: "waits", why: wait };
  if (kind.runsToCompletion) return { effect: "runs a Job", why: selectedBy };
  if (progress.wanted === 0) return { effect: "nothing", why: "it has no pods" };
  if (progress.held && strategyFor(workload, policy).replacedBy === "controller")
    return { effect: "waits", why: progress.held };
  const { id, source, keys } = dependency;
  const reload = chooseReload([{ id, how: "edited", source, keys: keys ?? source.keys }], workload, policy);
  if (reload?.strategy) return { effect: "reloads", why: selectedBy };
  if (reload) return { effect: settings.reloadFallback === "stale" ? "waits" : "restarts", why: reload.whyNot };
  const proviso = unmountedOf(dependency) ? ", if an injected container mounts it" : "";
  return { effect: "restarts", why: selectedBy + proviso };
}
