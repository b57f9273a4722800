import * as v from "valibot";
import { storedTime } from "../core/history/entries.ts";
import { type Approval, brakes } from "../core/pacing/approval.ts";
import { standings } from "../core/pacing/consumers.ts";
import type { Freeze } from "../core/pacing/freeze.ts";
import type { Halt } from "../core/pacing/halts.ts";
import type { Promotion } from "../core/pacing/promotions.ts";
import type { State } from "../core/pacing/state.ts";
import type { StampCopy } from "../core/stamp/copies.ts";
import { combinedEntry, listEntry, stateEntry } from "./entry.ts";

// What pacing keeps in the ConfigMap restamp-state. docs/stamp-format.md describes it.

export const longestReason = 300;
export const mostFreezes = 200;
export const mostApprovals = 500;

const text = (longest: number): v.GenericSchema<string> => v.pipe(v.string(), v.maxLength(longest));
const time = storedTime;
const flag = v.optional(v.boolean());
const keys = v.optional(v.array(text(253)));
const by = v.optional(text(256));

const halt = v.object({
  namespace: text(63),
  source: text(320),
  workload: text(320),
  keys,
  rollback: v.optional(v.object({ from: text(253), to: text(253), by })),
  values: v.array(v.object({ keys, version: text(64) })),
  key: v.optional(text(64)),
  byUid: flag,
  failure: v.picklist(["deadline", "crash-loop", "check", "reported"]),
  detail: v.optional(text(1000)),
  at: time,
  coversCopies: v.boolean(),
  copies: v.optional(v.record(text(63), time)),
  correctedAt: v.optional(time),
  liftedAt: v.optional(time),
  liftedBy: by,
});

const consumer = v.object({
  namespace: text(63),
  workload: text(320),
  standing: v.picklist(standings),
  stage: v.optional(v.number()),
  since: time,
  isAhead: flag,
  serves: flag,
  isDown: flag,
  stallsAt: v.optional(time),
});

const promotion = v.object({
  source: text(320),
  key: v.optional(text(253)),
  version: text(80),
  consumers: v.array(consumer),
  finishedAt: v.optional(time),
});

const freeze = v.object({
  namespace: v.optional(text(63)),
  reason: text(longestReason),
  at: time,
  until: v.optional(time),
  by,
});

const approval = v.object({
  namespace: text(63),
  workload: text(320),
  uid: text(64),
  hash: text(64),
  byUid: flag,
  after: time,
  freezes: v.array(time),
  passes: v.array(v.picklist(brakes)),
  sources: v.array(text(320)),
  at: time,
  by,
});

const stampCopy = v.object({ namespace: text(63), uid: text(320), text: v.string(), unneededSince: v.optional(time) });

export const haltsEntry = stateEntry<Halt[]>("halts", v.array(halt), []);
export const freezesEntry = stateEntry<Freeze[]>("freezes", v.array(freeze), []);
export const approvalsEntry = stateEntry<Approval[]>("approvals", v.array(approval), []);

/** One write changes all of these, so no pass sees a halt without the promotion that it stopped. */
export const pacingEntry = combinedEntry<State>({
  halts: haltsEntry,
  promotions: listEntry<Promotion>("promotions", promotion),
  freezes: freezesEntry,
  approvals: approvalsEntry,
  stampCopies: stateEntry<StampCopy[]>("stamps", v.array(stampCopy), []),
  isFull: stateEntry("full", v.boolean(), false),
});

/** Only passes write it, and the Lease says that they have. So a ConfigMap without it has lost what it held. */
export const keptEntry = stateEntry("kept", v.boolean(), false);
