import type { Workload } from "./workload.ts";

/** What decisions need to know about a way to restart. `strategies/` has the table, and the code that carries each out. */
export interface StrategyTraits {
  /** Stamps store it, so it never changes. */
  name: string;
  /** Users may name it in `restamp.io/strategy`. */
  selectable?: boolean;
  /** Who replaces the pods. With `nobody` there is no rollout to count or wait for. */
  replacedBy: "controller" | "restamp" | "nobody";
  /** No pod is replaced: Restamp has each one reload its files. Only an annotation can choose it. */
  inPlace?: boolean;
  /** The stamp only records the request. A second step, which any later pass can make, starts the restart. */
  twoStep?: boolean;
  /** The token on a pod template is all that it takes, so a commit to Git can do the same. */
  changesTemplate?: boolean;
  /** The new pods belong to the same revision as the old ones. */
  keepsRevision?: boolean;
  /** Putting an earlier token back returns the workload to that token's revision. */
  restoresRevision?: boolean;
  /** The outcome of a restart, if that is not `restarted`. */
  outcome?: "committed" | "notified";
}

/** A stamp may name anything as its strategy. Such a rollout is followed like a plain one. */
export function strategyNamed(strategies: readonly StrategyTraits[], name: string): StrategyTraits {
  return strategies.find((strategy) => strategy.name === name) ?? { name, replacedBy: "controller" };
}

/** Stands for a strategy where a deploy brought the new config, and Restamp only follows its pods. */
export const byDeploy: StrategyTraits = { name: "deploy", replacedBy: "controller" };

export function selectableNames(strategies: readonly StrategyTraits[]): string[] {
  return strategies.filter(({ selectable }) => selectable).map(({ name }) => name);
}

/** Whether pods are replaced with no help from a person. Only such a rollout takes a place in the budget. */
export function rollsByItself(strategy: StrategyTraits, workload: Workload): boolean {
  return strategy.replacedBy !== "nobody" && whyHeld(strategy, workload) === undefined;
}

/** Why a restart will not replace every pod. A pause holds back a new revision, and not a restart that makes none. */
export function whyHeld({ replacedBy, keepsRevision }: StrategyTraits, { progress }: Workload): string | undefined {
  return replacedBy === "controller" && !keepsRevision ? progress.held : undefined;
}
