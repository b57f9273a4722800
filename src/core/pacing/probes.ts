import { minute, second } from "../../util/duration.ts";
import { groupBy, lowest } from "../../util/lists.ts";
import { exposuresIn } from "../model/change.ts";
import type { Check } from "../model/check.ts";
import type { DecisionContext } from "../model/policy.ts";
import { localId } from "../model/source.ts";
import type { Pod } from "../model/workload.ts";
import type { ManagedWorkload } from "../selection/managed-workload.ts";
import { activeChecks, provesFrom, readingId, stateOf } from "../verdict/checks.ts";
import { type Decision, defer, restartOf } from "../verdict/decision.ts";
import { podsOtherThan } from "../verdict/rollout.ts";

// The readings that later passes need. A pass holds the Lease, so it only asks for them.

export interface Probe {
  id: string;
  check: Check;
  workload: ManagedWorkload;
  /** Absent where the pass had no need to read them. */
  pods?: Pod[];
  dueAt: number;
  /** This process has no reading of it yet, so even a single run stays for one. */
  isFirst: boolean;
  /** Consumers that wait for the same source and have this check. They are read only after a failure. */
  peers: Peer[];
}

export interface Peer {
  workload: ManagedWorkload;
  /** Its pods from before this time have the old value. */
  changedAt: number;
}

const mostPeers = 3;

/** It comes after the waves and the budget, so only a workload whose turn has come is read. */
export function baselineGate(decisions: Decision[], { readings, now }: DecisionContext): Decision[] {
  if (!readings) return decisions;
  return decisions.map((decision) => {
    const unread = restartOf(decision)?.origin.checks?.filter(({ before }) => !before) ?? [];
    const cause = { type: "checking", checks: unread.map(({ name }) => name) } as const;
    return unread.length > 0 ? defer(decision, cause, now + second) : decision;
  });
}

export function probesOf(decisions: Decision[], { readings, now }: DecisionContext): Probe[] {
  const checked = readings ? decisions.filter(({ workload }) => workload.settings.checks) : [];
  const waiting = groupBy(checked.flatMap(asPeer), ({ source }) => source);

  return checked.flatMap(({ workload, seen: { rollout, pods }, verdict: { cause } }): Probe[] => {
    if (cause.type === "checking") {
      return workload.settings
        .checks!.filter(({ name }) => cause.checks.includes(name))
        .map((check) => ({
          id: readingId(workload, check),
          check,
          workload,
          pods,
          dueAt: now,
          isFirst: true,
          peers: [],
        }));
    }
    if (!rollout) return [];
    const { state, stalePods, sources } = rollout;
    const isNear = (peer: Peer): number => Number(peer.workload.namespace === workload.namespace);
    return activeChecks(state, workload).map((check) => {
      const id = readingId(workload, check, state);
      const [last, { result, at = 0 }] = [readings!.get(id)?.at, stateOf(check, state)];
      const interval = state.type === "failed" ? Math.max(check.interval, minute) : check.interval;
      const next = Math.max(last ?? 0, result === "fail" ? at : 0) + interval;
      const peers = (state.type === "failed" ? [] : sources)
        .flatMap((source) => waiting.get(localId(source.id)) ?? [])
        .filter((peer) => peer.workload !== workload && peer.workload.settings.checks!.includes(check))
        .sort((a, b) => isNear(b) - isNear(a));
      return {
        id,
        check,
        workload,
        pods: podsOtherThan(pods, stalePods),
        dueAt: (last ?? Infinity) < provesFrom(state) ? Math.min(next, provesFrom(state)) : next,
        isFirst: last === undefined,
        peers: peers.slice(0, mostPeers),
      };
    });
  });
}

/** A consumer with a rollout of its own under way says nothing about the old value. */
function asPeer({ workload, seen: { needs, rollout } }: Decision): (Peer & { source: string })[] {
  if (!needs || (rollout && rollout.phase !== "watching")) return [];
  const writes = needs.changes.map(({ writtenAt }) => writtenAt?.at ?? needs.pendingSince);
  const changedAt = lowest(writes, 0);
  return exposuresIn(needs.changes).map(({ id }) => ({ workload, changedAt, source: localId(id) }));
}
