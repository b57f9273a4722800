import pMap from "p-map";
import { reasonOf } from "../core/model/causes.ts";
import type { DecisionContext } from "../core/model/policy.ts";
import type { Sources } from "../core/model/source.ts";
import { idOf, pathOf } from "../core/model/workload.ts";
import { freezesInForce } from "../core/pacing/freeze.ts";
import { haltFacts, reportsOf } from "../core/pacing/halts.ts";
import { pace } from "../core/pacing/pace.ts";
import { probesOf } from "../core/pacing/probes.ts";
import { skippedCanaries } from "../core/pacing/waves.ts";
import { exposedToNewHalts } from "../core/pins/rollback.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { copyFacts } from "../core/stamp/copies.ts";
import { abandon, type Decision, eventsOf, restartOf } from "../core/verdict/decision.ts";
import { freshnessFor } from "../core/verdict/needs.ts";
import { parallelGets } from "../observe/reader.ts";
import { type ClusterView, type Snapshot, takeSnapshot } from "../observe/view.ts";
import { messageOf } from "../util/errors.ts";
import { unique } from "../util/lists.ts";
import type { Effects } from "./effects.ts";
import { checkAdmission, judgeAll } from "./judge-all.ts";
import { Ledger } from "./ledger.ts";
import { Marker } from "./marker.ts";
import { Pinner } from "./pinner.ts";
import type { PassReport } from "./result.ts";
import type { PassSettings } from "./settings.ts";
import { StoredState } from "./stored-state.ts";

/**
 * One pass: observe, judge, pace, apply. `reconcile`, `run`, `status` and `explain` all come here. Judging and pacing
 * are pure functions in `core/`, the view makes every read, and the effects make every write.
 */
export async function pass(view: ClusterView, effects: Effects, settings: PassSettings): Promise<PassReport> {
  const { policy, clock, facts, filter, marking } = settings;
  const ledger = new Ledger(facts);

  // Observe.
  const marker = marking && new Marker(view, effects, settings, marking);
  const [state, pinner] = await Promise.all([
    StoredState.read(view, settings),
    policy.pin ? Pinner.open(view, settings) : undefined,
  ]);
  const contextNow = (): DecisionContext => ({
    policy,
    now: clock(),
    ...facts,
    ...haltFacts(state.current.halts),
    ...copyFacts(state.current.stampCopies),
  });
  const errors: string[] = [];
  let observe = async (): Promise<Snapshot> => {
    const snapshot = await takeSnapshot(view, marker && ((found) => marker.vouchFor(found, contextNow(), pinner)));
    await state.compareWith(snapshot);
    errors.push(...snapshot.errors);
    ledger.applyFilter(snapshot, filter);
    return snapshot;
  };

  // The first round covers every workload. Each later one observes and judges those that have to be read again, and
  // then paces them all, since a restart that was not made frees its place for another.
  for (;;) {
    // Judge.
    for await (const decisions of judgeAll(
      await observe(),
      view,
      contextNow,
      pinner && { pinner, halts: state.current.halts },
    ))
      ledger.add(await checkAdmission(decisions, effects));
    observe = nothing;

    // Pace.
    const [before, input] = [state.current, state.pacingInput(contextNow())];
    const paced = pace(ledger.decisions(), before, input);
    const isDue = (decision: Decision): boolean => decision.action.type !== "none" && ledger.isInFilter(decision);

    // Apply, but only on the word of live reads, and only once the halts, the promotions and the pins are stored.
    const unconfirmed = unique([...paced.decisions.filter(isDue), ...skippedCanaries(paced.decisions)])
      .filter((each) => !view.isFresh(each.workload, freshnessFor(each, clock())))
      .map(({ workload }) => workload);
    if (unconfirmed.length > 0) {
      observe = async () => ({ workloads: unconfirmed, sources: await view.confirm(unconfirmed) });
      continue;
    }
    if (!(await state.save(paced.state, effects))) continue;

    // A new halt is a reason to go back for those that have its version, so they are judged again.
    const exposed = pinner ? exposedToNewHalts(paced, before.halts) : [];
    if (exposed.length > 0) {
      observe = () => readAgain(exposed, view, ledger);
      continue;
    }
    const planned = (await pinner?.prepare(paced, ledger, input, effects)) ?? paced.decisions;
    const due = planned.filter(isDue);
    const results = await effects.writeStamps(nextWrites(due));
    if (results.length > 0) {
      const conflicted = ledger.record(results);
      observe = () => readAgain(conflicted, view, ledger);
      continue;
    }

    const steps = due.filter(({ action }) => action.type === "evict" || action.type === "second-step");
    const stepped = new Map((await effects.takeSteps(steps)).map((after, index) => [steps[index]!, after]));
    const decisions = planned.map((decision) => stepped.get(decision) ?? decision);
    await Promise.all([
      effects.recordHistory([...ledger.history, ...state.history(clock())]),
      state.close(effects, ledger.hasWritten),
      pinner?.collect(clock(), effects),
    ]);
    warnOf(decisions, settings);
    errors.push(...state.errors);
    const { isSaved } = state;
    if (errors.length === 0) marker?.leave(decisions);
    return {
      outcomes: decisions.filter(ledger.isInFilter).map(ledger.outcomeOf),
      errors,
      halts: reportsOf(paced.halts).filter(({ namespace }) => view.covers(namespace)),
      allHalts: paced.halts,
      promotions: paced.state.promotions,
      // With no key, the promotions of Secrets are not stored.
      arePromotionsKept: isSaved === true && facts.key !== undefined,
      canary: policy.canary,
      freezes: freezesInForce(paced.state.freezes, clock()),
      probes: probesOf(decisions, contextNow()),
      hasWork: due.length > 0 || isSaved === false || pinner?.hasWork === true,
    };
  }
}

function nothing(): Promise<Snapshot> {
  return Promise.resolve({ workloads: [], sources: new Map<string, Sources>() });
}

/** Restarts go first, so that one which fails or conflicts gives up its place before the others are stamped as waiting. */
function nextWrites(due: Decision[]): Decision[] {
  const restarts = due.filter(restartOf);
  return restarts.length > 0 ? restarts : due.filter((each) => each.action.type === "adopt" || eventsOf(each));
}

/** Reads these workloads again, and then their sources. One that is gone or has opted out is left out. */
async function readAgain(decisions: Decision[], view: ClusterView, ledger: Ledger): Promise<Snapshot> {
  const reread = (decision: Decision): Promise<ManagedWorkload | undefined> =>
    view.reread(decision.workload).catch((error: unknown) => {
      ledger.add([abandon(decision, "failed", { type: "read", error: messageOf(error) })]);
      return undefined;
    });
  const workloads = (await pMap(decisions, reread, { concurrency: parallelGets })).filter((each) => each !== undefined);
  return { workloads, sources: await view.sources(workloads) };
}

function warnOf(decisions: Decision[], { warnOnce }: PassSettings): void {
  const contested = decisions.find(({ verdict }) => verdict.cause.type === "other-install");
  if (contested) warnOnce(`${pathOf(idOf(contested.workload))}: ${reasonOf(contested.verdict)}`);
}
