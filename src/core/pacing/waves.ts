import { compareText, groupBy } from "../../util/lists.ts";
import type { Delay } from "../model/causes.ts";
import { type Exposure, exposureOf, keysAtStake } from "../model/change.ts";
import type { Canary } from "../model/policy.ts";
import { localId } from "../model/source.ts";
import { rollsByItself } from "../model/strategy.ts";
import { idOf, pathOf } from "../model/workload.ts";
import { mostChangedKeys, valueHashOf } from "../stamp/values.ts";
import { type Decision, defer } from "../verdict/decision.ts";
import { lastRestartIn, queueWait } from "./budget.ts";
import type { PacingContext } from "./gate.ts";
import { replacesFailure } from "./timing.ts";

/*
 * A new value goes to a canary first, and then to waves that triple: 1, 3, 9, 27. Each wave starts when all before it
 * have passed their soak. The stamps hold all that this needs, so any pass can go on where another stopped.
 *
 * Waves are counted for each changed key and its new value, across all copies of the source. A workload that needs
 * several new values waits until there is room in the waves of each.
 */

const growth = 3;

interface Wave {
  /** The workloads that have passed their soak with this value. */
  proven: Set<Decision>;
  /** Those that have it and have not passed yet, and those that this pass lets go. */
  trying: Set<Decision>;
  waiting: Decision[];
}

export function waveGate(decisions: Decision[], context: PacingContext): Decision[] {
  const { canary } = context.policy;
  if (!canary || !decisions.some(({ restart }) => restart)) return decisions;

  const waves = new Map<string, Wave>();
  const wavesOf = ({ workload }: Decision, exposures: Exposure[]): Wave[] =>
    exposures
      .flatMap((exposure) => valuesIn(exposure, workload.namespace))
      .map(
        (value) =>
          waves.get(value) ?? waves.set(value, { proven: new Set(), trying: new Set(), waiting: [] }).get(value)!,
      );

  const needs = new Map<Decision, Wave[]>();
  for (const decision of decisions) {
    const { rollout, proved, restart } = decision;
    const proofs = rollout ? (rollout.phase === "watching" ? rollout.sources : []) : (proved ?? []);
    for (const wave of wavesOf(decision, proofs)) wave.proven.add(decision);
    if (isTrying(decision)) for (const wave of wavesOf(decision, rollout!.sources)) wave.trying.add(decision);
    // A fix that has to wait is still tried first on the workload that failed.
    if (awaitsFix(decision))
      for (const wave of wavesOf(decision, decision.verdict.changes!.map(exposureOf))) wave.trying.add(decision);
    if (!restart) continue;
    needs.set(decision, wavesOf(decision, restart.changes.map(exposureOf)));
    for (const wave of needs.get(decision)!) wave.waiting.push(decision);
  }

  const unobserved = decisions.filter((decision) => decision.rollout?.unobserved && isTrying(decision));
  const firstWaves = new Map([...waves.values()].map((wave) => [wave, sizeOfFirst(wave, canary)]));
  const ahead = new Map<Decision, Iterable<Decision>>();
  for (const decision of [...needs.keys()].sort(byFitness)) {
    const itsWaves = needs.get(decision)!;
    const full = itsWaves.find((wave) => !hasRoom(wave, firstWaves.get(wave)!, decision));
    const unseen = unobserved.filter((other) => sharesSource(other, decision));
    if (!replacesFailure(decision) && (full || unseen.length > 0)) ahead.set(decision, full?.trying ?? unseen);
    else if (canProve(decision)) for (const wave of itsWaves) wave.trying.add(decision);
  }

  const requeueAt = context.now + queueWait(context.now - lastRestartIn(decisions));
  const describe = describer();
  return decisions.map((decision) => {
    const others = ahead.get(decision);
    return others ? defer(decision, describe(others, decision.workload.namespace), requeueAt) : decision;
  });
}

/** The rollouts that these restarts do not wait for, only because their pods seem to be stuck. */
export function skippedCanaries(decisions: Decision[]): Decision[] {
  const stuck = decisions.filter(
    ({ rollout, workload }) =>
      rollout?.state.soak !== undefined && ["held", "timed-out"].includes(rollout.phase) && !workload.progress.held,
  );
  const restarts = stuck.length > 0 ? decisions.filter(({ restart }) => restart) : [];
  return stuck.filter((other) => restarts.some((decision) => sharesSource(other, decision)));
}

