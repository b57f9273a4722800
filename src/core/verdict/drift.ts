import { minute } from "../../util/duration.ts";
import type { Cause, VerdictData } from "../model/causes.ts";
import type { OutcomeName } from "../model/outcome.ts";
import type { DecisionContext, Policy } from "../model/policy.ts";
import { localId, type Sources, splitSourceId } from "../model/source.ts";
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
import { type DecodedStamp, decodeStamp, stampIn } from "../stamp/codec.ts";
import { isStampMissing, withStampCopy } from "../stamp/copies.ts";
import { compare, type Drift } from "../stamp/diff.ts";
import { keyedIn, sealStamp } from "../stamp/rekey.ts";
import { deferredRestartOf, isAtRest, type Stamp } from "../stamp/state.ts";

// The first half of judging, which needs a workload's sources and stamp but not its pods.

interface Selection {
  workload: ManagedWorkload;
  sources: Sources;
  dependencies: Dependency[];
}

export interface Unchanged {
  type: "unchanged";
  workload: ManagedWorkload;
  hash: string;
  restarts: number[];
  /** What there is to say although nothing changed. */
  cause?: Cause;
  /** When writing its stamp made an admission webhook roll it. */
  admissionRolledAt?: number;
}

export interface Obstructed {
  type: "obstructed";
  workload: ManagedWorkload;
  verdict: VerdictData;
  sources?: Sources;
  stamp?: Stamp;
  /** The stamp as it is stored has digests under a Secret's UID, and `stamp` has them under the key. */
  isSealed?: boolean;
}

/** Its sources differ from its stamp, or an earlier restart is not over. Its pods decide what follows. */
export interface Drifted extends Selection {
  type: "drifted";
  stamp: Stamp | undefined;
  drift: Drift;
}

export type Diff = Unchanged | Obstructed | Drifted;

/** Finds the sources that a workload depends on, and compares them with its stamp. With `needsPods` it is never unchanged. */
export function diff(asRead: ManagedWorkload, sources: Sources, context: DecisionContext, needsPods = false): Diff {
  const { policy, halted } = context;
  const workload = withStampCopy(asRead, context);
  const decoded = decodeStamp(workload.stampCopy ?? workload.stampText, context);
  const stamp = underKey(stampIn(decoded), context);
  const isSealed = stamp !== stampIn(decoded);
  const obstacle = obstacleTo(workload, sources, decoded, context);
  if (obstacle) return { type: "obstructed", workload, sources, verdict: obstacle, stamp, isSealed };

  const dependencies = dependenciesOf(workload, sources, policy);
  const drift = driftOf(stamp, { workload, sources, dependencies }, context);
  const uncompared = stamp && uncomparedIn(stamp, drift, context);
  if (uncompared) return { type: "obstructed", workload, sources, verdict: uncompared, stamp };

  const isUnchanged =
    stamp &&
    !drift.outdated &&
    !isSealed &&
    !needsPods &&
    isAtRest(stamp) &&
    (!workload.stampWoundBack || (workload.stampCameWithIt && isRestored(workload, stamp))) &&
    !isStampMissing(workload) &&
    !(commitsToGit(policy) && hasStrayToken(workload, stamp)) &&
    // Its pods may have got the halted version in some other way, and be failing on it.
    !(halted && dependencies.some(({ id }) => halted.has(localId(id))));
  if (!isUnchanged) return { type: "drifted", workload, sources, dependencies, stamp, drift };

  const unseen = unseenBy(workload, sources);
  const cause: Cause | undefined =
    unseen.length > 0
      ? { type: "unseen", namespaces: unseen }
      : drift.leftToOther
        ? { type: "other-install" }
        : undefined;
  return unchanged(workload, stamp, cause);
}

export function unchanged(workload: ManagedWorkload, stamp: Stamp, cause?: Cause): Unchanged {
  const admissionRolledAt = stamp.admissionRolled ? stamp.recordedAt : undefined;
  return { type: "unchanged", workload, hash: stamp.hash, restarts: stamp.restarts, cause, admissionRolledAt };
}

