import type { DecisionContext } from "../model/policy.ts";
import type { Decision } from "../verdict/decision.ts";
import type { FindSource } from "./halts.ts";
import { Promotions } from "./promotions.ts";
import type { State } from "./state.ts";

/** Something that a pass could not read or store, and that pacing may need. */
export type Gap =
  | { type: "state"; why: string }
  /** Without `namespace`, any of them may be missing. */
  | { type: "workloads"; kind: string; namespace?: string; why: string; neverReadable: boolean };

/** What a pass tells pacing beside the decisions and the state. */
export interface PacingInput extends DecisionContext {
  gaps: Gap[];
  stateNamespace: string;
  findSource: FindSource;
  /** Whether the pass has seen every workload of this namespace. */
  covers: (namespace: string) => boolean;
  /** Passes have kept a state before, and it is gone. */
  isStateLost?: boolean;
}

/** What the gates know beside the decisions. */
export interface PacingContext extends PacingInput, Pick<State, "halts" | "freezes" | "approvals"> {
  promotions: Promotions;
}

/** Defers some of the actions among these decisions, and returns them all in the same order. */
export type Gate = (decisions: Decision[], context: PacingContext) => Decision[];
