import { second } from "../../util/duration.ts";
import type { Policy } from "../model/policy.ts";
import type { Source, SourceId } from "../model/source.ts";
import { isAtRest } from "../stamp/state.ts";
import type { Decision } from "./decision.ts";
import type { Drifted } from "./drift.ts";
import { strategyFor } from "./input.ts";
import { sourcesToInspect } from "./validation.ts";

// What the rules need to know beside a workload's sources and stamp. A view gathers it, and knows none of the rules.

export interface Needs extends Pick<Drifted, "workload" | "sources"> {
  /** Its pods cannot change the verdict from a plain restart to anything that writes, so they may wait for its turn. */
  canWait: boolean;
  /** The sources whose other users in the namespace matter, since they keep a replaced immutable source on a node. */
  neighboursOf: SourceId[];
  /** The sources whose values have to be parsed. */
  inspectionOf: Source[];
}

/** How recent the pods behind a decision have to be. Its sources must always have been read live. */
export type Freshness = "any" | "watched" | "live";

/** No pod can have been replaced since a write that is this recent, given that its time is rounded down. */
const justWritten = 2 * second;

export function needsOf(drifted: Drifted, policy: Policy): Needs {
  const { workload, sources, stamp, drift } = drifted;
  const { template, progress, stampWoundBack, reload } = workload;
  const strategy = strategyFor(workload, policy);
  const isPlain =
    drift.changes.length > 0 &&
    drift.changes.every(({ unmounted }) => !unmounted) &&
    stamp?.template === template.fingerprint &&
    stamp.rollout.type === "none" &&
    stamp.stalePods.type === "none" &&
    (template.token?.count ?? 0) === stamp.count &&
    !stampWoundBack &&
    !reload;
  const serves = progress.wanted > 0 && progress.available >= progress.wanted;
  return {
    workload,
    sources,
    canWait: isPlain && serves && strategy.changesTemplate === true,
    neighboursOf: drift.changes.filter(({ replacedImmutable }) => replacedImmutable).map(({ id }) => id),
    inspectionOf: sourcesToInspect(drifted),
  };
}

export function freshnessFor({ workload, seen, action, verdict }: Decision, now: number): Freshness {
  const { stamp, rollout } = seen;
  if (action.type === "evict") return "live";
  if (action.type !== "restart") {
    // Deferring a restart, or adopting a workload, takes no knowledge of its pods.
    const isHarmless = stamp ? verdict.outcome === "deferred" && isAtRest(stamp) : verdict.outcome === "adopted";
    return isHarmless ? "any" : "live";
  }
  const isPlain = stamp?.template === workload.template.fingerprint && !workload.stampWoundBack && !rollout;
  return isPlain && action.changes.every(({ writtenAt }) => now - (writtenAt?.at ?? 0) < justWritten)
    ? "watched"
    : "live";
}
