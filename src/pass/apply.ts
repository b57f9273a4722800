import pMap from "p-map";
import { readTemplate } from "../core/kinds/template.ts";
import { templateOf } from "../core/kinds/workload.ts";
import { isUnsettled } from "../core/model/outcome.ts";
import type { StrategyTraits } from "../core/model/strategy.ts";
import { encodeStamp } from "../core/stamp/codec.ts";
import { abandon, asWritten, type Decision, rollingOnWrite } from "../core/verdict/decision.ts";
import { strategyFor } from "../core/verdict/input.ts";
import { afterEvents } from "../core/verdict/transition.ts";
import { isForbidden } from "../kube/errors.ts";
import { evictStrategy } from "../strategies/evict.ts";
import { parallelWrites, type Strategy, type StrategySteps } from "../strategies/strategy.ts";
import { strategies } from "../strategies/table.ts";
import { messageOf } from "../util/errors.ts";
import { groupBy } from "../util/lists.ts";
import type { PassContext } from "./context.ts";

export interface WriteResult {
  /** As it stands after the write. */
  decision: Decision;
  /** The workload changed after it was read, so nothing was written and it has to be judged again. */
  conflicted?: boolean;
}

/** Carries out the decisions of one pass. Under `--dry-run` it does nothing. */
export class Applier {
  readonly #steps = new Map<string, StrategySteps>();
  /** The restarts whose commit or notification has gone out. After a conflict they come round again. */
  readonly #sent = new Set<string>();

  constructor(private readonly context: PassContext) {}

  /** Finds the workloads that an admission webhook would roll when they get their first stamp, so that pacing covers them. */
  async checkAdmission(decisions: Decision[]): Promise<Decision[]> {
    const { dryRun, stamps } = this.context;
    const isFirst = ({ stamp, events, workload: { kind, progress } }: Decision): boolean =>
      !stamp && events !== undefined && !kind.runsToCompletion && progress.wanted > 0 && !progress.held;
    if (dryRun || !decisions.some(isFirst)) return decisions;
    const check = async (decision: Decision): Promise<Decision> =>
      isFirst(decision) && (await stamps.wouldRoll(decision.workload)) ? rollingOnWrite(decision) : decision;
    return pMap(decisions, check, { concurrency: parallelWrites });
  }

  /** Marks a restart that was judged again after its commit or notification had gone out. */
  markIfSent(decision: Decision): Decision {
    const { restart } = decision;
    const isSent = restart && this.#sent.has(restartKey(decision));
    return isSent ? { ...decision, restart: { ...restart, isSent } } : decision;
  }

  /**
   * Makes one round of writes, which is empty when none is left. Restarts go first: one that fails or conflicts frees
   * its place in the budget unless it has been sent, and the next round gives that place to another.
   */
  async apply(planned: Decision[]): Promise<WriteResult[]> {
    const { dryRun, stopped, policy, progress } = this.context;
    if (dryRun) return [];
    const restarts = planned.filter(({ restart }) => restart);
    const due = restarts.length > 0 ? restarts : planned.filter(({ write }) => write);

    const isStopped = stopped() !== undefined;
    const isPrepared = (decision: Decision): boolean => !isStopped || decision.restart?.isSent === true;
    const batch = await this.#run("beforeWrite", due, (each) =>
      isPrepared(each) ? strategyFor(each.workload, policy) : undefined,
    );
    const writeOne = async (decision: Decision, index: number): Promise<WriteResult> => {
      progress(`${restarts.length > 0 ? "restarting" : "stamping"} ${index + 1} of ${batch.length}`);
      if (!decision.write) return { decision: { ...decision, restart: undefined } };
      // A commit or a notification that has gone out is recorded even so, or the next pass would send it again.
      const isSent = decision.restart?.strategy.outcome !== undefined && isPrepared(decision);
      if (isSent) this.#sent.add(restartKey(decision));
      const why = isSent ? undefined : stopped();
      if (why) return { decision: abandon(decision, "deferred", { type: "interrupted", why }) };
      return this.#write(decision, decision.write.text).catch((error: unknown) => ({
        decision: afterError(decision, error),
      }));
    };
    return pMap(batch, writeOne, { concurrency: parallelWrites });
  }

  /** Takes the next step of each restart that has several. It waits while the workload has a newer restart deferred. */
  advance(decisions: Decision[], isInFilter: (decision: Decision) => boolean): Promise<Decision[]> {
    const goesOn = (decision: Decision): boolean =>
      !this.context.dryRun && isInFilter(decision) && !isUnsettled(decision.verdict);
    const strategyOf = ({ eviction, rollout }: Decision): StrategyTraits | undefined =>
      eviction?.unblocks ? evictStrategy : rollout?.state.strategy;
    return this.#run("advance", decisions, (each) => (goesOn(each) ? strategyOf(each) : undefined));
  }

  /** Hands each strategy its batch, and returns all the decisions in their order. */
  async #run(
    name: keyof StrategySteps,
    decisions: Decision[],
    strategyOf: (decision: Decision) => StrategyTraits | undefined,
  ): Promise<Decision[]> {
    const results = new Map<Decision, Decision>();
    for (const [strategy, batch] of groupBy(decisions, (decision) => strategyOf(decision)?.name)) {
      const step = strategy === undefined ? undefined : this.#stepsOf(strategy)[name];
      (await step?.(batch))?.forEach((result, index) => results.set(batch[index]!, result));
    }
    return results.size === 0 ? decisions : decisions.map((decision) => results.get(decision) ?? decision);
  }

  #stepsOf(name: string): StrategySteps {
    if (!this.#steps.has(name)) this.#steps.set(name, implementationOf(name)?.steps?.(this.context) ?? {});
    return this.#steps.get(name)!;
  }

  /** The stamp and the restart go in one patch, so a pass that dies leaves the workload with both or with neither. */
  async #write(decision: Decision, text: string): Promise<WriteResult> {
    const { api, stamps } = this.context;
    const { workload, restart } = decision;
    const patch = restart && implementationOf(restart.strategy.name)?.patch?.(workload, restart.token, api.now());
    // A custom resource's schema may have no place for the token, and the API server then drops it without an error.
    const returnObject = patch && restart.strategy.changesTemplate && workload.kind.flag !== undefined;
    const result = await stamps.write(workload, { text, patch, returnObject });
    if (result.type === "conflict") return { decision, conflicted: true };

    const { object } = result;
    const isDropped = object && readTemplate(templateOf(workload.kind, object)).token?.count !== restart?.token.count;
    if (!isDropped) return { decision: asWritten(decision) };

    // The stamp must not record a restart that never happened.
    const pending = encodeStamp(afterEvents(decision.stamp, restart!.ifDeferred)!);
    await stamps.write({ ...workload, resourceVersion: undefined }, { text: pending });
    return { decision: abandon(decision, "failed", { type: "token-dropped", kind: workload.kind }) };
  }
}

function restartKey({ workload, restart }: Decision): string {
  return `${workload.uid} ${restart?.token.hash}`;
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
