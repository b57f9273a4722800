import pMap from "p-map";
import { readTemplate } from "../core/kinds/template.ts";
import { templateOf } from "../core/kinds/workload.ts";
import type { StrategyTraits } from "../core/model/strategy.ts";
import { encodeStamp } from "../core/stamp/codec.ts";
import { abandon, type Decision, restartOf } from "../core/verdict/decision.ts";
import { strategyFor } from "../core/verdict/input.ts";
import { nextStamp, type NextStamp } from "../core/verdict/next-stamp.ts";
import { afterEvents } from "../core/verdict/transition.ts";
import { isForbidden } from "../kube/errors.ts";
import type { StampStore } from "../state/stamp-store.ts";
import { evictStrategy } from "../strategies/evict.ts";
import { parallelWrites, type Strategy, type StrategyContext, type StrategySteps } from "../strategies/strategy.ts";
import { strategies } from "../strategies/table.ts";
import { messageOf } from "../util/errors.ts";
import { entryOf, groupBy } from "../util/lists.ts";
import type { Result } from "./effects.ts";

/** Carries out the actions of one pass, each through its strategy. */
export class Applier {
  readonly #steps = new Map<string, StrategySteps>();

  constructor(
    private readonly stamps: StampStore,
    private readonly context: StrategyContext,
  ) {}

  async write(decisions: Decision[]): Promise<Result[]> {
    const { stopped, policy, progress } = this.context;
    const isStopped = stopped() !== undefined;
    const isPrepared = (decision: Decision): boolean => !isStopped || restartOf(decision)?.isSent === true;
    const batch = await this.#run("beforeWrite", decisions, (each) =>
      isPrepared(each) ? strategyFor(each.workload, policy) : undefined,
    );

    const writeOne = async (given: Decision, index: number): Promise<Result> => {
      const restart = restartOf(given);
      progress(`${restart ? "restarting" : "stamping"} ${index + 1} of ${batch.length}`);
      // A commit or a notification that has gone out is recorded in any case, or the next pass would send it again.
      const isSent = restart?.origin.strategy.outcome !== undefined && isPrepared(given);
      const why = isSent ? undefined : stopped();
      const decision: Decision = isSent ? { ...given, action: { ...restart, isSent } } : given;
      const next = nextStamp(decision);
      if (!next) return { type: "abandoned", decision };
      if (why) return { type: "abandoned", decision: abandon(decision, "deferred", { type: "interrupted", why }) };
      return this.#patch(decision, next).catch((error: unknown) => ({
        type: "abandoned",
        decision: afterError(decision, error),
      }));
    };
    return pMap(batch, writeOne, { concurrency: parallelWrites });
  }

  takeSteps(decisions: Decision[]): Promise<Decision[]> {
    return this.#run("advance", decisions, ({ action, seen }) =>
      action.type === "evict" && action.unblocks ? evictStrategy : seen.rollout?.state.strategy,
    );
  }

  /** Hands each strategy its batch, and returns all the decisions in their order. */
  async #run(
    name: keyof StrategySteps,
    decisions: Decision[],
    strategyOf: (decision: Decision) => StrategyTraits | undefined,
  ): Promise<Decision[]> {
    const results = new Map<Decision, Decision>();
    for (const [strategy, batch] of groupBy(decisions, (decision) => strategyOf(decision)?.name)) {
      const steps =
        strategy && entryOf(this.#steps, strategy, () => implementationOf(strategy)?.steps?.(this.context) ?? {});
      if (steps) (await steps[name]?.(batch))?.forEach((result, index) => results.set(batch[index]!, result));
    }
    return results.size === 0 ? decisions : decisions.map((decision) => results.get(decision) ?? decision);
  }

  /** The stamp and the restart go in one patch, so a pass that dies leaves the workload with both or with neither. */
  async #patch(decision: Decision, { text, stamp }: NextStamp): Promise<Result> {
    const { workload, seen } = decision;
    const restart = restartOf(decision);
    const patch =
      restart && implementationOf(restart.origin.strategy.name)?.patch?.(workload, restart, this.context.api.now());
    // A custom resource's schema may have no place for the token, and the API server then drops it without an error.
    const returnObject =
      patch && restart.origin.strategy.changesTemplate && !restart.restores && workload.kind.flag !== undefined;
    const result = await this.stamps.write(workload, { text, patch, returnObject });
    if (result.type === "conflict") return { type: "conflict", decision };

    const { object } = result;
    const isDropped = object && readTemplate(templateOf(workload.kind, object)).token?.count !== restart?.token.count;
    if (!isDropped) return { type: "written", decision, stamp };
    // The stamp must not record a restart that never happened.
    const pending = encodeStamp(afterEvents(seen.stamp, restart!.ifDeferred)!);
    await this.stamps.write({ ...workload, resourceVersion: undefined }, { text: pending });
    return { type: "abandoned", decision: abandon(decision, "failed", { type: "token-dropped", kind: workload.kind }) };
  }
}

function implementationOf(name: string): Strategy | undefined {
  return strategies.find((strategy) => strategy.name === name);
}

/** Reloader's role may run Jobs but not patch them. Without a stamp, Restamp cannot tell whether one has already run. */
function afterError(decision: Decision, error: unknown): Decision {
  return isForbidden(error) && decision.workload.kind.runsToCompletion
    ? abandon(decision, "blocked", { type: "no-rights", error: error.message })
    : abandon(decision, "failed", { type: "write", error: messageOf(error) });
}
