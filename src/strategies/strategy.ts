import type { Policy } from "../core/model/policy.ts";
import type { StrategyTraits } from "../core/model/strategy.ts";
import type { Workload } from "../core/model/workload.ts";
import type { Decision, Restart } from "../core/verdict/decision.ts";
import type { Api } from "../kube/api.ts";
import type { Origin } from "../repo/git/clone.ts";
import type { ReadOptions } from "../repo/manifests/read.ts";
import type { StampStore, WorkloadPatch } from "../state/stamp-store.ts";

/** One way to restart a workload. `table.ts` lists them all. */
export interface Strategy extends StrategyTraits {
  /** What goes into the same patch as the stamp. */
  patch?(workload: Workload, restart: Pick<Restart, "token" | "restores">, now: number): WorkloadPatch;
  /** For a strategy that takes more than that patch. It is called once a pass, so its steps can remember earlier batches. */
  steps?(context: StrategyContext): StrategySteps;
}

/** Takes the decisions on the workloads that use the strategy, and returns them updated, in order. It never throws. */
export type Step = (batch: Decision[]) => Promise<Decision[]>;

export interface StrategySteps {
  /** Runs before the stamps are written, as a push to Git must. A decision that it abandons is not written. */
  beforeWrite?: Step;
  /** Makes the next step of rollouts that are under way. The stamp holds their progress, so any pass can. */
  advance?: Step;
}

export interface StrategyContext {
  api: Api;
  amendStamp: StampStore["amend"];
  policy: Policy;
  progress: (activity: string) => void;
  /** Why the pass must start no more writes, once that is so. */
  stopped: () => string | undefined;
  webhook?: WebhookSettings;
  git?: GitSettings;
}

export interface WebhookSettings {
  url: URL;
  proxy?: URL;
}

export interface GitSettings extends ReadOptions {
  origin: Origin;
  /** This cluster's folder, from the top of the repository. */
  path: string;
  /** Restart directly what cannot be committed. */
  fallback: boolean;
}

export const parallelWrites = 16;
