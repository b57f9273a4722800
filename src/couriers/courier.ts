import type { Circumstances } from "../model/policy.ts";
import type { Decision } from "../plan/decision.ts";

/** Hands restarts to someone else, such as a webhook or a GitOps tool, in place of patching the pod template. */
export interface Courier {
  /** Recasts a decision before pacing, so that the budget and a dry run see what will happen. Does no I/O. */
  review(decision: Decision, circumstances: Circumstances): Decision;
  /** Gets decisions that are about to be written, and answers with what to write for each, in order. Never throws. */
  deliver(round: Decision[], circumstances: Circumstances): Promise<Decision[]>;
}
