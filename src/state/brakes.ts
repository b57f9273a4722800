import * as v from "valibot";
import { storedTime } from "../core/history/entries.ts";
import type { Approval } from "../core/pacing/approval.ts";
import type { Freeze } from "../core/pacing/freeze.ts";
import type { StateEntry } from "./state-store.ts";

// Freezes and approvals. docs/stamp-format.md describes what is stored.

export const longestReason = 300;
export const mostFreezes = 200;
const mostApprovals = 200;

const by = v.optional(v.string());

export const freezesEntry: StateEntry<Freeze[]> = {
  name: "freezes",
  schema: v.array(
    v.looseObject({
      namespace: v.optional(v.string()),
      reason: v.pipe(v.string(), v.maxLength(longestReason)),
      at: storedTime,
      until: v.optional(storedTime),
      by,
    }),
  ),
  empty: [],
  // Dropping one would lift it, so the command refuses to add too many.
  bounded: (freezes) => freezes,
};

export const approvalsEntry: StateEntry<Approval[]> = {
  name: "approvals",
  schema: v.array(
    v.looseObject({
      namespace: v.string(),
      workload: v.string(),
      uid: v.string(),
      hash: v.string(),
      after: storedTime,
      freezes: v.array(storedTime),
      sources: v.array(v.string()),
      at: storedTime,
      by,
    }),
  ),
  empty: [],
  bounded: (approvals) => approvals.slice(-mostApprovals),
};
