import { groupBy, unique } from "../../util/lists.ts";
import { describeFailure, type Note } from "../model/causes.ts";
import { type Exposure, exposureOf } from "../model/change.ts";
import { localId, type SourceId } from "../model/source.ts";
import { type Pod, refOf } from "../model/workload.ts";
import { deferredRestartOf } from "../stamp/state.ts";
import { type Decision, defer, withNote } from "../verdict/decision.ts";
import { lastReadConfigAt } from "../verdict/pod-age.ts";
import type { PacingContext } from "./gate.ts";
import { bringsHalted, type Halt, isInForce, sourceNamespaceOf } from "./halts.ts";

/** Without a canary, one namespace's failure may be its own doing, and does not stop the others. */
const namespacesToHaltCopies = 2;

/** Keeps a version of a source that broke one workload from those that are still waiting for it. */
export function haltGate(decisions: Decision[], context: PacingContext): Decision[] {
  const halts = context.halts.filter(({ liftedAt }) => liftedAt === undefined);
  if (!context.policy.haltOnFailure || halts.length === 0) return decisions;

  const bySource = groupBy(halts, ({ source }) => localId(source));
  return decisions.map((decision) => {
    for (const exposure of exposuresIn(decision)) {
      const found = haltsOn(
        exposure,
        decision.workload.namespace,
        bySource.get(localId(exposure.id)) ?? [],
        context.key,
      );
      if (found.length > 0 && !isTryingFix(decision, found)) return halted(decision, exposure.id, found, context);
    }
    return decision;
  });
}

/**
 * It failed on two sources at once, and one has been corrected. Its evictions go on, since only they can show that the
 * other was not at fault.
 */
function isTryingFix({ workload, eviction, rollout }: Decision, halts: Halt[]): boolean {
  const isOwn = (halt: Halt): boolean => halt.namespace === workload.namespace && halt.workload === refOf(workload);
  return eviction !== undefined && halts.some((halt) => isOwn(halt) && halt.at <= rollout!.state.at);
}

/** The halts that keep this from a workload in this namespace. */
function haltsOn(exposure: Exposure, namespace: string, halts: Halt[], key: Uint8Array | undefined): Halt[] {
  const matching = halts.filter((halt) => bringsHalted(exposure, halt, key));
  const home = sourceNamespaceOf({ source: exposure.id, namespace });
  const here = matching.filter((halt) => sourceNamespaceOf(halt) === home && isInForce(halt));
  if (here.length > 0) return here;
  const elsewhere = matching.filter((halt) => sourceNamespaceOf(halt) !== home && halt.version?.shared);
  const isWidespread = unique(elsewhere.map((halt) => halt.namespace)).length >= namespacesToHaltCopies;
  return isWidespread ? elsewhere : elsewhere.filter(({ coversCopies }) => coversCopies);
}

/** A workload that was rolled back, or that rejected a reload, gets that config again from a restart for any other reason. */
function exposuresIn({ restart, eviction, rollout }: Decision): Exposure[] {
  if (eviction) return eviction.unblocks ? [] : rollout!.sources;
  if (!restart) return [];
  const keptOldPods =
    (rollout?.undone || rollout?.state.strategy.inPlace) &&
    rollout.state.type === "failed" &&
    Boolean(rollout.stalePods?.length);
  return [...restart.changes.map(exposureOf), ...(keptOldPods ? rollout.sources : [])];
}

function halted(decision: Decision, source: SourceId, halts: Halt[], { stateNamespace }: PacingContext): Decision {
  const { workload, restart } = decision;
  const first = halts[0]!;
  const { keys } = first;
  // A report or Event in one namespace says nothing about another's workloads.
  const here = halts.filter(({ namespace }) => namespace === workload.namespace);
  const blocked = defer(decision, {
    type: "halted",
    source,
    keys,
    failed: unique(here.map((halt) => `${halt.namespace}/${halt.workload}`)),
    how: describeFailure(here[0] ?? { failure: first.failure }),
    command: resumeCommand({ source, namespace: workload.namespace }, first.keptBy?.namespace ?? stateNamespace),
  });

  const pods = readSince(source, decision).map(({ name }) => name);
  const notes: Note[] = [
    ...(restart && pods.length > 0 ? [{ type: "read-anyway", pods } as const] : []),
    ...(first.version && !first.version.shared ? [{ type: "one-object" } as const] : []),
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
function readSince(id: SourceId, { restart, stamp }: Decision): Pod[] {
  const pending = deferredRestartOf(stamp);
  const changedAt = restart?.changes.find((change) => change.id === id)?.writtenAt?.at ?? pending?.since ?? Infinity;
  return (restart?.pods ?? []).filter((pod) => lastReadConfigAt(pod) > changedAt);
}
