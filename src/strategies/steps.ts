import pMap from "p-map";
import { stampKey } from "../core/model/names.ts";
import type { KubeObject, ObjectMeta } from "../core/model/objects.ts";
import type { Kind, Workload } from "../core/model/workload.ts";
import { decodeStamp, stampIn } from "../core/stamp/codec.ts";
import type { Stamp, StartedRollout } from "../core/stamp/state.ts";
import { abandon, type ActiveRollout, type Decision, nothingChanged, withRollout } from "../core/verdict/decision.ts";
import { resumed } from "../core/verdict/rollout-verdict.ts";
import type { StampEvent } from "../core/verdict/transition.ts";
import { addressOf } from "../kube/api.ts";
import { isConflict, isNotFound } from "../kube/errors.ts";
import type { MergePatch } from "../state/stamp-store.ts";
import { second } from "../util/duration.ts";
import { messageOf } from "../util/errors.ts";
import { parallelWrites, type Step, type Strategy, type StrategyContext } from "./strategy.ts";

// What the strategies with a step after the stamp's patch have in common.

/** A workload as it is now, whose stamp says that a restart was requested and has not been started. */
export interface RestartRequest<Shape extends KubeObject = KubeObject> {
  kind: Kind;
  namespace: string;
  object: Shape;
  stamp: Stamp;
  rollout: StartedRollout;
}

/** The object whose restart this pass started. `undefined` when another pass did. */
export type Started = ObjectMeta | undefined;

/** Makes a step out of what is done for one workload. A failure costs only that workload. */
export function forEachRollout(context: StrategyContext, step: (decision: Decision) => Promise<Decision>): Step {
  const advance = async (decision: Decision): Promise<Decision> => {
    if (context.stopped()) return decision;
    try {
      const after = await step(decision);
      return after.seen.rollout?.phase === "rolling" ? { ...after, requeueAt: context.api.now() + second } : after;
    } catch (error) {
      return abandon(decision, "failed", { type: "write", error: messageOf(error) });
    }
  };
  return (batch) => pMap(batch, advance, { concurrency: parallelWrites });
}

/** The steps of a two-step strategy. `start` must be safe to repeat, and end with `markStarted`. */
export function secondStep<Shape extends KubeObject>(
  start: (request: RestartRequest<Shape>, context: StrategyContext) => Promise<Started>,
): NonNullable<Strategy["steps"]> {
  return (context) => ({
    advance: forEachRollout(context, async (decision) => {
      const { workload, seen, verdict } = decision;
      const { state } = seen.rollout!;
      const { name, replacedBy } = state.strategy;
      // A tenant can write any stamp, and must not get a Deployment deleted as if it were a Job.
      if (replacedBy === "nobody" && workload.ownStrategy !== name) {
        throw new Error(`its stamp asks for ${name}, which does not suit it`);
      }

      const request = await readRequest<Shape>(workload, context);
      const started = request?.rollout.strategy.name === name && (await start(request, context));
      const rollout: ActiveRollout | undefined =
        replacedBy === "nobody" ? undefined : { ...seen.rollout!, state: { ...state, type: "progressing" } };
      if (!started) return { ...withRollout(decision, rollout), verdict: nothingChanged };
      return {
        ...withRollout(decision, rollout),
        // A recreated Job is another object than the one that was judged.
        workload: { ...workload, name: started.name, uid: started.uid! },
        verdict: verdict.outcome === "restarted" ? verdict : resumed(request.rollout),
      };
    }),
  });
}

/** `undefined` when the object is gone, or another pass has made the step. */
export async function readRequest<Shape extends KubeObject>(
  { kind, namespace, name }: Pick<Workload, "kind" | "namespace" | "name">,
  { api, policy }: StrategyContext,
): Promise<RestartRequest<Shape> | undefined> {
  const object = await api.get<Shape>(addressOf({ kind, namespace, name }));
  if (!object) return undefined;
  const stamp = stampIn(decodeStamp(object.metadata.annotations?.[stampKey], { policy, now: api.now() }));
  return stamp?.rollout.type === "requested" ? { kind, namespace, object, stamp, rollout: stamp.rollout } : undefined;
}

/** Records that the step was made, together with `patch`. The one pass that succeeds reports the restart. */
export function markStarted(
  { kind, namespace, object, stamp }: RestartRequest,
  { amendStamp }: StrategyContext,
  patch?: MergePatch,
): Promise<Started> {
  const ifStillRequested = ({ count, rollout }: Stamp): StampEvent | undefined =>
    count === stamp.count && rollout.type === "requested" ? { type: "second-step-made" } : undefined;
  return amendStamp({ kind, namespace, name: object.metadata.name }, ifStillRequested, patch);
}

/** A rejection handler for a step that another pass may have made already. */
export function unlessDone(error: unknown): undefined {
  if (isConflict(error) || isNotFound(error)) return undefined;
  throw error;
}
