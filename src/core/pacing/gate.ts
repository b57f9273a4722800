import type { DecisionContext } from "../model/policy.ts";
import type { Decision } from "../verdict/decision.ts";
import type { Approval } from "./approval.ts";
import type { Freeze } from "./freeze.ts";
import type { Halt } from "./halts.ts";

/** Something that a pass could not read, and that pacing may need. */
export type Gap =
  | { type: "state"; why: string }
  /** Without `namespace`, any of them may be missing. */
  | { type: "workloads"; kind: string; namespace?: string; why: string; neverReadable: boolean };

/** What the gates know beside the decisions. */
export interface PacingContext extends DecisionContext {
  halts: Halt[];
  freezes: Freeze[];
  approvals: Approval[];
  /** What this pass could not read. */
  gaps: Gap[];
  stateNamespace: string;
}

/** Defers some of the restarts and evictions among these decisions, and returns them all in the same order. */
export type Gate = (decisions: Decision[], context: PacingContext) => Decision[];
