import { compareText, groupBy, highest, unique } from "../../util/lists.ts";
import { describeFailure, type Note } from "../model/causes.ts";
import { type Exposure, exposuresIn, keysAtStake, keysOverlap } from "../model/change.ts";
import { own } from "../model/objects.ts";
import type { DecisionContext } from "../model/policy.ts";
import { localId, type SourceId } from "../model/source.ts";
import { type Pod, refOf } from "../model/workload.ts";
import { deferredRestartOf } from "../stamp/state.ts";
import { type Decision, defer, restartOf, withNote } from "../verdict/decision.ts";
import { troubleOf } from "../verdict/health.ts";
import { hasByPin, readsLive } from "../verdict/pinned.ts";
import { lastReadConfigAt } from "../verdict/pod-age.ts";
import { failingOf } from "../verdict/rollout-verdict.ts";
import { approvalFor, approveCommand } from "./approval.ts";
import type { PacingContext } from "./gate.ts";
import { copiesCoveredUntil, type Halt, holdsValue, isInForce, sourceNamespaceOf } from "./halts.ts";

/** Without a canary, one namespace's failure may be its own doing, and does not stop the others. */
const namespacesToHaltCopies = 2;

/** Keeps a version of a source that broke one workload from those that are still waiting for it. */
export function haltGate(decisions: Decision[], context: PacingContext): Decision[] {
  const find = haltFinder(context);
  if (!find) return decisions;
  return decisions.map((given) => {
    const decision = withFailing(given, find, context);
    if (approvalFor(decision, context.approvals, "halt")) return decision;
    for (const exposure of exposedBy(decision)) {
      const halts = find(exposure, decision.workload.namespace).filter(
        (halt) => !isTryingFix(decision, exposure, halt, context),
      );
      if (halts.length > 0) return halted(decision, exposure.id, halts, context);
    }
    return decision;
  });
}

/** Notes on each halt the other namespaces in which it keeps a workload waiting, so that reports can show it there. */
export function withCopies(decisions: Decision[], context: PacingContext): Halt[] {
  const { halts, covers, now } = context;
  const find = haltFinder(context);
  if (!find) return halts;
  const blocked = new Map(
    halts.map((halt) => [halt, Object.keys(halt.copies ?? {}).filter((namespace) => !covers(namespace))]),
  );
  for (const { workload, seen } of decisions) {
    for (const halt of exposuresIn(seen.needs?.changes ?? []).flatMap((each) => find(each, workload.namespace))) {
      if (halt.namespace !== workload.namespace) blocked.get(halt)!.push(workload.namespace);
    }
  }
  return halts.map((halt) => {
    const copies = unique(blocked.get(halt)!)
      .sort(compareText)
      .map((namespace) => [namespace, own(halt.copies, namespace) ?? now] as const);
    return { ...halt, copies: copies.length > 0 ? Object.fromEntries(copies) : undefined };
  });
}

/** The halts that keep this from a workload in this namespace. */
type FindHalts = (exposure: Exposure, namespace: string) => Halt[];

function haltFinder({ halts, policy, key, promotions }: PacingContext): FindHalts | undefined {
  const standing = halts.filter(({ liftedAt }) => liftedAt === undefined);
  if (!policy.haltOnFailure || standing.length === 0) return undefined;
  const bySource = groupBy(standing, ({ source }) => localId(source));

  return (exposure, namespace) => {
    const { id, source } = exposure;
    const home = sourceNamespaceOf({ source: id, namespace });
    const brings = (halt: Halt, inDoubt: boolean): boolean =>
      halt.values.some(
        (value) =>
          source && keysOverlap(keysAtStake(exposure), value.keys) && (holdsValue(source, halt, value, key) ?? inDoubt),
      );
    const coversAll = ({ keys, values }: Halt): boolean =>
      values.length === 0 || (!keys && keysOverlap(keysAtStake(exposure), values[0]!.keys));

    const named = bySource.get(localId(id)) ?? [];
    const here = named.filter(
      (halt) => sourceNamespaceOf(halt) === home && isInForce(halt) && (coversAll(halt) || brings(halt, true)),
    );
    if (here.length > 0 || named.length === 0 || promotions.standsAlone(exposure, namespace)) return here;
    const elsewhere = named.filter((halt) => sourceNamespaceOf(halt) !== home && brings(halt, false));
    const isWidespread = unique(elsewhere.map((halt) => halt.namespace)).length >= namespacesToHaltCopies;
    return isWidespread ? elsewhere : elsewhere.filter(({ coversCopies }) => coversCopies);
  };
}