/** The names under which the waves of a change are counted. They never leave memory. */
function valuesIn(exposure: Exposure, namespace: string): string[] {
  const { id, source } = exposure;
  if (!source) return [`${id} gone from ${namespace}`];
  const keys = keysAtStake(exposure) ?? source.keys;
  const name = localId(id);
  if (keys.length === 0 || keys.length > mostChangedKeys) return [`${name} ${source.whole.fingerprint}`];
  return keys.map((key) => `${name} ${key} ${valueHashOf(source, key)}`);
}

function sizeOfFirst({ proven, trying, waiting }: Wave, canary: Canary): number {
  return "count" in canary
    ? canary.count
    : Math.ceil((canary.percent / 100) * new Set([...proven, ...trying, ...waiting]).size);
}

function hasRoom({ proven, trying }: Wave, first: number, decision: Decision): boolean {
  if (trying.has(decision) || proven.has(decision)) return true;
  // The candidates come fittest first, so an empty first wave means that there is no better canary to wait for.
  if (proven.size < first && !(canProve(decision) && decision.workload.settings.canary !== false))
    return trying.size === 0;
  if (!canProve(decision)) return true;
  // The fix for a failure is tried on the workloads that failed, and on no other.
  if (proven.size === 0 && [...trying].some(isFix)) return false;

  let reached = first;
  while (reached <= proven.size) reached = reached * growth + first;
  return proven.size + trying.size < reached;
}

/** A rollout that is held, timed out or has nowhere to run holds nobody up. */
function isTrying({ rollout }: Decision): boolean {
  const isMoving = rollout?.phase === "rolling" || rollout?.phase === "soaking";
  return isMoving && rollout.state.soak !== undefined && !rollout.unplaced;
}

/** It runs pods, they are healthy, and the restart will replace them. */
function canProve({ restart, workload }: Decision): boolean {
  const { wanted, refused } = workload.progress;
  return restart!.soak !== undefined && wanted > 0 && !refused && rollsByItself(restart!.strategy, workload);
}

function isFix(decision: Decision): boolean {
  return (decision.restart !== undefined && replacesFailure(decision)) || awaitsFix(decision);
}

function awaitsFix(decision: Decision): boolean {
  const { cause, changes } = decision.verdict;
  return replacesFailure(decision) && changes !== undefined && (cause.type === "cooldown" || cause.type === "flapping");
}

function sharesSource(other: Decision, { restart }: Decision): boolean {
  return other.rollout!.sources.some(({ id }) => restart!.changes.some((change) => localId(change.id) === localId(id)));
}

/** The workload that risks least and proves most comes first. */
function byFitness(a: Decision, b: Decision): number {
  const [first, second] = [fitnessOf(a), fitnessOf(b)];
  const difference = first.map((score, index) => second[index]! - score).find((each) => each !== 0);
  return difference ?? compareText(pathOf(idOf(a.workload)), pathOf(idOf(b.workload)));
}

function fitnessOf(decision: Decision): number[] {
  const { settings, progress } = decision.workload;
  const { state, wanted, available, overlaps = false } = progress;
  return [
    replacesFailure(decision),
    canProve(decision),
    settings.canary === true,
    settings.canary !== false,
    // Its unfinished rollout is at risk already.
    decision.restart!.supersedes === true,
    state === "done" && available >= wanted,
    decision.restart!.pods !== undefined,
    available > 1,
    overlaps,
    -wanted,
  ].map(Number);
}

/** Names only the workloads in the same namespace. Thousands may wait for the same ones, so each list is made once. */
function describer(): (others: Iterable<Decision>, namespace: string) => Delay {
  const known = new Map<Iterable<Decision>, { all: number; names: Map<string, string[]> }>();
  return (others, namespace) => {
    if (!known.has(others)) {
      const workloads = [...others].map(({ workload }) => workload);
      const groups = [...groupBy(workloads, (workload) => workload.namespace)];
      const names = new Map(groups.map(([each, some]) => [each, some.map(({ kind, name }) => `${kind.name}/${name}`)]));
      known.set(others, { all: workloads.length, names });
    }
    const { all, names } = known.get(others)!;
    const ahead = names.get(namespace) ?? [];
    return { type: "canary", ahead, elsewhere: all - ahead.length };
  };
}
