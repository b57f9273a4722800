import { templateOf, toWorkload } from "../core/kinds/workload.ts";
import { settingKeys } from "../core/model/names.ts";
import type { KubeObject } from "../core/model/objects.ts";
import type { Outcome } from "../core/model/outcome.ts";
import type { SelectionPolicy } from "../core/model/policy.ts";
import { contentOf, noSources, type Reference, type SourceId, type Sources, type Write } from "../core/model/source.ts";
import { idOf, pathOf } from "../core/model/workload.ts";
import { dependenciesOf, type Dependency, type DependencyStatus, isUsed } from "../core/selection/dependencies.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { referencesOf } from "../core/selection/references.ts";
import { addressOf, type Api } from "../kube/api.ts";
import type { WorkloadAddress } from "../snapshot/workloads.ts";
import { compareText, unique } from "../util/lists.ts";
import type { Context } from "./context.ts";
import { previewPass } from "./pass.ts";
import { toOutcome } from "./result.ts";

export interface Explanation {
  sources: { id: SourceId; selectedBy: string[]; keys: string[]; allKeys: boolean; written?: Write }[];
  passedOver: { id: SourceId; why: string }[];
  /** Rules and names that come to nothing, which is what a typing mistake looks like. */
  matchNothing: string[];
}

/** Previews a pass over the workload's namespace, since its neighbours decide its place in the queue. */
export async function explainWorkload(
  context: Context,
  address: WorkloadAddress,
): Promise<{ outcome: Outcome; explanation: Explanation; errors: string[] }> {
  const { kind, namespace, name } = address;
  const path = pathOf({ kind: kind.name, namespace, name });
  let seen: { workload?: ManagedWorkload; sources?: Sources } = {};
  const { outcomes, errors } = await previewPass({
    ...context,
    scope: { ...context.scope, namespaces: [namespace] },
    warnOnce(message) {
      const isAboutNeighbour = message.startsWith(`${namespace}/`) && !message.startsWith(`${path}:`);
      if (!isAboutNeighbour) context.warnOnce(message);
    },
    onSnapshot(workloads, sources) {
      seen = { workload: workloads.find((each) => pathOf(idOf(each)) === path), sources: sources.get(namespace) };
    },
  });
  // The workload may be in a list that could not be read.
  if (!seen.workload && errors.length > 0) throw new Error(errors[0]);

  const workload = seen.workload ?? (await readUnmanaged(context.api, address));
  const outcome =
    outcomes.find((each) => pathOf(each) === path) ??
    toOutcome({ workload, verdict: { outcome: "current", cause: { type: "not-opted-in" }, changed: [] } });
  const neighbours = outcomes.map((each) => `${each.kind}/${each.name}`);
  return { outcome, errors, explanation: explain(workload, seen.sources ?? noSources(), neighbours, context.policy) };
}

/** A workload that no pass looks at. That is the most common answer to "why was this not restarted?". */
async function readUnmanaged(api: Api, address: WorkloadAddress): Promise<ManagedWorkload> {
  const { kind } = address;
  const object = await api.get<KubeObject>(addressOf(address));
  if (!object) throw new Error(`${pathOf({ ...address, kind: kind.name })} does not exist`);
  const references = referencesOf(templateOf(kind, object).spec);
  return { ...toWorkload(kind, object), references, rules: { all: [], excluded: new Set() }, settings: {} };
}

/** `neighbours` are the namespace's workloads that opted in, as `Kind/name`. */
function explain(
  workload: ManagedWorkload,
  sources: Sources,
  neighbours: string[],
  policy: SelectionPolicy,
): Explanation {
  const dependencies = dependenciesOf(workload, sources, policy)
    .filter(({ status }) => status !== "unshared")
    .sort((a, b) => compareText(a.id, b.id));
  const unchosen = workload.references.filter(({ id }) => !dependencies.some((each) => each.id === id));
  return {
    sources: dependencies.filter(isUsed).map(({ id, rules, keys, source }) => ({
      id,
      selectedBy: rules.map(({ origin }) => origin),
      keys: keys ?? source.keys,
      allKeys: keys === undefined,
      written: contentOf(source, keys).written,
    })),
    passedOver: [
      ...dependencies.filter((each) => !isUsed(each)).map((each) => ({ id: each.id, why: whyUnused(each, policy) })),
      ...unchosen.map((reference) => ({ id: reference.id, why: whyUnchosen(reference, workload, policy) })),
    ],
    matchNothing: matchNothing(workload, dependencies, neighbours, policy),
  };
}

function whyUnused({ status, kind, reference }: Dependency, { keys }: SelectionPolicy): string {
  const reasons: Record<Exclude<DependencyStatus, "used" | "unshared">, string> = {
    absent: reference?.required ? "it is required, and does not exist" : "it is optional, and does not exist",
    ignored: `it has ${keys.ignore}`,
    excluded: `it is listed in ${keys.perKind[kind].exclude}`,
    hidden: "it is outside --resource-label-selector, or is Helm's or Restamp's own",
  };
  return reasons[status as Exclude<DependencyStatus, "used" | "unshared">];
}

function whyUnchosen(
  { kind, consumed }: Reference,
  { rules, invalid }: ManagedWorkload,
  policy: SelectionPolicy,
): string {
  if (invalid) return "no rule applies while an annotation is invalid";
  if (!policy.sourceKinds.includes(kind)) return `every ${kind} is out of scope`;
  if (!consumed) return "a storage credential counts only when it is named";
  const searches = rules.all.some((rule) => rule.kind === kind && rule.type === "search");
  return searches ? `it lacks ${policy.keys.match}` : "the pod uses it, but no rule selects it";
}

function matchNothing(
  { rules, settings, references }: ManagedWorkload,
  dependencies: Dependency[],
  neighbours: string[],
  { keys, sourceKinds }: SelectionPolicy,
): string[] {
  const matched = new Set(dependencies.flatMap((each) => each.rules.map(({ origin }) => origin)));
  const unmatched = rules.all
    .filter(({ type, kind }) => (type === "name" || type === "label") && sourceKinds.includes(kind))
    .map(({ origin }) => origin)
    .filter((origin) => !matched.has(origin));
  const unusedExcludes = sourceKinds.flatMap((kind) =>
    [...rules.excluded]
      .filter((id) => id.startsWith(`${kind}/`) && ![...dependencies, ...references].some((each) => each.id === id))
      .map((id) => `${keys.perKind[kind].exclude}: ${id.slice(kind.length + 1)}`),
  );
  const unmanaged = (settings.after ?? []).filter((ref) => !neighbours.includes(ref));
  return [...unique(unmatched), ...unusedExcludes, ...unmanaged.map((ref) => `${settingKeys.after}: ${ref}`)];
}
