import { fieldManager, stateConfigMapName } from "../model/names.ts";
import type { StampCopy } from "../stamp/copies.ts";
import type { Approval } from "./approval.ts";
import type { Freeze } from "./freeze.ts";
import { type Halt, reportsOf } from "./halts.ts";
import { type Consumer, isFinished, type Promotion } from "./promotions.ts";

/** What pacing keeps that no stamp can: it outlasts workloads, and a pass over one namespace needs it of the others. */
export interface State {
  halts: Halt[];
  promotions: Promotion[];
  freezes: Freeze[];
  approvals: Approval[];
  stampCopies: StampCopy[];
  /** There are more halts than can be stored, and a freeze has said so. */
  isFull: boolean;
}

export const emptyState: State = {
  halts: [],
  promotions: [],
  freezes: [],
  approvals: [],
  stampCopies: [],
  isFull: false,
};

/** In characters. With the other entries these stay within a ConfigMap's mebibyte. */
export const roomForHalts = 250_000;
const roomForPromotions = 200_000;

export const lossReason =
  `the ConfigMap ${stateConfigMapName} was emptied or deleted, and with it any freeze or halt. ` +
  "Check what restamp status shows as waiting, and then run restamp unfreeze";

const overflowReason =
  `the ConfigMap ${stateConfigMapName} has no room for more halts, so some last only as long as the failed workload. ` +
  "Correct their sources, and then run restamp unfreeze";

/** Where Restamp can no longer vouch for its brakes, it stops until a person decides. */
export function frozenFor(reason: string, state: State, now: number): State {
  if (state.freezes.some((freeze) => freeze.reason === reason)) return state;
  return { ...state, freezes: [...state.freezes, { reason, at: now, by: fieldManager }] };
}

/** Cuts the halts down to what can be stored, and freezes the cluster once if that leaves out any that stops a restart. */
export function withStorableHalts(state: State, now: number): State {
  const halts = fitting(state.halts, roomForHalts, (halt) => Number(halt.correctedAt !== undefined && !halt.copies));
  const isFull = state.halts.length > halts.length && reportsOf(state.halts).length > reportsOf(halts).length;
  const next = { ...state, halts, isFull };
  return isFull && !state.isFull ? frozenFor(overflowReason, next, now) : next;
}

/** A promotion that is forgotten starts again with a canary. Those with an exposed consumer are the last to go. */
export function storablePromotions(promotions: Promotion[]): Promotion[] {
  const isHeld = ({ standing }: Consumer): boolean => standing === "exposed" || standing === "failed";
  const rankOf = (promotion: Promotion): number =>
    promotion.consumers.some(isHeld) ? 0 : isFinished(promotion) ? 2 : 1;
  const fit = (all: Promotion[]): Promotion[] => fitting(all.toReversed(), roomForPromotions, rankOf).reverse();
  const whole = fit(promotions);
  if (whole.filter((each) => rankOf(each) === 0).length === promotions.filter((each) => rankOf(each) === 0).length)
    return whole;
  return fit(
    promotions
      .map((each) => ({ ...each, consumers: each.consumers.filter(isHeld) }))
      .filter((each) => rankOf(each) === 0),
  );
}

/** As many as fit, in their order. The lowest ranks get the room first. */
function fitting<T extends object>(items: T[], room: number, rankOf: (item: T) => number): T[] {
  const kept = new Set(
    items.toSorted((a, b) => rankOf(a) - rankOf(b)).filter((item) => (room -= sizeOf(item) + 1) >= 0),
  );
  return items.filter((item) => kept.has(item));
}

const sizes = new WeakMap<object, number>();

/** Most promotions are the same objects from one pass to the next. */
function sizeOf(item: object): number {
  return sizes.get(item) ?? sizes.set(item, JSON.stringify(item).length).get(item)!;
}
