import type { DecisionContext } from "../core/model/policy.ts";
import type { Sources } from "../core/model/source.ts";
import type { History } from "../core/model/workload.ts";
import type { Decision } from "../core/verdict/decision.ts";

/** What a decision was made from. */
export interface Evidence {
  sources: Sources;
  history?: History;
}

/** Gets decisions that are about to be written, and answers with what to write for each, in order. Never throws. */
export type Delivery = (round: Decision[], circumstances: DecisionContext) => Promise<Decision[]>;

/** Hands restarts to someone else, such as a webhook or a GitOps tool, in place of patching the pod template. */
export interface Courier {
  /** Recasts a decision before pacing, so that the budget and a dry run see what will happen. Does no I/O. */
  review(decision: Decision, circumstances: DecisionContext, evidence: Evidence): Decision;
  /** A pass writes in rounds, and its delivery remembers the earlier ones. */
  startPass(): Delivery;
}