export function underKey(stamp: Stamp | undefined, { key }: DecisionContext): Stamp | undefined {
  return stamp && key ? sealStamp(stamp, key) : stamp;
}

/** Without the key, nothing is known of the Secrets in a stamp that was made under it. */
function uncomparedIn(
  { recorded }: Stamp,
  drift: Drift,
  { keyError, policy }: DecisionContext,
): VerdictData | undefined {
  if (keyError === undefined) return undefined;
  const secrets = keyedIn(recorded).filter((id) => policy.sourceKinds.includes(splitSourceId(id).kind));
  if (secrets.length === 0) return undefined;
  const changes = drift.changes.filter(({ id }) => !secrets.includes(id));
  return {
    outcome: "blocked",
    cause: { type: "no-key", secrets, error: keyError, hasChanges: changes.length > 0 },
    changes,
    changed: changes.map(({ id }) => id),
  };
}

export function driftOf(stamp: Stamp | undefined, selection: Selection, context: DecisionContext): Drift {
  const { workload, sources, dependencies } = selection;
  return compare(stamp?.recorded, workload.rules, dependencies, context, {
    recordedAt: stamp?.recordedAt,
    isRestored: isRestored(workload, stamp),
    sources,
    references: workload.references,
    pending: deferredRestartOf(stamp)?.sources,
    isContested: isContested(stamp, context),
  });
}

/** The stamp was made for an earlier object, of which this workload is a copy. */
export function isRestored({ createdAt }: Workload, stamp: Stamp | undefined): boolean {
  return stamp !== undefined && stamp.recordedAt < createdAt;
}

/** After a day with no write, assume that a different hash of the flags was this install's own. */
const contestedFor = 24 * 60 * minute;

/** Whether the stamp was lately written with other selection flags. */
export function isContested(stamp: Stamp | undefined, { policy, now }: DecisionContext): boolean {
  const { flags = policy.id, contested = false } = stamp?.recorded ?? {};
  return (contested || flags !== policy.id) && now - stamp!.recordedAt < contestedFor;
}

export function commitsToGit({ delegate }: Policy): boolean {
  return delegate?.outcome === "committed";
}

/** The pod template has a token that the stamp never counted, and that is for other config than the stamp's. */
export function hasStrayToken({ template: { token } }: Workload, { count, hash }: Stamp): boolean {
  return token !== undefined && token.count > count && token.hash !== hash;
}

/** Why the workload must be left alone, if it must. */
function obstacleTo(
  workload: ManagedWorkload,
  sources: Sources,
  decoded: DecodedStamp,
  { policy, install, isGuest }: DecisionContext,
): VerdictData | undefined {
  const verdict = (outcome: OutcomeName, cause: Cause): VerdictData => ({ outcome, cause, changed: [] });
  if (workload.invalid) return verdict("invalid", { type: "annotation", error: workload.invalid });
  if (decoded.type === "newer") return verdict("blocked", { type: "newer-stamp", version: decoded.version });
  const { groups, install: keeper } = stampIn(decoded)?.recorded ?? {};
  if (keeper && isGuest && keeper !== install) return verdict("blocked", { type: "other-lock", install: keeper });

  const error = unreadableFor(workload, sources, policy);
  if (error !== undefined) return verdict("failed", { type: "read", error });
  const missing = missingFor(workload, sources, policy).map(describeMissing);
  if (missing.length > 0) return verdict("blocked", { type: "missing-source", missing });

  // One digest for a whole group cannot be compared with a part of its members.
  const unseen = groups ? unseenBy(workload, sources) : [];
  const isPartial = unseen.some((each) => each !== "*" || sources.shared!.hasFailed);
  return isPartial ? verdict("failed", { type: "unseen", namespaces: unseen }) : undefined;
}
