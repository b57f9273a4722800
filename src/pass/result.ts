import { type CauseLabel, groundsOf, labelOf, reasonOf } from "../core/model/causes.ts";
import type { Outcome, RolloutPhase } from "../core/model/outcome.ts";
import type { Canary } from "../core/model/policy.ts";
import type { Approval } from "../core/pacing/approval.ts";
import type { Freeze } from "../core/pacing/freeze.ts";
import type { Halt, HaltReport } from "../core/pacing/halts.ts";
import type { Probe } from "../core/pacing/probes.ts";
import type { Promotion } from "../core/pacing/promotions.ts";
import type { ChangeRecord } from "../core/stamp/schema.ts";
import { isOwn } from "../core/stamp/state.ts";
import { whyUnproven } from "../core/verdict/checks.ts";
import { type Decision, nothingChanged } from "../core/verdict/decision.ts";
import { failingOf, withRolloutNotes } from "../core/verdict/rollout-verdict.ts";
import type { Coverage } from "./coverage.ts";
import { type Step, stepsOf } from "./steps.ts";

export interface PassOutcome extends Outcome {
  cause: CauseLabel;
  /** Its available pods, and how many it should have. */
  ready: number;
  wanted: number;
  steps?: Step[];
  /** With `steps`: the parts of the reason that the story of the change does not give. */
  why?: string;
  notes?: string[];
  /** The count in the stamp that the pass found. It is part of the key that de-duplicates Events. */
  count?: number;
  /** The pass had something to add to that stamp. */
  stamped?: boolean;
  /** Only write times say that its pods run old config. */
  byTimesAlone?: boolean;
  /** A renewed certificate is kept from its pods, and theirs expires then. */
  expiresAt?: number;
  /** How a deploy stands that brought new config, and that Restamp follows for its proof. */
  deploy?: RolloutPhase;
  /** Which health check keeps its soak from ending, and why. */
  unproven?: string;
  /** The restart that it still needs, as an approval would name it. */
  awaits?: Pick<Approval, "hash" | "after"> & { changes: ChangeRecord[] };
}

export interface PassReport {
  outcomes: PassOutcome[];
  /** Failures that belong to no one workload. */
  errors: string[];
  /** The halts that bear on the namespaces that it covered. */
  halts: HaltReport[];
  /** Every halt as it would be stored, also those that are lifted or elsewhere. */
  allHalts: Halt[];
  /** As they would be stored. */
  promotions: Promotion[];
  /** The state holds them, so a pass over other namespaces knows of their canaries. */
  arePromotionsKept: boolean;
  canary?: Canary;
  /** All that are in force. */
  freezes: Freeze[];
  /** The readings of health checks that later passes need. */
  probes: Probe[];
  /** Where the effects write nothing: a real pass would. */
  hasWork: boolean;
}

export interface PassResult extends PassReport {
  only: Coverage;
  /** How long it took, once it had the Lease. */
  seconds: number;
  stateNamespace: string;
}

const unchangedReason = reasonOf(nothingChanged);

export function toOutcome(decision: Decision): PassOutcome {
  const { workload, seen, action, requeueAt } = decision;
  const { stamp, rollout, needs, restarts } = seen;
  const verdict = (rollout ?? decision.verdict.failing) ? withRolloutNotes(decision) : decision.verdict;
  const isOwnRollout = rollout && isOwn(rollout.state);
  const { kind, namespace, name, uid } = workload;
  const { outcome, cause, changed, changes, since } = verdict;
  const steps = stepsOf(decision);
  return {
    kind: kind.name,
    namespace,
    name,
    uid,
    apiVersion: kind.resource.apiVersion,
    outcome,
    cause: labelOf(cause),
    reason: verdict === nothingChanged ? unchangedReason : reasonOf(verdict),
    changed,
    since,
    rollout: isOwnRollout ? rollout.phase : undefined,
    deploy: isOwnRollout ? undefined : rollout?.phase,
    awaits: needs && { hash: needs.token.hash, after: restarts.at(-1) ?? 0, changes: needs.records },
    unproven: isOwnRollout || rollout?.phase === "timed-out" ? whyUnproven(rollout.state, workload) : undefined,
    requeueAt,
    failing: failingOf(decision),
    runs: verdict.runs,
    expiresAt: verdict.expiresAt,
    ready: workload.progress.available,
    wanted: workload.progress.wanted,
    steps,
    ...(steps && groundsOf(verdict)),
    count: stamp?.count ?? 0,
    stamped: action.type !== "none",
    byTimesAlone: cause.type === "suspected" || changes?.every(({ how }) => how === "unseen"),
  };
}

/** It waits for a rollout, and not for a person or for a time that may be days away. */
export function isQueued({ cause, requeueAt }: Outcome): boolean {
  return (
    ["settling", "budget", "canary", "stage", "stalled", "after", "deploy-starting", "checking"].includes(cause) &&
    requeueAt !== undefined
  );
}

export function isRolling({ rollout }: Outcome): boolean {
  return rollout === "rolling";
}

export function isSoaking({ rollout }: Outcome): boolean {
  return rollout === "soaking";
}
