import { minute, second } from "../../util/duration.ts";
import { highest } from "../../util/lists.ts";
import type { Delay } from "../model/causes.ts";
import type { DecisionContext, Policy } from "../model/policy.ts";
import { type Decision, defer, type Restart, restartOf } from "../verdict/decision.ts";
import { restartsRemembered } from "../verdict/transition.ts";
import { outlastsCertificate } from "./expiry.ts";

/** A source that is never quiet gets its restart after this many settle periods. */
export const mostSettlePeriods = 10;
const flappingSpan = 10 * minute;
/** After a first fix has failed too, how long a value must stand before it is taken for the real one. */
const fixQuietPeriod = minute;

interface NotBefore {
  until: number;
  cause: Delay;
}

type TimeRule = (decision: Decision, restart: Restart, policy: Policy) => NotBefore | undefined;

const timeRules: TimeRule[] = [settle, pausePeriod, cooldown, flapping];

/** Each rule about time gives a "not before". The latest applies, moved on to the next open window. */
export function timingGate(decisions: Decision[], { now, policy }: DecisionContext): Decision[] {
  return decisions.map((decision) => {
    const {
      workload,
      action,
      seen: { rollout },
    } = decision;
    if (action.type !== "restart" && action.type !== "evict" && action.type !== "roll-by-admission") return decision;
    const restart = restartOf(decision);
    // Only the window applies between two evictions.
    const latest = timeRules
      .flatMap((rule) => (restart && rule(decision, restart, policy)) ?? [])
      .filter(({ until }) => until > now)
      .toSorted((a, b) => b.until - a.until)[0];

    const due = latest?.until ?? now;
    const isExempt = restart ? isUrgent(restart) : rollout?.sources.some(({ source }) => source?.urgent);
    const opens = isExempt ? due : ((workload.settings.window ?? policy.window)?.opensAt(due) ?? due);
    if (opens > due && !outlastsCertificate(decision, opens))
      return defer(decision, { type: "window", until: opens }, opens);
    return latest ? defer(decision, latest.cause, latest.until) : decision;
  });
}

export function isUrgent({ changes }: Restart): boolean {
  return changes.some(({ source }) => source?.urgent);
}

export function replacesFailure({ seen: { rollout } }: Decision): boolean {
  return rollout?.state.type === "failed";
}

function settle(_: Decision, { changes, pendingSince }: Restart, { settle: period }: Policy): NotBefore | undefined {
  if (period === 0) return undefined;
  // A write's time is rounded down to its second. A write that left no time counts from when a pass first saw it.
  const writes = changes.map(({ writtenAt, source }) =>
    writtenAt ? writtenAt.at + second : Math.max(pendingSince, source ? (source.whole.written?.at ?? 0) + second : 0),
  );
  const until = Math.min(highest(writes, pendingSince) + period, pendingSince + mostSettlePeriods * period);
  return { until, cause: { type: "settling", period } };
}

function pausePeriod(decision: Decision, restart: Restart): NotBefore | undefined {
  const period = decision.workload.settings.pausePeriod;
  if (!period || isUrgent(restart)) return undefined;
  const until = restart.pendingSince + period;
  return outlastsCertificate(decision, until) ? undefined : { until, cause: { type: "pause-period", until } };
}

function cooldown(decision: Decision, restart: Restart, policy: Policy): NotBefore | undefined {
  const [period, last] = [decision.workload.settings.cooldown ?? policy.cooldown, decision.seen.restarts.at(-1)];
  if (!period || last === undefined || isUrgent(restart)) return undefined;
  const until = Math.min(last + period, fixDueAt(decision, restart));
  return outlastsCertificate(decision, until) ? undefined : { until, cause: { type: "cooldown", period, until } };
}

/** Without this, a source that is rewritten nonstop would fill the cluster with ReplicaSets. */
function flapping(decision: Decision, restart: Restart): NotBefore | undefined {
  const earliest = decision.seen.restarts.at(-restartsRemembered);
  if (earliest === undefined || isUrgent(restart)) return undefined;
  const until = Math.min(earliest + flappingSpan, fixDueAt(decision, restart));
  return { until, cause: { type: "flapping", restarts: restartsRemembered, span: flappingSpan, until } };
}

/**
 * When a restart that may repair a failed rollout overrides the cooldown and the flap guard. The first attempt and a
 * return to the last good config do so at once. Later attempts wait for quiet, which a source in a loop never has.
 */
function fixDueAt({ seen: { rollout, restarts } }: Decision, { changes, isKnownGood, pendingSince }: Restart): number {
  const state = rollout?.state;
  if (!state || (state.type !== "failed" && !state.fixes)) return Infinity;
  if (isKnownGood || !state.fixes) return -Infinity;
  const writes = changes.map(({ writtenAt, source }) => (writtenAt ?? source?.touched)?.at ?? pendingSince);
  return state.type === "failed" ? highest([...writes, ...restarts], 0) + fixQuietPeriod : Infinity;
}
