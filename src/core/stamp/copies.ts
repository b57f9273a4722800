import { minute } from "../../util/duration.ts";
import { groupBy } from "../../util/lists.ts";
import type { DecisionContext } from "../model/policy.ts";
import type { Workload } from "../model/workload.ts";
import { type DecodeContext, decodeStamp, encodeStamp, stampIn } from "./codec.ts";
import { rolloutOf, type Stamp } from "./state.ts";

// An operator may erase a workload's stamp, or put an older one back. The state keeps a copy where that is likely.

export interface StampCopy {
  namespace: string;
  /** The workload's. */
  uid: string;
  text: string;
  /** Set until the copy has been needed: when it was first made. */
  unneededSince?: number;
}

/** In characters, which is about 200 stamps. */
export const roomForCopies = 120_000;
/** A workload that had no stamp may only have opted in. If it has no owner, its stamp has to last this long to show that. */
const trialPeriod = 24 * 60 * minute;

export function isNewer(stamp: Stamp, other: Stamp | undefined): boolean {
  return !other || (stamp.count - other.count || stamp.recordedAt - other.recordedAt) > 0;
}

/** The workload with the copy of its stamp, if its own is gone or older. */
export function withStampCopy<T extends Workload>(workload: T, context: DecisionContext): T {
  const text = context.copiedStamps?.get(workload.uid);
  const copy = text === workload.stampText ? undefined : read(text, context);
  if (!copy || !isNewer(copy, read(workload.stampText, context))) return workload;
  // An owner would only erase it again, so the copy stands in for it, unless a restart's steps have to be noted on it.
  const rollout = rolloutOf(copy);
  const standsIn = workload.owner !== undefined && rollout?.type !== "requested" && !rollout?.strategy.inPlace;
  return { ...workload, stampCopy: text, ...(standsIn && { stampText: text, stampWoundBack: false }) };
}

/** The copy is the stamp, and has to be put back on the workload. */
export function isStampMissing({ stampCopy, stampText }: Workload): boolean {
  return stampCopy !== undefined && stampCopy !== stampText;
}

/** It has an owner, or earlier passes have seen it and it has no stamp all the same. */
export function mayLoseStamp(
  { owner, kind, stampText, createdAt }: Workload,
  { lastPassAt = 0 }: Pick<DecisionContext, "lastPassAt">,
): boolean {
  // A Job that has an owner is never run again, and there may be thousands.
  if (owner) return !kind.runsToCompletion || kind.runs !== undefined;
  return stampText === undefined && createdAt < lastPassAt;
}

/** A workload as a pass read it, and its stamp if the pass has decoded or written one. */
interface Stamped {
  workload: Workload;
  seen: { stamp?: Stamp };
}

/** The copies to store. Those in namespaces that the pass has not wholly seen stay. */
export function nextCopies(
  stored: StampCopy[],
  seen: Stamped[],
  context: DecisionContext & { covers: (namespace: string) => boolean },
): StampCopy[] {
  const { now, covers } = context;
  const copies = new Map(stored.map((copy) => [copy.uid, copy]));
  const gone = new Set(stored.filter(({ namespace }) => covers(namespace)).map(({ uid }) => uid));
  for (const {
    workload,
    seen: { stamp },
  } of seen) {
    const { uid, namespace, stampText, stampCopy } = workload;
    const earlier = copies.get(uid);
    const unneededSince = stampCopy ? undefined : earlier ? earlier.unneededSince : now;
    const isOnTrial = earlier !== undefined && now - (unneededSince ?? now) < trialPeriod;
    if (!isOnTrial && !mayLoseStamp(workload, context)) continue;
    gone.delete(uid);
    const current = stamp ?? (stampText === earlier?.text ? undefined : read(stampText, context));
    const kept = current && read(earlier?.text, context);
    const text = current && !(kept && isNewer(kept, current)) ? encodeStamp(current) : earlier?.text;
    if (text) copies.set(uid, { namespace, uid, text, unneededSince });
  }
  return fitting([...copies.values()].filter(({ uid }) => !gone.has(uid)));
}

/** Those that have been needed go first. Namespaces take turns, so that one tenant cannot use up the room. */
function fitting(copies: StampCopy[]): StampCopy[] {
  const isSpare = ({ unneededSince }: StampCopy): number => Number(unneededSince !== undefined);
  const queue = [...groupBy(copies, ({ namespace }) => namespace).values()].flatMap((some) => {
    let size = 0;
    return some
      .toSorted((a, b) => isSpare(a) - isSpare(b))
      .map((copy) => ({ copy, sizeSoFar: (size += JSON.stringify(copy).length + 1) }));
  });
  queue.sort((a, b) => isSpare(a.copy) - isSpare(b.copy) || a.sizeSoFar - b.sizeSoFar);
  let room = roomForCopies;
  const kept = new Set(queue.map(({ copy }) => copy).filter((copy) => (room -= JSON.stringify(copy).length + 1) >= 0));
  return copies.filter((copy) => kept.has(copy));
}

export function copyFacts(copies: StampCopy[]): Pick<DecisionContext, "copiedStamps"> {
  return { copiedStamps: new Map(copies.map(({ uid, text }) => [uid, text])) };
}

function read(text: string | undefined, context: DecodeContext): Stamp | undefined {
  return stampIn(decodeStamp(text, context));
}
