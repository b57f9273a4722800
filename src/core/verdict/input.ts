import { newestToken } from "../kinds/template.ts";
import type { DecisionContext, Policy } from "../model/policy.ts";
import { isConfidential } from "../model/source.ts";
import { strategyNamed, type StrategyTraits } from "../model/strategy.ts";
import type { Pod, PodFacts, Revision, Token, Workload } from "../model/workload.ts";
import type { ManagedWorkload } from "../selection/managed-workload.ts";
import { decodeStamp, stampIn } from "../stamp/codec.ts";
import { isNewer, isStampMissing } from "../stamp/copies.ts";
import { seal } from "../stamp/digest.ts";
import { recordedSourcesOf } from "../stamp/record.ts";
import type { Stamp } from "../stamp/state.ts";
import { commitsToGit, type Drifted, driftOf, underKey } from "./drift.ts";

/** Everything that is known about a workload that drifted. */
export interface VerdictInput
  extends
    DecisionContext,
    Omit<Drifted, "type">,
    Pick<PodFacts, "pods" | "matchedPods" | "revisions" | "runs" | "lastRunAt" | "neighbours" | "pins" | "watched"> {
  /** The workload's own stamp was wiped or wound back, and `stamp` is a copy from one of its revisions or from the state. */
  recovered: boolean;
  /** The revision of the present template, once its controller has made it. */
  newest: Revision | undefined;
}

export function verdictInputOf(drifted: Drifted, facts: PodFacts, context: DecisionContext): VerdictInput {
  const { workload, sources, dependencies, stamp: own } = drifted;
  const { pods, matchedPods, revisions, runs, lastRunAt, neighbours, pins, watched } = facts;
  const stamp = newestStamp(own, workload, revisions ?? [], context);
  return {
    workload,
    sources,
    dependencies,
    stamp,
    recovered: stamp !== own || isStampMissing(workload),
    drift: stamp === own ? drifted.drift : driftOf(stamp, drifted, context),
    pods,
    matchedPods,
    revisions,
    runs,
    lastRunAt,
    neighbours,
    pins,
    watched,
    newest: revisions && workload.kind.revisions?.newest(workload, revisions),
    ...context,
  };
}

/** A Deployment's ReplicaSets hold copies of its annotations, so a stamp that was wiped or wound back is still there. */
function newestStamp(
  own: Stamp | undefined,
  workload: Workload,
  revisions: Revision[],
  context: DecisionContext,
): Stamp | undefined {
  const mayBeBehind = workload.stampText === undefined || (own && workload.stampWoundBack);
  if (!mayBeBehind || !workload.kind.revisions?.copyStamp) return own;
  const copies = revisions
    .toSorted((a, b) => b.number - a.number)
    .flatMap(({ stampText }) => underKey(stampIn(decodeStamp(stampText, context)), context) ?? []);
  return copies.reduce((best, copy) => (isNewer(copy, best) ? copy : best), own);
}

export function podsOfNewest({ pods = [], newest }: Pick<VerdictInput, "pods" | "newest">): Pod[] {
  return newest ? pods.filter(({ revision }) => revision === newest.name) : [];
}

/** The last token that Restamp gave the workload, even if its template has lost it since. */
export function lastToken({
  workload,
  revisions = [],
}: Pick<VerdictInput, "workload" | "revisions">): Token | undefined {
  return newestToken([workload.template.token, ...revisions.map((revision) => revision.template.token)]);
}

/** A kind's own strategy replaces those that write the token. One by which Restamp replaces pods suits any kind that keeps them running. */
export function directStrategyFor(workload: ManagedWorkload, policy: Policy): StrategyTraits {
  const asked = strategyNamed(policy.strategies, workload.settings.strategy ?? policy.strategy);
  // Whether a reload will do depends on the change. This is the strategy for when it will not.
  const chosen = asked.inPlace ? strategyNamed(policy.strategies, policy.strategy) : asked;
  if (chosen.replacedBy === "restamp" && !workload.kind.runsToCompletion) return chosen;
  return workload.ownStrategy ? strategyNamed(policy.strategies, workload.ownStrategy) : chosen;
}

/** The same under `--webhook-url`, which takes every restart, or `--git-repo`, which takes those that change a template. */
export function strategyFor(workload: ManagedWorkload, policy: Policy): StrategyTraits {
  const direct = directStrategyFor(workload, policy);
  return policy.delegate && (direct.changesTemplate || !commitsToGit(policy)) ? policy.delegate : direct;
}

/**
 * The composite hashes that today's config has under its Secrets' UIDs. Tokens, commits and approvals from before
 * Restamp had a key name it by those.
 */
export function aliasesOf(input: VerdictInput): string[] {
  const { workload, dependencies, stamp, key } = input;
  if (!key || !dependencies.some(({ kind }) => isConfidential(kind))) return [];
  const { hash } = recordedSourcesOf(workload.rules.all, dependencies, stamp?.recorded, { ...input, key: undefined });
  return [hash, seal(key, hash)];
}

/** Whether `hash` stands for today's config, whose own hash is `present`. */
export function isHashOfToday(hash: string | undefined, present: string, input: VerdictInput): boolean {
  return hash !== undefined && (hash === present || aliasesOf(input).includes(hash));
}
