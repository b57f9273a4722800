import { reasonOf } from "../core/model/causes.ts";
import { idOf, pathOf } from "../core/model/workload.ts";
import { isInForce } from "../core/pacing/halts.ts";
import { pace } from "../core/pacing/pace.ts";
import { skippedCanaries } from "../core/pacing/waves.ts";
import { chooseAction } from "../core/verdict/action.ts";
import { type Decision, isDue, nextState } from "../core/verdict/decision.ts";
import { diff, select } from "../core/verdict/drift.ts";
import { findStalePods } from "../core/verdict/stale-pods.ts";
import { type ClusterView, type FullSnapshot, type Snapshot, takeSnapshot } from "../observe/view.ts";
import { second } from "../util/duration.ts";
import { unique } from "../util/lists.ts";
import { Applier } from "./apply.ts";
import { type Context, type PassContext, withLease } from "./context.ts";
import type { Coverage } from "./coverage.ts";
import { PassState } from "./pass-state.ts";
import { decideEach, diffEach, Plan } from "./plan.ts";
import { type PassResult, toPassResult } from "./result.ts";

/** A decision takes far more memory before the plan has compacted it, so a large fleet is decided in parts. */
const decidedAtOnce = 1000;

/**
 * One pass, over the whole scope or some of its namespaces. `reconcile`, `run`, `status` and `explain` all come here.
 * Every step between the snapshot and `apply` is a pure function in `core/`.
 */
export function pass(given: Context, namespaces?: Coverage | (() => Coverage)): Promise<PassResult> {
  return withLease(given, async (context) => {
    const { policy, stamps, decisionContext } = context;
    const started = performance.now();
    const only = typeof namespaces === "function" ? namespaces() : namespaces;
    if (!only && !context.filter && !context.dryRun) context.noteWholePass();

    const [view, state] = await Promise.all([context.openView(context, only), PassState.read(context)]);
    const plan = new Plan(await snapshotOf(view, state, context, only), context.filter);
    const applier = new Applier(context);

    // A function of its own, so that the sources and pods are out of memory by the time of the writes.
    const judge = async ({ workloads, sources }: Snapshot): Promise<void> => {
      const before = decisionContext();
      const diffs = await diffEach(workloads, context.resident?.cache.unchanged, (workload) =>
        diff(select(workload, sources.get(workload.namespace)!, policy), stamps.read(workload), before),
      );
      // Pods and revisions are read only for the workloads that drifted.
      const histories = await view.histories(diffs.filter((each) => each.type === "drifted"));
      const now = decisionContext();
      while (diffs.length > 0) {
        const decided = await decideEach(diffs.splice(0, decidedAtOnce), (each) =>
          chooseAction(findStalePods(each, histories.get(each.workload.uid), now), now),
        );
        plan.add(await applier.checkAdmission(decided.map((each) => applier.markIfSent(each))));
      }
    };

    // The first round judges every workload. Later rounds judge those whose write conflicted or that are due on the
    // word of a cache, and pace all again.
    for (;;) {
      await judge(await plan.unjudged(view));
      const planned = pace(plan.decisions(), await state.pacingContext(plan.decisions())).map(nextState);
      if (!context.dryRun && plan.doubt(decisive(planned).filter((each) => !view.isConfirmed(each)))) continue;
      const writes = await applier.apply(planned);
      if (writes.length > 0) {
        plan.record(writes);
        continue;
      }

      const decisions = await applier.advance(planned, plan.isInFilter);
      warnOfOtherInstall(decisions, context);
      await state.record(decisions);
      return {
        only,
        seconds: (performance.now() - started) / second,
        errors: [...plan.readErrors, ...state.errors],
        halts: state.halts.filter((halt) => isInForce(halt) && view.covers(halt.namespace)),
        freezes: state.freezes,
        stateNamespace: context.stateNamespace,
        hasWork: state.hasUnsavedHalts || decisions.some(isDue),
        ...toPassResult(decisions, plan.isInFilter),
      };
    }
  });
}

/** A pass that writes nothing, and shows what happens once every source has settled. */
export function previewPass(context: Context, namespaces?: Coverage): Promise<PassResult> {
  return pass({ ...context, dryRun: true, policy: { ...context.policy, settle: 0 } }, namespaces);
}

async function snapshotOf(
  view: ClusterView,
  state: PassState,
  context: PassContext,
  only: Coverage,
): Promise<FullSnapshot> {
  const snapshot = await takeSnapshot(view);
  await state.compareWith(snapshot, view);
  context.onSnapshot?.(snapshot.workloads, snapshot.sources, only);
  return snapshot;
}

/** The decisions that this round's writes rest on. */
function decisive(planned: Decision[]): Decision[] {
  return unique([...planned.filter(isDue), ...skippedCanaries(planned)]);
}

function warnOfOtherInstall(decisions: Decision[], { warnOnce }: Context): void {
  const contested = decisions.find(({ verdict }) => verdict.cause.type === "other-install");
  if (contested) warnOnce(`${pathOf(idOf(contested.workload))}: ${reasonOf(contested.verdict)}`);
}
