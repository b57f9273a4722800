import { unique } from "../../util/lists.ts";
import { abridged } from "../../util/text.ts";
import { type Change, describeChanges } from "../model/change.ts";
import { fitForStamp, highestCount, type Stamp } from "../stamp/schema.ts";
import type { Case } from "./case.ts";
import { type Decision, defer, type Delay } from "./decision.ts";
import { wayCalled, wayFor } from "./ways.ts";

/** As many as the test for flapping needs. */
export const restartsRemembered = 5;

/** The decision to restart, with the stamp to write if it goes ahead and the one to write if it is put off. */
export function restarting(
  undecided: Omit<Decision, "verdict">,
  changes: Change[],
  { stamp: next, postponed }: { stamp: Stamp; postponed: Stamp },
  known: Case,
): Decision {
  const { subject, policy, pods, now } = known;
  const via = wayFor(subject, policy);
  const changed = unique(changes.map(({ id }) => id));
  if (wayCalled(via).replacedBy === "restamp" && !pods) {
    const { kind } = subject.workload;
    const why = kind.revisions ? "needs the right to list its pods and revisions" : `cannot find a ${kind.name}'s pods`;
    const reason = `${describeChanges(changes)}, but the strategy ${via} ${why}`;
    return { ...undecided, verdict: { outcome: "failed", cause: "read", reason, changed } };
  }

  const stamp: Stamp = {
    ...next,
    count: Math.min(next.count + 1, highestCount),
    rollout: {
      at: now,
      via,
      sources: fitForStamp(unique([...changed, ...(next.rollout?.sources ?? [])])),
      // A restart that replaces an unfinished one answers for how the workload was before either.
      healthy: next.rollout?.healthy ?? isHealthy(known),
    },
    restarts: [...(next.restarts ?? []), now].slice(-restartsRemembered),
  };
  const held = wayCalled(via).replacedBy === "controller" && subject.workload.progress.held;
  const decision: Decision = {
    ...undecided,
    verdict: {
      outcome: "restarted",
      cause: "changed",
      reason: describeChanges(changes) + (held ? `; old pods stay, because ${held}` : ""),
      changed,
      since: next.old?.since,
    },
    stamp,
    restart: { via, token: { hash: stamp.hash, count: stamp.count }, changes, postponed, pods },
  };
  const delay = whyNotNow(known);
  return delay ? defer(decision, delay) : decision;
}

/** What the workload's own spec has against a restart at this moment. */
function whyNotNow({ subject, runs = [] }: Case): Delay | undefined {
  const { closed } = subject.workload.progress;
  if (closed) return { cause: "suspended", why: closed };
  if (runs.length === 0) return undefined;
  return { cause: "run-going", why: `its concurrencyPolicy waits for ${abridged(runs)} to finish` };
}

function isHealthy({ subject, pods = [] }: Case): boolean {
  const { state, available } = subject.workload.progress;
  return state !== "failed" && available > 0 && !pods.some(({ crashLooping }) => crashLooping);
}
