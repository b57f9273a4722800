import type { SourceList } from "../model/change.ts";
import type { CheckState } from "../model/check.ts";
import type { RolloutFailure } from "../model/outcome.ts";
import type { SourceId } from "../model/source.ts";
import { byDeploy, type StrategyTraits } from "../model/strategy.ts";
import type { Pod, Token } from "../model/workload.ts";
import type { LastRestart, RecordedSources } from "./schema.ts";

/** What Restamp remembers about one workload. `codec.ts` stores it, and `transition` is what changes it. */
export interface Stamp {
  /** What the workload consumed when Restamp last recorded it. */
  recorded: RecordedSources;
  /** The composite hash of `recorded`. */
  hash: string;
  recordedAt: number;
  /** The fingerprint of the pod template at that time. Another one means that there has been a deploy since. */
  template: string;
  /** The highest count in any token so far. */
  count: number;
  pending: PendingRestart;
  rollout: Rollout;
  stalePods: StalePods;
  /** The times of the latest restarts, oldest first. */
  restarts: number[];
  last?: LastRestart;
  /** When it was last rolled back since its last deploy. One halt gives one rollback, even where the pins do not hold. */
  rolledBackAt?: number;
  /** The composite hash of the config that it last ran well before a restart, and when it left that. */
  good?: { hash: string; until: number };
  /** Writing this stamp made an admission webhook change the pod template. */
  admissionRolled?: boolean;
  /** A hash of the URL or the signal at which one of its pods last accepted a reload. */
  provenEndpoint?: string;
}

export const none = { type: "none" } as const;
type None = typeof none;

/** A restart that was deferred. */
export type PendingRestart = None | DeferredRestart | { type: "committed"; restart: DeferredRestart; commit: Commit };

export interface DeferredRestart {
  /**
   * With `changed` the stamp still describes the old config. With `first-sight` it describes today's, and the restart is
   * pending for as long as the stale pods live.
   */
  type: "changed" | "first-sight";
  since: number;
  sources: SourceList;
  /** A pod from this time on may have the new config. Where it is absent, any pod may. */
  changedAt?: number;
  /** The composite hash that it is heading for. An approval names it. */
  to?: string;
}

/** A token that was committed to Git, and has not reached the pod template yet. */
export interface Commit extends Token {
  at: number;
}

/** A restart that Restamp started and that has not finished. */
export type Rollout = None | StartedRollout;

export type StartedRollout = RolloutOrigin &
  (
    | /** The second step of a two-step strategy is still to be made. */
      { type: "requested" }
      /** `undelivered` is why a reload has been given up. */
    | { type: "progressing"; undelivered?: string }
    /**
     * While it is `soaking`, every pod has been replaced and has been ready `since` then. It is `watching` once it has
     * passed its soak, which was at `since`. A crash soon afterwards still counts against the config.
     */
    | { type: "soaking" | "watching"; since: number }
    | ({ type: "failed" } & Failure)
  );

export interface Failure {
  failure: Exclude<RolloutFailure, "reported">;
  /** What the pods showed, such as `container app exited with code 1 after 12s`. */
  detail?: string;
}

/** What the workload's pods did before a restart. Its new pods are judged against this. */
export interface Baseline {
  /** It was serving, so a failure can be the config's fault. */
  wasHealthy: boolean;
  /** Its pods were crash-looping. */
  wasCrashing?: boolean;
  /** How often a container ended before its pod first ran steadily. */
  exitsAtStart?: number;
  /** How long containers ran before they ended, where most pods had one that ended again and again. */
  crashedAfter?: number;
}

export interface RolloutOrigin extends Baseline {
  at: number;
  strategy: StrategyTraits;
  sources: SourceList;
  /** The changed keys of each source, where they are known. */
  keys?: Record<SourceId, string[]>;
  /** When the config before it was recorded. Sources that the stamp cannot name are among those written since. */
  changedSince?: number;
  /** How long it must stay healthy to prove its config. Absent for a rollout that is not meant to prove anything. */
  soak?: number;
  /** Absent for a rollout that no health check judges. */
  checks?: CheckState[];
  /** Its pods could be read when it began, so the soak does not go on without them. */
  byPods?: boolean;
  /** It takes no place in a wave: the workload had nothing to lose, or lately ran this config well. */
  exempt?: boolean;
  /** It replaced a rollout that had failed or had not finished. */
  supersedes?: boolean;
  /** It put an earlier token back, so that the pods of that revision stay. */
  restores?: boolean;
  /** It pins the workload to earlier versions, since the sources themselves are halted. */
  isRollback?: boolean;
  /** How many restarts in a row, this one included, have followed a failure. */
  fixes?: number;
}

/** The pods that run old config. `suspected` rests on write times alone, and a change of label looks the same. */
export type StalePods = None | ({ type: "known" | "suspected" } & StalePodSet);

export interface StalePodSet {
  /** They are the pods that were created up to this time. */
  createdUntil: number;
  /** Where newer pods share that last second: the start of the UID of each stale pod from it. */
  lastSecond?: string[];
  since: number;
  sources: SourceList;
  /** The composite hash of the config that they all run, if that is known. */
  hash?: string;
  /** When a certificate that they have, and that has been renewed since, expires. */
  expiresAt?: number;
  cache?: KubeletCache;
}

/** Kubelets that keep the old content of an immutable source that was replaced, and give it to new pods. */
export interface KubeletCache {
  /** A hash of each node's name. */
  nodes: string[];
  /** Once the stale pods are those that got the cached copy: a hash of their revision's name. */
  inherited?: string;
  /** And how often that had been scaled. */
  scaled?: number;
  /** The source is not known to have been immutable, or the old pods to have run on these nodes. */
  isDoubtful?: boolean;
}

export function deferredRestartOf(stamp: Stamp | undefined): DeferredRestart | undefined {
  const pending = stamp?.pending ?? none;
  return pending.type === "none" ? undefined : pending.type === "committed" ? pending.restart : pending;
}

export function commitOf(stamp: Stamp | undefined): Commit | undefined {
  return stamp?.pending.type === "committed" ? stamp.pending.commit : undefined;
}

export function rolloutOf(stamp: Stamp | undefined): StartedRollout | undefined {
  return stamp?.rollout.type === "none" ? undefined : stamp?.rollout;
}

/** A rollout that Restamp started itself, and does not merely follow. */
export function ownRolloutOf(stamp: Stamp | undefined): StartedRollout | undefined {
  const rollout = rolloutOf(stamp);
  return rollout && isOwn(rollout) ? rollout : undefined;
}

export function isOwn({ strategy }: RolloutOrigin): boolean {
  return strategy.name !== byDeploy.name;
}

export function stalePodsOf(stamp: Stamp | undefined): Exclude<StalePods, None> | undefined {
  return stamp?.stalePods.type === "none" ? undefined : stamp?.stalePods;
}

/** No restart is pending or under way, and no pod is stale. */
export function isAtRest({ pending, rollout, stalePods }: Stamp): boolean {
  return pending.type === "none" && rollout.type === "none" && stalePods.type === "none";
}

export function podTag({ uid }: Pod): string {
  return uid.slice(0, 8);
}

export function staleAmong(pods: Pod[], stale: StalePods): Pod[] {
  if (stale.type === "none") return [];
  const { createdUntil, lastSecond } = stale;
  return pods.filter(
    (pod) =>
      pod.createdAt < createdUntil || (pod.createdAt === createdUntil && (lastSecond?.includes(podTag(pod)) ?? true)),
  );
}
