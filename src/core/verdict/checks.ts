import { minute } from "../../util/duration.ts";
import { oneLine } from "../../util/text.ts";
import type { Answer, Check, CheckState, Reading } from "../model/check.ts";
import type { DecisionContext } from "../model/policy.ts";
import type { ManagedWorkload } from "../selection/managed-workload.ts";
import { longestDetail } from "../stamp/schema.ts";
import type { RolloutOrigin, StartedRollout } from "../stamp/state.ts";
import { recoveryPeriod } from "./health.ts";
import type { StampEvent } from "./transition.ts";

/*
 * How health checks judge a rollout. The readings are taken between passes, and `pacing/probes.ts` asks for them.
 *
 *   before the restart    a check that fails already is left out of this rollout
 *   during the soak       enough failures in a row fail the rollout, unless the old value fails too
 *   at the soak's end     every check must pass, or the soak goes on
 *   after a failure       every check must pass for a while, or the failure stands
 */

/** Longer than a reading may take, and short enough to say how the workload is now. */
const baselineLasts = 2 * minute;

export interface CheckInput extends Pick<DecisionContext, "readings" | "now"> {
  workload: ManagedWorkload;
}

/** Tells the readings of one restart from those of another. Without `rollout`, it is the one before a restart. */
export function readingId({ uid, template }: ManagedWorkload, { name }: Check, rollout?: RolloutOrigin): string {
  return `${uid} ${name} ${rollout?.at ?? `before ${template.token?.count}`}`;
}

/** A restart that replaces an unfinished one is judged by how the workload was before either of them. */
export function checksAtStart(earlier: RolloutOrigin | undefined, input: CheckInput): CheckState[] | undefined {
  const { workload, readings, now } = input;
  return workload.settings.checks?.map((check) => {
    const reading = readings?.get(readingId(workload, check));
    const before = reading && now - reading.at < baselineLasts ? reading.result : undefined;
    return { name: check.name, before: stateOf(check, earlier).before ?? before };
  });
}

export function stateOf({ name }: Check, rollout: RolloutOrigin | undefined): CheckState {
  return rollout?.checks?.find((each) => each.name === name) ?? { name };
}

/** The checks that the rollout waits for now. They are those of today's annotation, so removing one ends its hold. */
export function activeChecks(rollout: StartedRollout, { settings }: ManagedWorkload): Check[] {
  const isRead = rollout.type === "soaking" || (rollout.type === "failed" && rollout.failure === "check");
  if (!isRead || !rollout.checks) return [];
  return settings.checks?.filter((check) => stateOf(check, rollout).before !== "fail") ?? [];
}

/** The time from which a pass counts as proof. */
export function provesFrom(rollout: StartedRollout): number {
  return rollout.type === "soaking" ? rollout.since + (rollout.soak ?? 0) : 0;
}

/** Notes the readings that the stamp does not have yet, and after that the failure that they add up to. */
export function checkEvent(rollout: StartedRollout, { workload, readings }: CheckInput): StampEvent | undefined {
  const active = activeChecks(rollout, workload);
  const noted = active.flatMap((check) => {
    const reading = readings?.get(readingId(workload, check, rollout));
    return (reading && afterReading(check, rollout, reading)) ?? [];
  });
  if (noted.length > 0) {
    const checks = workload.settings.checks!.map(
      (check) => noted.find(({ name }) => name === check.name) ?? stateOf(check, rollout),
    );
    return { type: "rollout-checked", checks };
  }

  const failed = active.find((check) => (stateOf(check, rollout).failed ?? 0) >= check.failures);
  if (!failed || rollout.type === "failed") return undefined;
  const detail = `the check ${failed.name} failed: ${stateOf(failed, rollout).text}`;
  return { type: "rollout-failed", failure: "check", detail: detail.slice(0, longestDetail) };
}

/** `undefined` if the reading changes nothing. */
function afterReading(check: Check, rollout: StartedRollout, reading: Reading): CheckState | undefined {
  const state = stateOf(check, rollout);
  const { at, peers = [] } = reading;
  if (at <= (state.at ?? 0)) return undefined;
  const next = (changes: Partial<CheckState>): CheckState | undefined =>
    changes.result === state.result && changes.failed === state.failed && changes.result !== "unknown"
      ? undefined
      : { ...state, at, ...changes };
  const unknown = (text: string, failed: number | undefined): CheckState | undefined =>
    text === state.text && state.result === "unknown" ? undefined : next({ result: "unknown", text, failed });

  if (reading.result === "pass") return next({ result: "pass", text: undefined, failed: undefined });
  if (reading.result === "unknown") return unknown(describeAnswer(reading), state.failed);
  if (peers.includes("fail") && !peers.includes("pass"))
    return state.result === "unknown" && !state.failed && state.text?.startsWith(notOurs)
      ? undefined
      : unknown(oneLine(`${notOurs}: ${reading.text}`), undefined);

  // A query over a range of time still shows the failure that a fix has replaced, until the soak has outlasted that.
  const isBlamed = rollout.type === "soaking" && rollout.wasHealthy && !(rollout.fixes && at < provesFrom(rollout));
  // Two processes that both read the check must not use up its failures twice as fast.
  const isSpaced = state.result !== "fail" || at - state.at! >= check.interval;
  const failed = isBlamed && isSpaced ? (state.failed ?? 0) + 1 : state.failed;
  return next({ result: "fail", text: oneLine(reading.text), failed });
}

const notOurs = "it also fails for consumers on the old value";

export function describeAnswer({ text, query }: Answer): string {
  return oneLine(query ? `${text}, for the query ${query.replace(/\s+/g, " ")}` : text);
}

export function haveChecksPassed(rollout: StartedRollout, { workload, readings, now }: CheckInput): boolean {
  return activeChecks(rollout, workload).every((check) => {
    const { result, at = now } = stateOf(check, rollout);
    const reading = readings?.get(readingId(workload, check, rollout));
    const from = rollout.type === "failed" ? at + recoveryPeriod : provesFrom(rollout);
    return result === "pass" && reading?.result === "pass" && reading.at >= from;
  });
}

/** Which check keeps a soak from ending, and what it last said. */
export function whyUnproven(rollout: StartedRollout | undefined, workload: ManagedWorkload): string | undefined {
  const states = rollout?.type === "soaking" ? activeChecks(rollout, workload).map((c) => stateOf(c, rollout)) : [];
  const held = states.find(({ result = "pass" }) => result !== "pass");
  return held && `the check ${held.name} ${held.result === "fail" ? "is failing" : "is unknown"}: ${held.text}`;
}
