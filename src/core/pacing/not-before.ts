import { formatDuration, minute, second } from "../../util/duration.ts";
import { highest } from "../../util/lists.ts";
import { isoTime } from "../../util/text.ts";
import type { DecisionContext } from "../model/policy.ts";
import { type Decision, defer, type Delay, type Restart } from "../verdict/decision.ts";
import { restartsRemembered } from "../verdict/restart.ts";

export const settling = "settling";
export const flapping = "flapping";
export const mostSettlePeriods = 10;
const flappingSpan = 10 * minute;

type Due = Decision & { restart: Restart };
type TimeRule = (decision: Due, circumstances: DecisionContext) => Required<Omit<Delay, "outcome">> | undefined;

export function isUrgent({ changes }: Restart): boolean {
  return changes.some(({ source }) => source?.urgent);
}

export function replacesFailure({ rollout }: Decision): boolean {
  return rollout?.state === "failed";
}

export function owedSince({ postponed }: Restart): number {
  return postponed.owed!.since;
}

const settle: TimeRule = ({ restart }, { policy }) => {
  if (policy.settle === 0) return undefined;
  const since = owedSince(restart);
  // A write's time is the start of its second. One that left no time is taken to be as old as our sight of it.
  const writes = restart.changes.map(({ proof, source }) =>
    proof ? proof.at + second : Math.max(since, source ? (source.whole.written?.at ?? 0) + second : 0),
  );
  const until = Math.min(highest(writes, since) + policy.settle, since + mostSettlePeriods * policy.settle);
  return { cause: settling, why: `waiting for ${formatDuration(policy.settle)} of quiet`, until };
};

const pause: TimeRule = ({ subject, restart }) => {
  const { pausePeriod } = subject.settings;
  if (!pausePeriod || isUrgent(restart)) return undefined;
  const until = owedSince(restart) + pausePeriod;
  return { cause: "pause-period", why: `its pause-period ends at ${isoTime(until)}`, until };
};

const cooldown: TimeRule = (decision, { policy }) => {
  const [period, last] = [decision.subject.settings.cooldown ?? policy.cooldown, decision.restarts?.at(-1)];
  if (!period || last === undefined || isUrgent(decision.restart) || replacesFailure(decision)) return undefined;
  const until = last + period;
  return { cause: "cooldown", why: `its cooldown of ${formatDuration(period)} ends at ${isoTime(until)}`, until };
};

/** A source that is rewritten nonstop would bury the cluster in ReplicaSets. */
const backOff: TimeRule = (decision) => {
  const earliest = decision.restarts?.at(-restartsRemembered);
  if (earliest === undefined || replacesFailure(decision)) return undefined;
  const until = earliest + flappingSpan;
  const rate = `${restartsRemembered} restarts in ${formatDuration(flappingSpan)}`;
  return { cause: flapping, why: `flapping: after ${rate} it backs off until ${isoTime(until)}`, until };
};

/** The rules about time come down to one "not before": the latest of them, moved on to an open window. */
export function waitUntilDue(plan: Decision[], circumstances: DecisionContext): Decision[] {
  const { now, policy } = circumstances;
  return plan.map((decision) => {
    const { restart, subject } = decision;
    if (!restart) return decision;
    const latest = [settle, pause, cooldown, backOff]
      .flatMap((rule) => rule({ ...decision, restart }, circumstances) ?? [])
      .filter(({ until }) => until > now)
      .toSorted((a, b) => b.until - a.until)[0];

    const due = latest?.until ?? now;
    const opens = isUrgent(restart) ? due : ((subject.settings.window ?? policy.window)?.opensAt(due) ?? due);
    const closed = { cause: "window", why: `its window next opens at ${isoTime(opens)}`, until: opens };
    const delay = opens > due ? closed : latest;
    return delay ? defer(decision, delay) : decision;
  });
}
