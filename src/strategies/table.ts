import { evictStrategy } from "./evict.ts";
import { gitStrategy } from "./git/strategy.ts";
import { instantiateStrategy } from "./instantiate.ts";
import { recreateJobStrategy, startJobStrategy } from "./jobs.ts";
import { annotationStrategy, restartAtStrategy, shadowStrategy, variableStrategy } from "./patch.ts";
import { httpStrategy, signalStrategy } from "./reload/strategy.ts";
import type { Strategy } from "./strategy.ts";
import { webhookStrategy } from "./webhook.ts";
import { workloadRefStrategy } from "./workload-ref.ts";

/** Every way to restart. The first is the default. */
export const strategies: readonly Strategy[] = [
  annotationStrategy,
  variableStrategy,
  evictStrategy,
  signalStrategy,
  httpStrategy,
  restartAtStrategy,
  workloadRefStrategy,
  instantiateStrategy,
  startJobStrategy,
  recreateJobStrategy,
  webhookStrategy,
  gitStrategy,
  shadowStrategy,
];
