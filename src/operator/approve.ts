import { approvalEntry } from "../core/history/entries.ts";
import type { CauseLabel } from "../core/model/causes.ts";
import { namesOf } from "../core/model/change.ts";
import { localId, type SourceId } from "../core/model/source.ts";
import { pathOf, refOf, type Workload } from "../core/model/workload.ts";
import type { Approval, Brake } from "../core/pacing/approval.ts";
import { type Freeze, freezesInForce, freezesOver } from "../core/pacing/freeze.ts";
import { type Halt, reportsOf } from "../core/pacing/halts.ts";
import type { State } from "../core/pacing/state.ts";
import { decodeStamp, stampIn } from "../core/stamp/codec.ts";
import type { ChangeRecord } from "../core/stamp/schema.ts";
import { deferredRestartOf } from "../core/stamp/state.ts";
import { whoAmI } from "../kube/access.ts";
import { readAnyWorkload, type WorkloadAddress } from "../observe/workloads.ts";
import type { Context } from "../pass/context.ts";
import type { PassOutcome } from "../pass/result.ts";
import { previewPass } from "../pass/turn.ts";
import { StateStore } from "../state/state-store.ts";
import { approvalsEntry, mostApprovals, pacingEntry } from "../state/state.ts";
import { unique } from "../util/lists.ts";
import { changeStored } from "./state.ts";

export interface Approved {
  approval: Approval;
  /** What changed, where this user may read the sources. */
  changes?: ChangeRecord[];
  /** The freezes that it passes. */
  freezes: Freeze[];
}

/** The restart that a workload waits for. */
interface Waiting extends Pick<Approval, "hash" | "after" | "sources"> {
  changes?: ChangeRecord[];
  /** What keeps it waiting, where this user can see that. */
  cause?: CauseLabel;
  reason?: string;
}

/** Lets one workload take the change that is waiting now, past whatever keeps it back. Throws if nothing does. */
export async function approve(context: Context, address: WorkloadAddress): Promise<Approved> {
  const path = pathOf({ ...address, kind: address.kind.name });
  const workload = await readAnyWorkload(context, address);
  if (workload.rules.all.length === 0) throw new Error(`${path} ${workload.invalid ?? "has not opted in"}`);
  const [state, outcomes] = await Promise.all([readState(context), judgedIn(context, address.namespace)]);
  const waiting = waitingOf(workload, outcomes.get(workload.uid), context);
  if (typeof waiting === "string") throw new Error(`no change is waiting for ${path}${waiting}`);

  const freezes = freezesOver(workload.namespace, freezesInForce(state.freezes, context.api.now()));
  const earlier = state.approvals.find(
    ({ uid, hash, after }) => uid === workload.uid && hash === waiting.hash && after === waiting.after,
  );
  // Each approval passes the first thing in the way, so that lifting a hold never passes a halt unseen.
  const isHeld = workload.settings.hold === true && !earlier?.passes.includes("hold");
  const isFrozen = freezes.some(({ at }) => !earlier?.freezes.includes(at));
  const brake = isHeld ? "hold" : isFrozen ? undefined : brakeOf(waiting, workload, state.halts);
  if (!brake && !isFrozen && !earlier)
    throw new Error(`${path} is not held, frozen, halted or behind a wave, so it needs no approval: ${waiting.reason}`);

  // A workload that goes first in spite of a halt has no wave to wait for either.
  const passes = unique<Brake>([
    ...(earlier?.passes ?? []),
    ...(brake === "halt" ? (["halt", "wave"] as const) : brake ? [brake] : []),
  ]);
  const [approval] = await store(context, [{ workload, waiting, passes, freezes }]);
  return { approval: approval!, changes: waiting.changes, freezes };
}

/** Releases every workload in the namespaces whose hold keeps it from this source's change. They still go in waves. */
export async function approveSource(context: Context, id: SourceId): Promise<Approval[]> {
  const quiet = { ...context, warnOnce: () => undefined };
  const { workloads, errors } = await (await context.openView(quiet)).workloads();
  const held = workloads.filter(({ settings }) => settings.hold);
  const outcomes = await judgedIn(context, ...unique(held.map(({ namespace }) => namespace)));
  const grants = held.flatMap((workload): Grant[] => {
    const waiting = waitingOf(workload, outcomes.get(workload.uid), context);
    const isMeant = typeof waiting !== "string" && waiting.sources.some((each) => localId(each) === localId(id));
    return isMeant ? [{ workload, waiting, passes: ["hold"], freezes: [] }] : [];
  });
  if (grants.length === 0) throw new Error(errors[0] ?? `no workload is held for a change to ${id}`);
  if (grants.length > mostApprovals)
    throw new Error(`at most ${mostApprovals} workloads can be approved at once; name fewer namespaces with -n`);
  return store(context, grants);
}

interface Grant {
  workload: Workload;
  waiting: Waiting;
  passes: Brake[];
  freezes: Freeze[];
}

async function store(context: Context, grants: Grant[]): Promise<Approval[]> {
  const by = await whoAmI(context.api);
  const approvals = grants.map(({ workload, waiting: { hash, after, sources }, passes, freezes }): Approval => ({
    namespace: workload.namespace,
    workload: refOf(workload),
    uid: workload.uid,
    hash,
    after,
    freezes: freezes.map(({ at }) => at),
    passes,
    sources: sources.slice(0, 5),
    by,
    at: context.api.now(),
  }));
  const uids = new Set(approvals.map(({ uid }) => uid));
  await changeStored(context, approvalsEntry, (all) =>
    [...all.filter(({ uid }) => !uids.has(uid)), ...approvals].slice(-mostApprovals),
  );
  await context.effects.recordHistory(approvals.map(approvalEntry));
  return approvals;
}

async function readState({ api, stateNamespace }: Context): Promise<State> {
  return (await StateStore.open(api, stateNamespace)).read(pacingEntry);
}

async function judgedIn(context: Context, ...namespaces: string[]): Promise<Map<string | undefined, PassOutcome>> {
  const { outcomes } = await previewPass({
    ...context,
    scope: { ...context.scope, namespaces },
    warnOnce: () => undefined,
  });
  return new Map(outcomes.map((outcome) => [outcome.uid, outcome]));
}

/** From a preview or, where this user may not read the sources or the key, from the stamp. A text says why nothing waits. */
function waitingOf(workload: Workload, outcome: PassOutcome | undefined, { api, policy }: Context): Waiting | string {
  if (outcome?.awaits)
    return { ...outcome.awaits, sources: outcome.changed, cause: outcome.cause, reason: outcome.reason };
  if (outcome && outcome.outcome !== "failed" && outcome.cause !== "no-key") return `: ${outcome.reason}`;
  const stamp = stampIn(decodeStamp(workload.stampText, { policy, now: api.now() }));
  const pending = deferredRestartOf(stamp);
  const hash = pending?.type === "first-sight" ? stamp!.hash : pending?.to;
  return hash
    ? { hash, after: stamp!.restarts.at(-1) ?? 0, sources: namesOf(pending!.sources) }
    : ", as far as the last pass saw";
}

function brakeOf({ cause, sources }: Waiting, { namespace }: Workload, halts: Halt[]): Brake | undefined {
  if (cause) return cause === "halted" ? "halt" : ["canary", "stalled", "stage"].includes(cause) ? "wave" : undefined;
  const isHalted = reportsOf(halts).some(
    (halt) => halt.namespace === namespace && sources.some((id) => localId(id) === localId(halt.source)),
  );
  return isHalted ? "halt" : "wave";
}
