// When a reload that did not get through is tried again, and what it means once the attempts are used up.

import { second } from "../../util/duration.ts";
import { shortHash } from "../../util/hash.ts";
import { settingKeys } from "../model/names.ts";
import type { Pod, PodReload } from "../model/workload.ts";
import type { Settings } from "../selection/settings.ts";
import type { StampEvent } from "./transition.ts";

/** A `refused` attempt was answered by the application. A `lost` one says nothing about it or its config. */
export type FailedAttempt = { type: "refused" } | { type: "lost"; why: string };

/** Each kind of failure is counted alone, so that neither decides what the other means. */
const mostAttempts = 6;
const longestPause = 16 * second;

/** Identifies the URL or the signal that the workload's reloads go to. */
export function endpointOf({ strategy, reloadUrl, signal }: Settings): string {
  return shortHash(JSON.stringify([strategy, strategy === "http" ? reloadUrl : signal]));
}

/** The record with which a new reload of a pod begins. */
export function firstAttempt(count: number, now: number): PodReload {
  return { count, step: "prompted", at: now, writtenAt: now, refused: 0, lost: 0 };
}

/** The pause after a failed attempt doubles each time, from one second. */
export function isBackingOff({ refused, lost, writtenAt }: PodReload, now: number): boolean {
  const failures = refused + lost;
  return failures > 0 && now < writtenAt + Math.min(2 ** (failures - 1) * second, longestPause);
}

interface Reloading {
  pod: Pod;
  /** The stamp says that a pod of its workload has accepted a reload at this endpoint before. */
  isProven: boolean;
}

/** The pod's record after a failed attempt and, if that was the last one, what becomes of the rollout. */
export function afterFailure(
  record: PodReload,
  attempt: FailedAttempt,
  reloading: Reloading,
): { record: PodReload; event?: StampEvent } {
  const failures = record[attempt.type] + 1;
  if (failures < mostAttempts) return { record: { ...record, [attempt.type]: failures } };
  // The counts start over, so that a reload which a person resumes gets all its attempts again.
  return { record: { ...record, refused: 0, lost: 0 }, event: verdictOn(attempt, reloading) };
}

function verdictOn(attempt: FailedAttempt, { pod, isProven }: Reloading): StampEvent {
  if (attempt.type === "lost") {
    return {
      type: "reload-undelivered",
      why: `${mostAttempts} attempts did not reach the application: ${attempt.why}`,
    };
  }
  if (isProven) {
    return { type: "rollout-failed", failure: "deadline", detail: `the pod ${pod.name} rejected the reload` };
  }
  // An endpoint may refuse whatever the config is, as a port with TLS refuses every plain request.
  const why = `no pod has ever accepted a reload at ${settingKeys.reloadUrl}, which needs https:// for a port with TLS`;
  return { type: "reload-undelivered", why };
}
