import pMap from "p-map";
import { deployment } from "../core/kinds/apps.ts";
import { templateOf } from "../core/kinds/workload.ts";
import type { KubeObject } from "../core/model/objects.ts";
import type { RuleTarget } from "../core/model/policy.ts";
import { providerClass, type SourceKind, sourceKinds } from "../core/model/source.ts";
import { idOf, type Kind, pathOf } from "../core/model/workload.ts";
import { freezesInForce } from "../core/pacing/freeze.ts";
import { resumeCommand } from "../core/pacing/halt.ts";
import { describeHalt } from "../core/pacing/halts.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { notRerunAdvice, whyNotRerun } from "../core/selection/settings.ts";
import { UnreachableError } from "../kube/errors.ts";
import { readLease } from "../kube/lease.ts";
import { listInScope, listScopeOf } from "../observe/reader.ts";
import type { Context } from "../pass/context.ts";
import type { PassResult } from "../pass/result.ts";
import { previewPass } from "../pass/turn.ts";
import { DamagedStateError } from "../state/entry.ts";
import { readHistory } from "../state/history.ts";
import { findInstalls, shippedLabel } from "../state/install.ts";
import { settingsEntry } from "../state/settings.ts";
import { StateStore } from "../state/state-store.ts";
import { freezesEntry, pacingEntry } from "../state/state.ts";
import { formatDuration, minute } from "../util/duration.ts";
import { messageOf } from "../util/errors.ts";
import { abridged, isoTime } from "../util/text.ts";
import { findUnusableChecks } from "./checks.ts";
import { type Finding, type Found, problem, unchecked } from "./finding.ts";
import { checkPins } from "./pins.ts";
import { checkRights, shippedInstall } from "./rights.ts";
import { statusOf } from "./status.ts";

const shadowNote: Found = {
  level: "note",
  what: "this is a shadow run, which restarts nothing and leaves no record of its passes",
  fix: "restamp history --compare",
};

/** The same as the shipped alert. */
const longestPause = 15 * minute;

/** `isNarrowed` says that the user's own flags limit the scope. */
export async function examine(given: Context, isNarrowed: boolean): Promise<Finding[]> {
  const warnings = new Set<string>();
  const context = { ...given, warnOnce: (message: string) => void warnings.add(message) };
  const quiet = { ...given, warnOnce: () => undefined };
  const preview = previewPass(context);
  const everyWorkload = context.openView({ ...quiet, keepsUnmanaged: true }).then((view) => view.workloads());
  const install = shippedInstall(quiet);
  const isShadow = install.then(
    (found) => found?.isShadow === true,
    () => false,
  );
  // Each check awaits what it needs, and reports a failure as its own.
  for (const shared of [preview, everyWorkload, install]) shared.catch(() => undefined);

  const checks: Record<Finding["check"], () => Promise<Found[]>> = {
    state: () => checkState(quiet),
    rights: async () => checkRights(quiet, await install),
    passes: async () => ((await isShadow) ? [shadowNote] : checkPasses(quiet)),
    rivals: async () => checkRivals(quiet, await preview, await isShadow),
    annotations: async () => checkAnnotations(await preview, warnings),
    rules: async () => checkRules(quiet, (await everyWorkload).workloads, isNarrowed),
    halts: async () => checkHalts(await preview),
    tasks: async () => checkTasks(quiet, (await everyWorkload).workloads),
    pins: async () => ((await isShadow) ? [] : checkPins(quiet, await preview)),
    checks: async () => findUnusableChecks(quiet, (await everyWorkload).workloads),
    unmanaged: async () => checkUnmanaged(quiet, await preview),
  };
  const run = async ([check, find]: [string, () => Promise<Found[]>]): Promise<Finding[]> => {
    const found = await find().catch((error: unknown) => {
      if (error instanceof UnreachableError) throw error;
      return [unchecked(messageOf(error))];
    });
    return found.map((each) => ({ check: check as Finding["check"], ...each }));
  };
  return (await pMap(Object.entries(checks), run, { concurrency: 2 })).flat();
}

async function checkState({ api, stateNamespace }: Context): Promise<Found[]> {
  try {
    const store = await StateStore.open(api, stateNamespace);
    for (const entry of [pacingEntry, settingsEntry]) store.read<unknown>(entry);
    const freezes = freezesInForce(store.read(freezesEntry), api.now());
    await readHistory(api, stateNamespace);
    return freezes.map(({ namespace, reason, at }) => ({
      level: "note",
      what: `${namespace ?? "the cluster"} has been frozen since ${isoTime(at)}: ${reason}`,
      fix: `restamp unfreeze${namespace ? ` -n ${namespace}` : ""}`,
    }));
  } catch (error) {
    if (error instanceof DamagedStateError) return [problem(error.problem, error.remedy)];
    throw error;
  }
}

function checkHalts({ halts, stateNamespace }: PassResult): Found[] {
  return halts.map((halt) => ({
    level: "note",
    what: `halted: ${describeHalt(halt)}`,
    fix: `Correct the source, or: ${resumeCommand(halt, stateNamespace)}`,
  }));
}

