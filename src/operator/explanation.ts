import { settingKeys, sourceNamespacesKey } from "../core/model/names.ts";
import type { CentralAnnotations } from "../core/model/objects.ts";
import type { Outcome } from "../core/model/outcome.ts";
import type { Policy, SelectionPolicy } from "../core/model/policy.ts";
import { contentOf, noSources, type Reference, type SourceId, type Sources, type Write } from "../core/model/source.ts";
import { idOf, pathOf } from "../core/model/workload.ts";
import { whyNeverPinned, whyNotPinned } from "../core/pins/pinnable.ts";
import {
  dependenciesOf,
  type Dependency,
  type DependencyStatus,
  isOnlyReferenced,
  isUsed,
  unreadableFor,
  type UsedDependency,
} from "../core/selection/dependencies.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import type { Rule } from "../core/selection/rules.ts";
import { decodeStamp, stampIn } from "../core/stamp/codec.ts";
import type { LastRestart } from "../core/stamp/schema.ts";
import { noAction } from "../core/verdict/decision.ts";
import { chooseReload } from "../core/verdict/reload.ts";
import { listScopeOf } from "../observe/reader.ts";
import type { ClusterView } from "../observe/view.ts";
import { readAnyWorkload, type WorkloadAddress } from "../observe/workloads.ts";
import type { Context } from "../pass/context.ts";
import { toOutcome } from "../pass/result.ts";
import { previewPass } from "../pass/turn.ts";
import { compareText, unique } from "../util/lists.ts";
import { type LiveCheck, liveChecks } from "./checks.ts";

export interface Explanation {
  lastRestart?: LastRestart;
  checks?: LiveCheck[];
  /** The annotations that it has from central rules. */
  rules: { annotation: string; value: string; rule: string }[];
  sources: {
    id: SourceId;
    selectedBy: string[];
    keys: string[];
    allKeys: boolean;
    written?: Write;
    onChange?: string;
    /** With `--pin`: `yes`, or why not. */
    pinned?: string;
  }[];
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
  const seen: { workload?: ManagedWorkload; sources?: Sources } = {};
  const outOfScope = await whyOutOfScope(context, namespace);
  const { outcomes, errors } = outOfScope
    ? { outcomes: [], errors: [] }
    : await previewPass({
        ...context,
        scope: { ...context.scope, namespaces: [namespace] },
        warnOnce(message) {
          const isAboutNeighbour = message.startsWith(`${namespace}/`) && !message.startsWith(`${path}:`);
          if (!isAboutNeighbour) context.warnOnce(message);
        },
        async openView(...where) {
          const view = await context.openView(...where);
          const sources: ClusterView["sources"] = async (workloads) => {
            const found = await view.sources(workloads);
            seen.workload ??= workloads.find((each) => pathOf(idOf(each)) === path);
            seen.sources ??= found.get(namespace);
            return found;
          };
          return { ...view, sources };
        },
      });
  // The workload may be in a list that could not be read.
  if (!seen.workload && errors.length > 0) throw new Error(errors[0]);

  const workload = seen.workload ?? (await readAnyWorkload(context, address));
  const why = outOfScope ?? workload.unmanaged ?? "it is only the workloadRef of a Rollout";
  const outcome =
    outcomes.find((each) => pathOf(each) === path) ??
    toOutcome({
      workload,
      seen: { restarts: [] },
      action: noAction,
      verdict: { outcome: "current", cause: { type: "not-opted-in", why }, changed: [] },
    });
  const neighbours = outcomes.map((each) => `${each.kind}/${each.name}`);
  const judged = seen.workload ?? { ...workload, rules: { all: [], excluded: new Set<string>() }, unmanaged: why };
  const lastRestart = stampIn(
    decodeStamp(workload.stampText, { policy: context.policy, now: context.api.now() }),
  )?.last;
  const explanation = { lastRestart, ...explain(judged, seen.sources ?? noSources(), neighbours, context.policy) };
  return { outcome, errors, explanation: { ...explanation, checks: await liveChecks(context, judged) } };
}

async function whyOutOfScope(context: Context, namespace: string): Promise<string | undefined> {
  const { ignoredNamespaces, sourceNamespaces: covered } = context.scope;
  if (ignoredNamespaces.includes(namespace)) return "its namespace is in --namespaces-to-ignore";
  if (covered && !covered.includes(namespace)) return "its namespace is not among the install's --namespaces";
  const scope = await listScopeOf({ ...context, scope: { ...context.scope, namespaces: [namespace] } });
  return scope.includes(namespace) ? undefined : "its namespace is outside --namespace-selector";
}