/** A workload that failed may try a source in which anything has changed since. Only that can clear the rest of it. */
function isTryingFix(
  { workload, seen, action }: Decision,
  { source }: Exposure,
  halt: Halt,
  { key }: PacingContext,
): boolean {
  const state = seen.rollout?.state;
  const isOwnHalt = halt.namespace === workload.namespace && halt.workload === refOf(workload);
  const hasFailed = isOwnHalt || state?.type === "failed" || state?.fixes !== undefined;
  if (action.type === "evict") return hasFailed && halt.at <= state!.at;
  const isAsHalted = source
    ? halt.values.length > 0 && halt.values.every((value) => holdsValue(source, halt, value, key))
    : halt.values.length === 0;
  return hasFailed && !isAsHalted;
}

/** A workload that was rolled back, or that rejected a reload, gets that config again from a restart for any other reason. */
function exposedBy({ seen: { rollout }, action }: Decision): Exposure[] {
  if (action.type === "evict") return rollout!.sources;
  if (action.type !== "restart") return [];
  const keptOldPods =
    (rollout?.undone || rollout?.state.strategy.inPlace) &&
    rollout.state.type === "failed" &&
    Boolean(rollout.stalePods?.length);
  return [...exposuresIn(action.changes), ...(keptOldPods ? rollout.sources : [])];
}

function halted(decision: Decision, source: SourceId, halts: Halt[], { stateNamespace }: PacingContext): Decision {
  const { workload } = decision;
  const first = halts[0]!;
  // A report or Event in one namespace says nothing about another's workloads.
  const here = halts.filter(({ namespace }) => namespace === workload.namespace);
  const ends = halts.map((halt) => copiesCoveredUntil(halt) ?? Infinity);
  const blocked = defer(decision, {
    type: "halted",
    source,
    keys: first.keys,
    failed: unique(here.map((halt) => `${halt.namespace}/${halt.workload}`)),
    isByHand: first.rollback !== undefined,
    how: describeFailure(here[0] ?? { failure: first.failure }),
    until: ends.includes(Infinity) ? undefined : highest(ends, 0),
    resume: resumeCommand({ source, namespace: workload.namespace }, stateNamespace),
    approve: here.some((halt) => halt.workload === refOf(workload)) ? undefined : approveCommand(workload),
  });
  const pods = readSince(source, decision).map(({ name }) => name);
  const notes: Note[] = [
    ...(pods.length > 0 ? [{ type: "read-anyway", pods } as const] : []),
    ...(first.byUid ? [{ type: "one-object" } as const] : []),
  ];
  return notes.reduce(withNote, blocked);
}

export function resumeCommand(
  { source, namespace }: Pick<Halt, "source" | "namespace">,
  stateNamespace: string,
): string {
  return `restamp resume ${source.endsWith("*") ? `'${source}'` : source} -n ${namespace} --state-namespace ${stateNamespace}`;
}

/** A halt stops restarts by Restamp. It cannot stop a kubelet from giving the new value to a container that starts. */
function readSince(id: SourceId, decision: Decision): Pod[] {
  const [restart, { stamp, pods = [] }] = [restartOf(decision), decision.seen];
  const changedAt =
    restart?.changes.find((change) => change.id === id)?.writtenAt?.at ?? deferredRestartOf(stamp)?.since;
  return restart ? pods.filter((pod) => readsLive(pod, id) && lastReadConfigAt(pod) > (changedAt ?? Infinity)) : [];
}

/** A pod can get a halted version from a drain, a scale-up or a deploy, and its workload is then failing on it too. */
function withFailing(decision: Decision, find: FindHalts, context: PacingContext): Decision {
  const { workload, seen, verdict } = decision;
  if (failingOf(decision)) return decision;
  for (const exposure of seen.halted ?? []) {
    const [halt] = find(exposure, workload.namespace);
    const pods = halt ? podsOn(halt, exposure, decision, context) : [];
    const failures = pods.flatMap((pod) => troubleOf(pod, context) ?? []);
    if (!failures[0]) continue;
    const failing = { sources: [{ id: exposure.id, keys: halt!.keys }], how: describeFailure(failures[0]) };
    const cause = verdict.outcome === "current" ? ({ type: "rollout-failed", ...failures[0] } as const) : verdict.cause;
    return { ...decision, verdict: { ...verdict, cause, failing } };
  }
  return decision;
}

/** The workload's pods that have read a halted source as it is now. */
export function podsOn(halt: Halt, exposure: Exposure, { seen }: Decision, { key }: DecisionContext): Pod[] {
  const since = Math.min(halt.at, exposure.source!.whole.written?.at ?? Infinity);
  return (seen.pods ?? []).filter((pod) => hasByPin(pod, exposure, { key }) ?? lastReadConfigAt(pod) >= since);
}
