import { entryOf, groupBy, lowest, unique } from "../../util/lists.ts";
import type { Ahead, Delay } from "../model/causes.ts";
import { exposuresIn } from "../model/change.ts";
import type { Canary } from "../model/policy.ts";
import { localId } from "../model/source.ts";
import { idOf, pathOf, refOf, type Workload } from "../model/workload.ts";
import { provesFrom, whyUnproven } from "../verdict/checks.ts";
import { type Decision, defer, restartOf } from "../verdict/decision.ts";
import { startupGrace } from "../verdict/eviction.ts";
import { podsOtherThan } from "../verdict/rollout.ts";
import { approvalFor, approveCommand } from "./approval.ts";
import { lastRestartIn, queueWait } from "./budget.ts";
import { type Part, patience, takesPlace } from "./consumers.ts";
import { canProve, inOrderOfFitness } from "./fitness.ts";
import type { PacingContext } from "./gate.ts";
import { type Consumer, consumerPath, type Promotion } from "./promotions.ts";
import { isUrgent } from "./timing.ts";

/*
 * The rule: a waiting consumer is restarted only while the exposed and the failed together are fewer than the wave.
 * The wave begins as the canary and triples with proof: 1, 3, 9, 27. Whatever is unknown counts as exposed, so a
 * situation that nobody thought of delays a change and never spreads it.
 */

const growth = 3;

/** One promotion, as far as the workloads of some namespaces can see it. */
interface Wave {
  consumers: Consumer[];
  proven: number;
  failed: number;
  /** The exposed and the failed, and how many of those still need their restart. */
  taken: number;
  ahead: number;
  /** One of them has had its time and given no verdict. */
  isStalled: boolean;
  /** The new pods of some consumer are ready. */
  isServing: boolean;
  lowestStage: number;
}

export function waveGate(decisions: Decision[], context: PacingContext): Decision[] {
  const { promotions, approvals, now } = context;
  // A workload that only waits for quiet keeps its turn, so that the first copy to settle is not the canary by chance.
  const candidates = decisions.filter(
    ({ seen, action, verdict }) =>
      seen.needs && (action.type === "restart" || ["settling", "checking"].includes(verdict.cause.type)),
  );
  if (candidates.length === 0) return decisions;

  const waves = new Waves(context);
  const delays = new Map<Decision, Delay>();
  for (const decision of inOrderOfFitness(candidates)) {
    const { workload, seen } = decision;
    const its = unique(exposuresIn(seen.needs!.changes).flatMap((each) => promotions.of(each, workload.namespace)));
    const isExcused = seen.needs!.origin.exempt === true || approvalFor(decision, approvals, "wave") !== undefined;
    const delay = isExcused ? undefined : (whileProving(decision, waves, context) ?? waves.obstacleTo(decision, its));
    if (delay) delays.set(decision, delay);
    else if (takesPlace(seen.needs!, workload)) waves.admit(decision, its);
  }

  const requeueAt = now + queueWait(now - lastRestartIn(decisions));
  return decisions.map((decision) =>
    delays.has(decision) ? defer(decision, delays.get(decision)!, requeueAt) : decision,
  );
}

/** Another restart would start its soak again, which a source that is rewritten all the time would do for ever. */
function whileProving(
  { workload, seen }: Decision,
  waves: Waves,
  { promotions, now }: PacingContext,
): Delay | undefined {
  const { rollout, needs, pods } = seen;
  if (rollout?.state.soak === undefined || isUrgent(needs!)) return undefined;
  // A soak that a check keeps from ending must not keep the fix waiting.
  if (rollout.phase === "soaking" && whyUnproven(rollout.state, workload) && now > provesFrom(rollout.state))
    return undefined;
  const isGoingWell =
    (rollout.phase === "soaking" || (rollout.phase === "rolling" && now - rollout.state.at < patience)) &&
    podsOtherThan(pods, rollout.stalePods).every(
      ({ lastCrash, startError, ready }) => !startError && (ready || !lastCrash),
    );
  const isAwaited = (promotion: Promotion): boolean =>
    waves.of(promotion, workload.namespace).consumers.some(({ standing }) => standing === "waiting");
  return isGoingWell && rollout.sources.flatMap((each) => promotions.of(each, workload.namespace)).some(isAwaited)
    ? { type: "proving" }
    : undefined;
}

