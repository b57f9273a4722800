import { stampKey } from "../core/model/names.ts";
import type { KubeObject, ObjectMeta } from "../core/model/objects.ts";
import type { Kind, Workload } from "../core/model/workload.ts";
import { decodeStamp, encodeStamp, stampIn } from "../core/stamp/codec.ts";
import type { Stamp, StartedRollout } from "../core/stamp/state.ts";
import { abandon, type ActiveRollout, type Decision, nothingChanged } from "../core/verdict/decision.ts";
import { resumed } from "../core/verdict/rollout-verdict.ts";
import { type StampEvent, transition } from "../core/verdict/transition.ts";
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

/** A controller writes its status in bursts when a restart begins, and each write is a conflict. */
const mostAttempts = 8;

/** Makes a step out of what is done for one workload. A failure costs only that workload. */
export function forEachRollout(context: StrategyContext, step: (decision: Decision) => Promise<Decision>): Step {
  const advance = async (decision: Decision): Promise<Decision> => {
    if (context.stopped()) return decision;
    try {
      const after = await step(decision);
      return after.rollout?.phase === "rolling" ? { ...after, requeueAt: context.api.now() + second } : after;
    } catch (error) {
      return abandon(decision, "failed", { type: "write", error: messageOf(error) });
    }
  };
  return async (batch) => (await import("p-map")).default(batch, advance, { concurrency: parallelWrites });
}

/** The steps of a two-step strategy. `start` must be safe to repeat, and end with `markStarted`. */
export function secondStep<Shape extends KubeObject>(
  start: (request: RestartRequest<Shape>, context: StrategyContext) => Promise<Started>,
): NonNullable<Strategy["steps"]> {
  return (context) => ({
    advance: forEachRollout(context, async (decision) => {
      const { workload, verdict } = decision;
      const { state } = decision.rollout!;
      if (state.type !== "requested") return decision;
      const { name, replacedBy } = state.strategy;
      // A tenant can write any stamp, and must not get a Deployment deleted as if it were a Job.
      if (replacedBy === "nobody" && workload.ownStrategy !== name) {
        throw new Error(`its stamp asks for ${name}, which does not suit it`);
      }

      const request = await readRequest<Shape>(workload, context);
      const started = request?.rollout.strategy.name === name && (await start(request, context));
      const rollout: ActiveRollout | undefined =
        replacedBy === "nobody" ? undefined : { ...decision.rollout!, state: { ...state, type: "progressing" } };
      if (!started) return { ...decision, verdict: nothingChanged, rollout };
      return {
        ...decision,
        // A recreated Job is another object than the one that was judged.
        workload: { ...workload, name: started.name, uid: started.uid! },
        verdict: verdict.outcome === "restarted" ? verdict : resumed(request.rollout),
        rollout,
      };
    }),
  });
}

/** `undefined` when the object is gone, or another pass has made the step. */
export async function readRequest<Shape extends KubeObject>(
  { kind, namespace, name }: Pick<Workload, "kind" | "namespace" | "name">,
  { api, stamps, policy }: StrategyContext,
): Promise<RestartRequest<Shape> | undefined> {
  const object = await api.get<Shape>(addressOf({ kind, namespace, name }));
  if (!object) return undefined;
  const { uid = "", annotations } = object.metadata;
  const text = stamps.read({ uid, stampText: annotations?.[stampKey] });
  const stamp = stampIn(decodeStamp(text, { policy, now: api.now() }));
  return stamp?.rollout.type === "requested" ? { kind, namespace, object, stamp, rollout: stamp.rollout } : undefined;
}

/** Records that the step was made, together with `patch`. However many passes try, one succeeds and reports the restart. */
export async function markStarted(
  first: RestartRequest,
  context: StrategyContext,
  patch?: MergePatch,
): Promise<Started> {
  for (let request = first, attempt = 1; attempt <= mostAttempts; attempt++) {
    const { kind, namespace, object, stamp } = request;
    const { name, resourceVersion = "" } = object.metadata;
    const target = { kind, namespace, name, resourceVersion, annotated: true };
    const text = encodeStamp(transition(stamp, { type: "second-step-made" }));
    if ((await context.stamps.write(target, { text, patch })).type === "written") return object.metadata;

    const again = await readRequest(target, context);
    if (again?.stamp.count !== first.stamp.count) return undefined;
    request = again;
  }
  throw new Error(`it changed under this pass ${mostAttempts} times in a row`);
}

/** Adds an event to the stamp as it is now, unless a later restart has replaced the one with this count. */
export async function amendStamp(
  workload: Workload,
  count: number,
  event: StampEvent,
  context: StrategyContext,
): Promise<void> {
  const { api, stamps, policy } = context;
  for (let attempt = 1; attempt <= mostAttempts; attempt++) {
    const { annotations, resourceVersion } =
      (await api.get<KubeObject>(addressOf(workload), { metadataOnly: true }))?.metadata ?? {};
    const stamp = stampIn(decodeStamp(annotations?.[stampKey], { policy, now: api.now() }));
    if (stamp?.count !== count) return;
    const text = encodeStamp(transition(stamp, event));
    if ((await stamps.write({ ...workload, resourceVersion }, { text })).type === "written") return;
  }
  throw new Error(`it changed under this pass ${mostAttempts} times in a row`);
}

/** A rejection handler for a step that another pass may have made already. */
export function unlessDone(error: unknown): undefined {
  if (isConflict(error) || isNotFound(error)) return undefined;
  throw error;
}