function checkTasks({ policy }: Context, workloads: ManagedWorkload[]): Found[] {
  const silent = workloads.filter(
    (each) => !each.unmanaged && each.settings.rerun === undefined && whyNotRerun(each, policy) === "not-asked",
  );
  return silent.map((each) => ({
    level: "note",
    what: `${pathOf(idOf(each))} is not run when its config changes`,
    fix: notRerunAdvice,
  }));
}

async function checkPasses({ api, stateNamespace }: Context): Promise<Found[]> {
  const { renewedAt, isForbidden } = await readLease(api, stateNamespace);
  if (isForbidden) return [unchecked(`cannot get the Lease ${stateNamespace}/restamp`)];
  if (renewedAt !== undefined && api.now() - renewedAt <= longestPause) return [];
  const what =
    renewedAt === undefined
      ? "no pass has been made"
      : `the last pass was ${formatDuration(api.now() - renewedAt)} ago`;
  return [problem(what, `Look at its pods: kubectl -n ${stateNamespace} get pods,cronjobs -l ${shippedLabel}`)];
}

const rivalImages: [name: string, image: RegExp][] = [
  ["Reloader", /stakater\/reloader\b/],
  ["Wave", /(wave-k8s|pusher)\/wave\b/],
];

async function checkRivals(
  { api, stateNamespace }: Context,
  { outcomes }: PassResult,
  isShadow: boolean,
): Promise<Found[]> {
  const controllers = await api.list({ resource: deployment.resource }, (object: KubeObject) => {
    const images = templateOf(deployment, object).spec?.containers?.map(({ image = "" }) => image) ?? [];
    const rival = rivalImages.find(([, pattern]) => images.some((image) => pattern.test(image)))?.[0];
    const isRunning = (deployment as Kind).progress(object).wanted > 0;
    const { namespace, name } = object.metadata;
    const fix = `Both restart the workloads that they share. kubectl -n ${namespace} scale deployment ${name} --replicas 0`;
    return rival && isRunning ? problem(`${rival} runs as ${namespace}/Deployment/${name}`, fix) : undefined;
  });
  const others = (await findInstalls(api)).filter((namespace) => namespace !== stateNamespace);
  const contested = outcomes.filter(({ cause }) => cause === "other-install").map(pathOf);
  const separate = "Give the installs scopes that do not overlap, or remove one";
  return [
    ...(isShadow ? [] : controllers),
    ...(contested.length > 0
      ? [problem(`an install with other flags has stamped ${abridged(contested)}`, separate)]
      : []),
    ...(others.length > 0
      ? [{ ...problem(`Restamp is also installed in ${abridged(others)}`, separate), level: "note" as const }]
      : []),
  ];
}

function checkAnnotations({ outcomes, errors }: PassResult, warnings: Set<string>): Found[] {
  const aboutObjects = [...warnings].filter(
    (text) => /^[a-z0-9-]+\/\w+\/\S+: /.test(text) && !text.includes("other selection flags"),
  );
  const invalid = outcomes
    .filter(({ outcome }) => outcome === "invalid")
    .map((each) => `${pathOf(each)}: ${each.reason}`);
  return [
    ...[...aboutObjects, ...invalid].map((what) => problem(what, "Correct the annotation")),
    ...errors.map(unchecked),
  ];
}

async function checkRules(context: Context, workloads: ManagedWorkload[], isNarrowed: boolean): Promise<Found[]> {
  const { api, policy } = context;
  const { central } = policy;
  if (!central) return [];
  const mistakes = central.warnings.map((what) => problem(what, "Correct the rules file"));
  if (isNarrowed) {
    const what = "rules that match nothing are not looked for in a part of the install's scope";
    return [...mistakes, { level: "unchecked", what, fix: "Run doctor without scope flags" }];
  }
  const scope = await listScopeOf(context);
  const kinds = policy.sourceKinds.filter((kind) => kind !== providerClass);
  const list = (kind: SourceKind): Promise<RuleTarget[]> =>
    listInScope(api, scope, { resource: sourceKinds[kind], metadataOnly: true }, ({ metadata }) => ({
      kind,
      namespace: metadata.namespace!,
      name: metadata.name,
      labels: metadata.labels,
    }));
  const sources = (await Promise.all(kinds.map(list))).flat();
  const targets = workloads.map((workload) => ({ ...idOf(workload), labels: workload.labels }));
  const idle = [...central.unmatched("workloads", targets), ...central.unmatched("sources", sources)].map((rule) =>
    problem(`the rule ${rule} matches nothing`, "Correct its patterns, which must match whole names, or remove it"),
  );
  return [...mistakes, ...idle];
}

async function checkUnmanaged(context: Context, { outcomes }: PassResult): Promise<Found[]> {
  const managed = new Set(outcomes.map(pathOf));
  const all = await previewPass({ ...context, policy: { ...context.policy, autoReloadAll: true } });
  const stale = all.outcomes.map(statusOf).filter((each) => each.staleness && !managed.has(pathOf(each)));
  return stale.map((each) => ({
    level: "note",
    what: `${pathOf(each)} has not opted in, and has pods from before the last write to ${abridged(each.changed)}`,
    fix: `If that changed its data, restart it. To keep it current, annotate it with ${context.policy.keys.auto}=true`,
  }));
}
