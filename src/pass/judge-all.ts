import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import pMap from "p-map";
import type { DecisionContext } from "../core/model/policy.ts";
import type { Halt } from "../core/pacing/halts.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { type Decision, rollingOnWrite } from "../core/verdict/decision.ts";
import { type Diff, diff, type Obstructed } from "../core/verdict/drift.ts";
import { needsOf } from "../core/verdict/needs.ts";
import { judge } from "../core/verdict/judge.ts";
import { parallelGets } from "../observe/reader.ts";
import type { ClusterView, Snapshot } from "../observe/view.ts";
import { parallelWrites } from "../strategies/strategy.ts";
import { messageOf } from "../util/errors.ts";
import type { Effects } from "./effects.ts";
import { Pinner } from "./pinner.ts";

/** Between two slices the Lease is renewed and probes are answered, and a slice's decisions are made small. */
const sliceSize = 500;

/** Judges these workloads, and hands over the decisions a slice at a time. An error costs only its own workload. */
export async function* judgeAll(
  { workloads, sources, vouched }: Snapshot,
  view: ClusterView,
  contextNow: () => DecisionContext,
  pins?: { pinner: Pinner; halts: Halt[] },
): AsyncGenerator<Decision[]> {
  const before = contextNow();
  // A halt makes a workload worth a look although nothing about it has changed.
  const remembered = before.halted ? undefined : view.unchanged;
  const diffOf = (workload: ManagedWorkload): Diff => {
    const [earlier, its] = [remembered?.get(workload.uid), sources.get(workload.namespace)!];
    const found = earlier?.workload === workload ? earlier : diff(workload, its, before);
    if (found.type !== "unchanged") return found;
    remembered?.set(workload.uid, found);
    return pins?.pinner.isSettled(found, its, before) === false ? diff(workload, its, before, true) : found;
  };
  const diffs: Diff[] = [];
  for (let start = 0; start < workloads.length; start += sliceSize) {
    if (start > 0) await yieldToEventLoop();
    for (const workload of workloads.slice(start, start + sliceSize)) {
      try {
        diffs.push(vouched?.get(workload.uid) ?? diffOf(workload));
      } catch (error) {
        diffs.push(failed(workload, error));
      }
    }
  }

  // Pods and revisions are read only for the workloads that drifted.
  const needs = diffs.filter((each) => each.type === "drifted").map((each) => needsOf(each, before.policy));
  const inspections = await view.inspect(needs.flatMap(({ inspectionOf }) => inspectionOf));
  const facts = await view.gather(needs);
  const context = { ...contextNow(), inspections };

  const decide = async (found: Diff): Promise<Decision> => {
    const its = facts.get(found.workload.uid);
    try {
      return pins && found.type === "drifted"
        ? await pins.pinner.judge(found, its, pins.halts, context)
        : judge(found, its, context);
    } catch (error) {
      return judge(failed(found.workload, error), undefined, context);
    }
  };
  while (diffs.length > 0) {
    yield await pMap(diffs.splice(0, sliceSize), decide, { concurrency: parallelGets });
    if (diffs.length > 0) await yieldToEventLoop();
  }
}

function failed(workload: ManagedWorkload, error: unknown): Obstructed {
  return {
    type: "obstructed",
    workload,
    verdict: { outcome: "failed", cause: { type: "internal", error: messageOf(error) }, changed: [] },
  };
}

/** Finds the workloads that an admission webhook would roll when they get their first stamp, so that pacing covers them. */
export function checkAdmission(decisions: Decision[], effects: Effects): Promise<Decision[]> {
  const isFirst = ({ seen, action, workload: { kind, progress } }: Decision): boolean =>
    !seen.stamp && action.type !== "none" && !kind.runsToCompletion && progress.wanted > 0 && !progress.held;
  const check = async (decision: Decision): Promise<Decision> =>
    isFirst(decision) && (await effects.wouldRoll(decision.workload)) ? rollingOnWrite(decision) : decision;
  return decisions.some(isFirst) ? pMap(decisions, check, { concurrency: parallelWrites }) : Promise.resolve(decisions);
}
