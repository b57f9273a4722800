import { minute } from "../../util/duration.ts";
import type { Cause, VerdictData } from "../model/causes.ts";
import type { OutcomeName } from "../model/outcome.ts";
import type { DecisionContext, Policy, SelectionPolicy } from "../model/policy.ts";
import type { Sources } from "../model/source.ts";
import type { Workload } from "../model/workload.ts";
import {
  dependenciesOf,
  type Dependency,
  describeMissing,
  missingFor,
  unreadableFor,
  unseenBy,
} from "../selection/dependencies.ts";
import type { ManagedWorkload } from "../selection/managed-workload.ts";
import { decodeStamp, stampIn } from "../stamp/codec.ts";
import { compare, type Drift } from "../stamp/diff.ts";
import { isAtRest, type Stamp } from "../stamp/state.ts";

// The steps `select` and `diff`, which need a workload's sources and stamp but not its pods.

export interface Selection {
  workload: ManagedWorkload;
  sources: Sources;
  dependencies: Dependency[];
  /** Why the workload must be left alone, if it must. */
  obstacle?: VerdictData;
}

export interface Unchanged {
  type: "unchanged";
  workload: ManagedWorkload;
  restarts: number[];
  /** What there is to say although nothing changed. */
  cause?: Cause;
  /** When writing its stamp made an admission webhook roll it. */
  rolledAt?: number;
}

export interface Obstructed {
  type: "obstructed";
  workload: ManagedWorkload;
  verdict: VerdictData;
  stamp?: Stamp;
}

/** Its sources differ from its stamp, or an earlier restart is not over. Its pods decide what follows. */
export interface Drifted extends Omit<Selection, "obstacle"> {
  type: "drifted";
  stamp: Stamp | undefined;
  drift: Drift;
}

export type Diff = Unchanged | Obstructed | Drifted;

/** Finds the sources that a workload depends on. */
export function select(workload: ManagedWorkload, sources: Sources, policy: SelectionPolicy): Selection {
  const obstacle = obstacleTo(workload, sources, policy);
  return { workload, sources, obstacle, dependencies: obstacle ? [] : dependenciesOf(workload, sources, policy) };
}

/** Compares those sources with the stamp. */
export function diff(selection: Selection, stampText: string | undefined, context: DecisionContext): Diff {
  const { workload, sources, dependencies, obstacle } = selection;
  const decoded = decodeStamp(stampText, context);
  if (decoded.type === "newer" && !workload.invalid) {
    return obstructed(workload, "blocked", { type: "newer-stamp", version: decoded.version });
  }
  const stamp = stampIn(decoded);
  if (obstacle) return { type: "obstructed", workload, verdict: obstacle, stamp };

  const unseen = unseenBy(workload, sources);
  // One digest for a whole group cannot be compared with a part of its members.
  if (stamp?.recorded.groups && unseen.some((each) => each !== "*" || sources.shared!.hasFailed)) {
    return obstructed(workload, "failed", { type: "unseen", namespaces: unseen }, stamp);
  }
  const drift = driftOf(stamp, selection, context);
  const isUnchanged =
    stamp &&
    !drift.outdated &&
    isAtRest(stamp) &&
    !workload.stampWoundBack &&
    !(commitsToGit(context.policy) && hasStrayToken(workload, stamp));
  if (!isUnchanged) return { type: "drifted", workload, sources, dependencies, stamp, drift };
  const cause: Cause | undefined =
    unseen.length > 0
      ? { type: "unseen", namespaces: unseen }
      : drift.leftToOther
        ? { type: "other-install" }
        : undefined;
  const rolledAt = stamp.rolled ? stamp.recordedAt : undefined;
  return { type: "unchanged", workload, restarts: stamp.restarts, cause, rolledAt };
}

export function driftOf(
  stamp: Stamp | undefined,
  selection: Omit<Selection, "obstacle">,
  context: DecisionContext,
): Drift {
  const { workload, sources, dependencies } = selection;
  return compare(stamp?.recorded, workload.rules, dependencies, context, {
    recordedAt: stamp?.recordedAt,
    sources,
    references: workload.references,
    isContested: isContested(stamp, context),
  });
}

/** After a day with no write, other flags are taken for this install's own earlier ones. */
const contestedFor = 24 * 60 * minute;

/** Whether the stamp was lately written with other selection flags. */
export function isContested(stamp: Stamp | undefined, { policy, now }: DecisionContext): boolean {
  const by = stamp?.recorded.by;
  return by !== undefined && by !== policy.id && now - stamp!.recordedAt < contestedFor;
}

export function obstructed(workload: ManagedWorkload, outcome: OutcomeName, cause: Cause, stamp?: Stamp): Obstructed {
  return { type: "obstructed", workload, verdict: { outcome, cause, changed: [] }, stamp };
}

export function commitsToGit({ delegate }: Policy): boolean {
  return delegate?.outcome === "committed";
}

/** The pod template has a token that the stamp never counted, and that is for other config than the stamp's. */
export function hasStrayToken({ template: { token } }: Workload, { count, hash }: Stamp): boolean {
  return token !== undefined && token.count > count && token.hash !== hash;
}

function obstacleTo(workload: ManagedWorkload, sources: Sources, policy: SelectionPolicy): VerdictData | undefined {
  const verdict = (outcome: OutcomeName, cause: Cause): VerdictData => ({ outcome, cause, changed: [] });
  if (workload.invalid) return verdict("invalid", { type: "annotation", error: workload.invalid });
  const error = unreadableFor(workload, sources, policy);
  if (error !== undefined) return verdict("failed", { type: "read", error });
  const missing = missingFor(workload, sources, policy).map(describeMissing);
  return missing.length > 0 ? verdict("blocked", { type: "missing-source", missing }) : undefined;
}
