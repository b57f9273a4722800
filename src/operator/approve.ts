import { approvalEntry } from "../core/history/entries.ts";
import { reasonOf } from "../core/model/causes.ts";
import { namesOf } from "../core/model/change.ts";
import type { SourceId } from "../core/model/source.ts";
import { idOf, pathOf, refOf } from "../core/model/workload.ts";
import type { Approval } from "../core/pacing/approval.ts";
import { type Freeze, freezesInForce, freezesOver } from "../core/pacing/freeze.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { decodeStamp, stampIn } from "../core/stamp/codec.ts";
import type { ChangeRecord } from "../core/stamp/schema.ts";
import { deferredRestartOf, type Stamp } from "../core/stamp/state.ts";
import { chooseAction } from "../core/verdict/action.ts";
import { diff, select } from "../core/verdict/drift.ts";
import { findStalePods } from "../core/verdict/stale-pods.ts";
import { whoAmI } from "../kube/access.ts";
import { readAnyWorkload, type WorkloadAddress } from "../observe/workloads.ts";
import { approvalsEntry, freezesEntry } from "../state/brakes.ts";
import { changeState, StateStore } from "../state/state-store.ts";
import { type Context, withLease } from "../pass/context.ts";

export interface Approved {
  approval: Approval;
  /** What changed, where this user may read the sources. */
  changes?: ChangeRecord[];
  isHeld: boolean;
  /** The freezes that it passes. */
  freezes: Freeze[];
}

/** Lets a held or frozen workload take the change that is waiting now. Throws if there is nothing to approve. */
export async function approve(context: Context, address: WorkloadAddress): Promise<Approved> {
  const { api, stateNamespace, policy } = context;
  const path = pathOf({ ...address, kind: address.kind.name });
  const workload = await readAnyWorkload(context, address);
  if (workload.rules.all.length === 0) throw new Error(`${path} ${workload.invalid ?? "has not opted in"}`);

  const stored = (await StateStore.open(api, stateNamespace)).read(freezesEntry);
  const freezes = freezesOver(address.namespace, freezesInForce(stored, api.now()));
  const isHeld = workload.settings.hold === true;
  if (!isHeld && freezes.length === 0) throw new Error(`${path} is neither held nor frozen, so it needs no approval`);

  const stamp = stampIn(decodeStamp(workload.stampText, { policy, now: api.now() }));
  const { hash, sources, changes } = (await waitingNow(context, workload)) ?? waitingByStamp(stamp, path);
  const approval: Approval = {
    namespace: workload.namespace,
    workload: refOf(workload),
    uid: workload.uid,
    hash,
    after: stamp?.restarts.at(-1) ?? 0,
    freezes: freezes.map(({ at }) => at),
    sources: sources.slice(0, 5),
    by: await whoAmI(api),
    at: api.now(),
  };
  await changeState(context, approvalsEntry, (all) => [...all.filter(({ uid }) => uid !== approval.uid), approval]);
  await context.recordHistory([approvalEntry(approval)]);
  return { approval, changes, isHeld, freezes };
}

interface Waiting {
  hash: string;
  sources: SourceId[];
  changes?: ChangeRecord[];
}

/** Judges the workload as a pass would. `undefined` where this user may not read its sources. */
async function waitingNow(context: Context, workload: ManagedWorkload): Promise<Waiting | undefined> {
  const quiet = { ...context, warnOnce: () => undefined };
  const view = await context.openView(quiet, [workload.namespace]);
  const sources = (await view.sources([workload])).get(workload.namespace)!;
  if (sources.unreadable.size > 0 || sources.shared?.hasFailed) return undefined;

  return withLease({ ...quiet, dryRun: true }, async ({ decisionContext }) => {
    const now = decisionContext();
    const found = diff(select(workload, sources, now.policy), workload.stampText, now);
    const history = found.type === "drifted" ? (await view.histories([found])).get(workload.uid) : undefined;
    const { restart, verdict } = chooseAction(findStalePods(found, history, now), now);
    if (!restart) throw new Error(`no change is waiting for ${pathOf(idOf(workload))}: ${reasonOf(verdict)}`);
    return { hash: restart.token.hash, sources: verdict.changed, changes: restart.records };
  });
}

function waitingByStamp(stamp: Stamp | undefined, path: string): Waiting {
  const pending = deferredRestartOf(stamp);
  if (!pending) throw new Error(`no change is waiting for ${path}, as far as the last pass saw`);
  const hash = pending.type === "first-sight" ? stamp!.hash : pending.to;
  if (!hash)
    throw new Error(`an earlier release noted the change to ${path}; approving it takes the right to read its sources`);
  return { hash, sources: namesOf(pending.sources) };
}
