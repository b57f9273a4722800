import { setTimeout as sleep } from "node:timers/promises";
import { formatReload } from "../../core/kinds/pod-reload.ts";
import type { PodObject } from "../../core/kinds/pods.ts";
import { reloadKey } from "../../core/model/names.ts";
import type { Pod, PodReload } from "../../core/model/workload.ts";
import { reloadPlanOf } from "../../core/selection/reload-plan.ts";
import { type Decision, withPhase } from "../../core/verdict/decision.ts";
import {
  afterFailure,
  endpointOf,
  type FailedAttempt,
  firstAttempt,
  isBackingOff,
} from "../../core/verdict/reload-attempts.ts";
import { type ExpectedFile, expectedFiles, stepOn } from "../../core/verdict/reload.ts";
import type { StampEvent } from "../../core/verdict/transition.ts";
import type { Address, Api } from "../../kube/api.ts";
import { ApiError, isConflict, isForbidden, isNotFound } from "../../kube/errors.ts";
import { podResource } from "../../observe/pods.ts";
import { formatDuration, second } from "../../util/duration.ts";
import { messageOf } from "../../util/errors.ts";
import { forEachRollout } from "../steps.ts";
import type { Strategy, StrategyContext } from "../strategy.ts";
import { type Deliver, postReload, sendSignal, Undeliverable } from "./deliver.ts";
import { hasFiles } from "./verify.ts";

/*
 * One pod at a time, and one step in each pass:
 *
 *   prompted   The pod is annotated, which makes its kubelet update its volumes now and not within a minute.
 *   sent       Its files were the new ones, and it has been told to reload.
 *   done       It has stayed Ready for as long as its probe needs to notice a failure.
 *
 * The step and the failed attempts are kept on the pod, so any pass can go on where another stopped, and no pass holds
 * the Lease through a back-off.
 */

export const signalStrategy = reloadStrategy("signal", sendSignal);
export const httpStrategy = reloadStrategy("http", postReload);

/** More than a kubelet needs unprompted, with its default sync period and cache. */
const longestWaitForFiles = 150 * second;
/** A prompted kubelet takes about two seconds. The pass holds the Lease, so it waits no longer. */
const polling = { tries: 12, pause: 250 };

function reloadStrategy(name: string, deliver: Deliver): Strategy {
  return {
    name,
    selectable: true,
    replacedBy: "restamp",
    inPlace: true,
    steps: (context) => ({ advance: forEachRollout(context, (decision) => advance(decision, name, deliver, context)) }),
  };
}

async function advance(
  decision: Decision,
  name: string,
  deliver: Deliver,
  context: StrategyContext,
): Promise<Decision> {
  const { workload, seen, action } = decision;
  if (action.type !== "evict") return decision;
  let event: StampEvent | undefined;
  try {
    // A tenant can write any stamp, and must get nothing by it that the annotations and the flag do not allow.
    if (workload.settings.strategy !== name || !context.policy.allowReload?.includes(name)) {
      throw new Undeliverable(`the strategy ${name} is no longer asked for or allowed`);
    }
    event = await nextStep(decision, action.pod, deliver, context);
  } catch (error) {
    if (isConflict(error) || isNotFound(error)) return decision;
    if (!(error instanceof Undeliverable) && !isForbidden(error)) throw error;
    event = { type: "reload-undelivered", why: messageOf(error) };
  }
  // A later restart may have replaced this reload meanwhile.
  if (event)
    await context.amendStamp(workload, ({ count }) => (count === seen.rollout!.token!.count ? event : undefined));
  return withPhase(decision, "rolling");
}

async function nextStep(
  { workload, seen: { rollout, stamp } }: Decision,
  pod: Pod,
  deliver: Deliver,
  { api, stopped }: StrategyContext,
): Promise<StampEvent | undefined> {
  const { token, sources } = rollout!;
  const address = { resource: podResource, namespace: workload.namespace, name: pod.name };
  const endpoint = endpointOf(workload.settings);
  const isProven = stamp?.provenEndpoint === endpoint;
  // A StatefulSet's next pod has the same name, and the UID makes the patch fail on that one.
  const mark = (record: PodReload): Promise<PodObject> => {
    const annotations = { [reloadKey]: formatReload(token!, { ...record, writtenAt: api.now() }) };
    return api.patch(address, { metadata: { uid: pod.uid, annotations } });
  };

  const record = stepOn(pod, token!.count) ?? firstAttempt(token!.count, api.now());
  const fail = async (attempt: FailedAttempt): Promise<StampEvent | undefined> => {
    const after = afterFailure(record, attempt, { pod, isProven });
    await mark(after.record);
    return after.event;
  };
  if (record.step === "sent") {
    if (api.now() - record.at >= workload.reload!.steadyFor) await mark({ ...record, step: "done" });
    return undefined;
  }
  if (pod.crashLooping) throw new Undeliverable(`the pod ${pod.name} is not running`);
  if (isBackingOff(record, api.now())) return undefined;

  // The pod's own spec counts: admission may have changed it, and it may be from an earlier template.
  const plan = reloadPlanOf((await mark(record)).spec, workload.settings);
  const files = expectedFiles(sources, plan);
  if (plan.refusal || !files)
    throw new Undeliverable(plan.refusal ?? `the files of the pod ${pod.name} cannot show the change`);

  let sentAt: number;
  try {
    if (!(await awaitFiles(api, address, files, record.at, stopped))) return undefined;
    sentAt = api.now();
    const answer = await deliver({ api, pod: address, plan, settings: workload.settings });
    if (answer === "refused") return fail({ type: "refused" });
  } catch (error) {
    if (!isPassing(error)) throw error;
    return fail({ type: "lost", why: error.message });
  }
  await mark({ ...record, step: "sent", at: sentAt });
  return isProven ? undefined : { type: "reload-accepted", endpoint };
}

/** Whether the files are there. `false` means that a later pass should look again. */
async function awaitFiles(
  api: Api,
  pod: Address,
  files: ExpectedFile[],
  promptedAt: number,
  stopped: StrategyContext["stopped"],
): Promise<boolean> {
  const isLate = api.now() - promptedAt > longestWaitForFiles;
  for (let attempt = 0; attempt < polling.tries; attempt++) {
    if (stopped()) return false;
    try {
      if (await hasFiles(api, pod, files)) return true;
    } catch (error) {
      // A container that is not running yet fails the check, so failures count only once the files are overdue.
      if (isPassing(error) && !isLate) return false;
      throw error;
    }
    await sleep(polling.pause);
  }
  if (!isLate) return false;
  throw new Undeliverable(`the pod ${pod.name} did not show the new files in ${formatDuration(longestWaitForFiles)}`);
}

/** Any failure on the way to a pod may pass, except for a missing right. */
function isPassing(error: unknown): error is ApiError {
  return error instanceof ApiError && !isForbidden(error);
}