/** The waves as they fill up within one pass. */
class Waves {
  readonly #admitted = new Map<Promotion, Map<string, Part>>();
  /** By the namespace that sees it, or by the empty string where all see the same. */
  readonly #waves = new Map<Promotion, Map<string, Wave>>();
  readonly #own = new Map<Promotion, Map<string, Consumer>>();
  readonly #names = new Map<Consumer[], Map<string, Consumer[]>>();
  readonly #before = new Map<Wave, Map<number | undefined, Consumer[]>>();

  constructor(private readonly context: PacingContext) {}

  of(promotion: Promotion, namespace: string): Wave {
    const only = this.context.promotions.isAloneIn(promotion, namespace) ? namespace : "";
    return entryOf(
      entryOf(this.#waves, promotion, () => new Map<string, Wave>()),
      only,
      () => {
        const admitted = this.#admitted.get(promotion);
        const consumers = promotion.consumers
          .filter((each) => each.standing !== "left" && (!only || each.namespace === only))
          .map((each) => (admitted?.has(consumerPath(each)) ? { ...each, ...admitted.get(consumerPath(each)) } : each));
        return waveOf(consumers, this.context.now);
      },
    );
  }

  admit(decision: Decision, promotions: Promotion[]): void {
    if (!this.context.policy.canary) return;
    const standing = decision.seen.needs!.origin.fixes ? "failed" : "exposed";
    for (const promotion of promotions) {
      const admitted = entryOf(this.#admitted, promotion, () => new Map<string, Part>());
      admitted.set(pathOf(idOf(decision.workload)), {
        standing,
        isDown: isDown(decision),
        isAhead: false,
        stallsAt: undefined,
      });
      this.#waves.delete(promotion);
    }
  }

  /** A workload that needs several new values waits until there is room in the wave of each. */
  obstacleTo(decision: Decision, promotions: Promotion[]): Delay | undefined {
    const { workload } = decision;
    for (const promotion of promotions) {
      const wave = this.of(promotion, workload.namespace);
      const byPath = entryOf(
        this.#own,
        promotion,
        () => new Map(promotion.consumers.map((each) => [consumerPath(each), each])),
      );
      const own = byPath.get(pathOf(idOf(workload)));
      // It has nothing more to lose by this value, and a fix is tried on those that failed before any other.
      if (own && holdsPlace(own) && !own.isAhead) continue;

      const stage = workload.settings.stage ?? 0;
      if (wave.lowestStage < stage)
        return { type: "stage", stage: wave.lowestStage, ...this.#describe(wave, wave.lowestStage, workload) };
      if (hasRoom(wave, decision, own, this.context)) continue;
      const ahead = this.#describe(wave, undefined, workload);
      const isOverdue =
        wave.isStalled && wave.consumers.filter(holdsPlace).every((each) => isStalled(each, this.context.now));
      return isOverdue
        ? { type: "stalled", approve: approveCommand(workload), ...ahead }
        : { type: "canary", ...ahead };
    }
    return undefined;
  }

  /** Those that hold a place, or the unproven of a stage. Thousands may wait for the same ones, so each list is made once. */
  #describe(wave: Wave, stage: number | undefined, workload: Workload): Ahead {
    const isBefore = (each: Consumer): boolean =>
      stage === undefined ? holdsPlace(each) : isUnproven(each) && (each.stage ?? 0) === stage;
    const before = entryOf(
      entryOf(this.#before, wave, () => new Map<number | undefined, Consumer[]>()),
      stage,
      () => wave.consumers.filter(isBefore),
    );
    const here =
      entryOf(this.#names, before, () => groupBy(before, ({ namespace }) => namespace)).get(workload.namespace) ?? [];
    return {
      ahead: here.map((each) => each.workload).filter((ref) => ref !== refOf(workload)),
      elsewhere: before.length - here.length,
    };
  }
}

function waveOf(consumers: Consumer[], now: number): Wave {
  const count = (test: (consumer: Consumer) => unknown): number => consumers.filter(test).length;
  const proven = count(({ standing }) => standing === "proven");
  const isServing = proven > 0 || consumers.some(({ serves }) => serves);
  return {
    consumers,
    proven,
    failed: count(({ standing }) => standing === "failed"),
    // One that stays down with a value that serves another says nothing about that value.
    taken: count((each) => holdsPlace(each) && !(isServing && each.isDown)),
    ahead: count(({ isAhead }) => isAhead),
    isStalled: consumers.some((each) => isStalled(each, now)),
    isServing,
    lowestStage: lowest(
      consumers.filter(isUnproven).map(({ stage = 0 }) => stage),
      Infinity,
    ),
  };
}

function hasRoom(wave: Wave, decision: Decision, own: Consumer | undefined, { policy, now }: PacingContext): boolean {
  const { canary } = policy;
  if (!canary) return true;
  const { workload } = decision;
  // What a task has done cannot be undone, and an idle workload shows nothing. Both wait for proof for as long as
  // another consumer can give any.
  if (workload.kind.runsToCompletion || workload.progress.wanted === 0) {
    return (
      wave.proven > 0 ||
      !wave.consumers.some((each) => isUnproven(each) && (each.stage ?? 0) <= (workload.settings.stage ?? 0))
    );
  }
  // A workload whose old password has died loses nothing by a value that another already serves with.
  if (isDown(decision) && wave.isServing && !(policy.pin && isOnlyStarting(decision, now))) return true;

  // Those that are exposed already take the places in turn, and would otherwise all wait for each other.
  const taken = wave.taken - (own?.isAhead ? wave.ahead : 0);
  const isPoorCanary = !canProve(decision) || workload.settings.canary === false;
  const size =
    wave.proven > 0 ? sizeOf(wave, canary) : isPoorCanary ? 1 : Math.min(sizeOf(wave, canary), wave.failed || Infinity);
  return taken < size + Number(wave.isStalled);
}

function isDown({ workload, seen }: Decision): boolean {
  return workload.progress.available === 0 && seen.pods?.every(({ ready }) => !ready) === true;
}

/** After a drain it has no ready pod for a moment. Its new pods are pinned to a good version, which it would lose. */
function isOnlyStarting({ seen: { pods = [] } }: Decision, now: number): boolean {
  return pods.every(
    ({ lastCrash, startError, createdAt }) => !lastCrash && !startError && now - createdAt < startupGrace,
  );
}

function sizeOf({ proven, consumers }: Wave, canary: Canary): number {
  return firstSize(consumers.length, canary) * growth ** (waveNumber(proven, consumers.length, canary) - 1);
}

/** The canary is wave 1, and each wave begins when all those before it are proven. */
export function waveNumber(proven: number, consumers: number, canary: Canary): number {
  const first = firstSize(consumers, canary);
  let wave = 1;
  for (let needed = first; needed <= proven; wave++) needed += first * growth ** wave;
  return wave;
}

function firstSize(consumers: number, canary: Canary): number {
  return "count" in canary ? canary.count : Math.max(1, Math.ceil((canary.percent / 100) * consumers));
}

function holdsPlace({ standing }: Consumer): boolean {
  return standing === "exposed" || standing === "failed";
}

function isUnproven(consumer: Consumer): boolean {
  return holdsPlace(consumer) || consumer.standing === "waiting";
}

function isStalled({ stallsAt = Infinity }: Consumer, now: number): boolean {
  return stallsAt <= now;
}

/** The rollouts that let others go only because they seem to be stuck, which a cache must not be the one to say. */
export function skippedCanaries(decisions: Decision[]): Decision[] {
  const restarts = decisions.flatMap((decision) => restartOf(decision)?.changes ?? []);
  const sources = new Set(exposuresIn(restarts).map(({ id }) => localId(id)));
  return decisions.filter(
    ({ workload, seen: { rollout } }) =>
      rollout?.state.soak !== undefined &&
      (rollout.phase === "held" || rollout.phase === "timed-out" || rollout.unplacedSince !== undefined) &&
      !workload.progress.held &&
      rollout.sources.some(({ id }) => sources.has(localId(id))),
  );
}