/** `neighbours` are the namespace's workloads that opted in, as `Kind/name`. */
function explain(workload: ManagedWorkload, sources: Sources, neighbours: string[], policy: Policy): Explanation {
  const whyUnpinned = ({ source, reference }: UsedDependency): string => {
    const why = whyNeverPinned(workload, policy) ?? whyNotPinned(source, reference, policy, true);
    return why ? `no: ${why}` : "yes";
  };
  const dependencies = dependenciesOf(workload, sources, policy)
    .filter(({ status }) => status !== "unshared")
    .sort((a, b) => compareText(a.id, b.id));
  const unchosen = workload.references.filter(({ id }) => !dependencies.some((each) => each.id === id));
  // A source that could not be read is missing from `found`, just as one that does not exist.
  const whyUnread = ({ id, kind, status }: Dependency): string | undefined => {
    const error = status === "absent" ? (sources.unreadable.get(id) ?? sources.unreadable.get(kind)) : undefined;
    return error && `it cannot be read: ${error}`;
  };
  return {
    rules: [
      ...centralOf(workload),
      ...dependencies.flatMap(({ id, source }) =>
        centralOf(source).map((each) => ({ ...each, annotation: `${each.annotation} on ${id}` })),
      ),
    ],
    sources: dependencies.filter(isUsed).map((dependency) => {
      const { id, rules, source, reference } = dependency;
      const keys = (isOnlyReferenced(dependency) ? reference?.visible : undefined) ?? dependency.keys;
      const reload = chooseReload([{ id, how: "edited", source, keys: keys ?? source.keys }], workload, policy);
      return {
        id,
        selectedBy: rules.map(({ origin }) => origin),
        keys: keys ?? source.keys,
        allKeys: keys === undefined,
        pinned: policy.pin ? whyUnpinned(dependency) : undefined,
        onChange:
          reload &&
          (reload.strategy
            ? "reloads"
            : `${workload.settings.reloadFallback === "stale" ? "stale" : "restarts"}: ${reload.whyNot}`),
        written: contentOf(source, dependency.keys).written,
      };
    }),
    passedOver: [
      ...dependencies
        .filter((each) => !isUsed(each))
        .map((each) => ({ id: each.id, why: whyUnread(each) ?? whyUnused(each, policy) })),
      ...unchosen.map((reference) => ({ id: reference.id, why: whyUnchosen(reference, workload, policy) })),
    ],
    matchNothing: unreadableFor(workload, sources, policy)
      ? []
      : matchNothing(workload, dependencies, neighbours, policy),
  };
}

export function centralOf(object: { central?: CentralAnnotations } | undefined): Explanation["rules"] {
  const { annotations = {}, origins = {} } = object?.central ?? {};
  return Object.entries(annotations).map(([annotation, value]) => ({ annotation, value, rule: origins[annotation]! }));
}

export function whyUnused({ status, kind, reference }: Dependency, { keys }: SelectionPolicy): string {
  const reasons: Record<Exclude<DependencyStatus, "used" | "unshared">, string> = {
    absent: reference?.required ? "it is required, and does not exist" : "it is optional, and does not exist",
    ignored: `it has ${keys.ignore}`,
    excluded: `it is listed in ${keys.perKind[kind].exclude}`,
    unmatched: `it lacks ${keys.match}`,
    hidden: "it is outside --resource-label-selector, or is Helm's or Restamp's own",
  };
  return reasons[status as Exclude<DependencyStatus, "used" | "unshared">];
}

export function whyUnchosen(
  { kind, consumed }: Reference,
  { rules, invalid, unmanaged }: ManagedWorkload,
  policy: SelectionPolicy,
): string {
  if (unmanaged) return unmanaged;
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
  // A rule and its copy for other namespaces are one annotation, which matches if either does.
  const annotationOf = ({ origin }: Rule): string => origin.replace(` (${sourceNamespacesKey})`, "");
  const matched = new Set(dependencies.flatMap((each) => each.rules.map(annotationOf)));
  const unmatched = rules.all
    .filter(({ type, kind }) => (type === "name" || type === "label") && sourceKinds.includes(kind))
    .map(annotationOf)
    .filter((origin) => !matched.has(origin));
  const unusedExcludes = sourceKinds.flatMap((kind) =>
    [...rules.excluded]
      .filter((id) => id.startsWith(`${kind}/`) && ![...dependencies, ...references].some((each) => each.id === id))
      .map((id) => `${keys.perKind[kind].exclude}: ${id.slice(kind.length + 1)}`),
  );
  const unmanaged = (settings.after ?? []).filter((ref) => !neighbours.includes(ref));
  return [...unique(unmatched), ...unusedExcludes, ...unmanaged.map((ref) => `${settingKeys.after}: ${ref}`)];
}
