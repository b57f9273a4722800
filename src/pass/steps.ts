import type { Change, Exposure } from "../core/model/change.ts";
import type { RolloutPhase } from "../core/model/outcome.ts";
import type { SourceId } from "../core/model/source.ts";
import type { ActiveRollout, Decision } from "../core/verdict/decision.ts";
import { lastReadConfigAt } from "../core/verdict/pod-age.ts";
import { readsLive } from "../core/verdict/pinned.ts";
import { failingOf } from "../core/verdict/rollout-verdict.ts";
import { podsOtherThan } from "../core/verdict/rollout.ts";

/** How far one workload has got with the change to one source. */
export interface Step {
  source: SourceId;
  /** A `stuck` rollout has begun, and neither moves nor has failed on the config. */
  state: "failing" | "rolling-back" | "rolled-back" | "stuck" | "rolling" | "soaking" | "waiting" | "done";
  /** Which config its pods have. */
  runs: "previous" | "new" | "both";
  soakEndsAt?: number;
  /** Absent where it is not known. */
  edit?: Edit;
}

export interface Edit {
  how?: Change["how"];
  /** The changed keys, each with the field manager that wrote it. */
  keys?: { name: string; by?: string }[];
  at?: number;
  by?: string;
}

const states: Record<RolloutPhase, Step["state"]> = {
  rolling: "rolling",
  soaking: "soaking",
  watching: "done",
  held: "stuck",
  "timed-out": "stuck",
  failed: "stuck",
};

/** One for each source that the workload waits for, rolls out or fails on. `undefined` for the thousands with none. */
export function stepsOf(decision: Decision): Step[] | undefined {
  const { rollout, needs, pods = [], halted = [] } = decision.seen;
  const failing = failingOf(decision)?.sources ?? [];
  const back = sourcesGoneBackOn(decision);
  if (!rollout && !needs && failing.length + back.length === 0) return undefined;

  const steps = new Map<SourceId, Step>();
  for (const source of rollout?.state.sources.ids ?? []) {
    const exposure = rollout!.sources.find(({ id }) => id === source);
    steps.set(source, { source, ...progressOf(rollout!, decision), edit: exposure && editOf(exposure) });
  }
  for (const change of needs?.changes ?? []) {
    const exposed = pods.filter((pod) => !pod.unplaced && lastReadConfigAt(pod) > (change.writtenAt?.at ?? Infinity));
    const runs = exposed.some((pod) => readsLive(pod, change.id)) ? "both" : "previous";
    steps.set(change.id, { source: change.id, state: "waiting", runs, edit: editOf(change) });
  }
  const mark = (source: SourceId, marks: Pick<Step, "state"> & Partial<Step>): void => {
    const [before, exposure] = [steps.get(source), halted.find(({ id }) => id === source)];
    steps.set(source, {
      source,
      runs: "new",
      ...before,
      edit: before?.edit ?? (exposure && editOf(exposure)),
      ...marks,
    });
  };
  const isOnItsWay = decision.action.type === "restart" || (rollout?.state.isRollback && rollout.phase === "rolling");
  for (const id of back)
    mark(id, isOnItsWay ? { state: "rolling-back", runs: "both" } : { state: "rolled-back", runs: "previous" });
  for (const { id } of failing) mark(id, { state: "failing" });
  return [...steps.values()];
}

/** A rollback is the news for as long as its halt lasts. After that the workload waits for the fix like any other. */
function sourcesGoneBackOn({ verdict: { cause, changed, notes = [] } }: Decision): SourceId[] {
  if (cause.type === "rolled-back") return changed;
  return cause.type === "halted" && notes.some(({ type }) => type === "was-rolled-back") ? [cause.source] : [];
}

function progressOf({ state, phase, stalePods }: ActiveRollout, decision: Decision): Omit<Step, "source"> {
  const { pods } = decision.seen;
  const hasOld = stalePods ? stalePods.length > 0 : state.type !== "soaking" && state.type !== "watching";
  const hasNew = !pods || podsOtherThan(pods, stalePods).length > 0;
  const isStuck = ["unplaced", "check-unknown"].includes(decision.verdict.cause.type);
  return {
    state: isStuck ? "stuck" : states[phase],
    runs: !hasOld ? "new" : hasNew ? "both" : "previous",
    soakEndsAt: state.type === "soaking" ? state.since + (state.soak ?? 0) : undefined,
  };
}

function editOf({ source, keys, how, writtenAt }: Exposure & Partial<Change>): Edit {
  const write = writtenAt ?? source?.whole.written;
  return {
    how,
    keys: keys?.map((name) => ({ name, by: source?.writers?.[source.keys.indexOf(name)] })),
    at: write?.at,
    by: write?.by,
  };
}
