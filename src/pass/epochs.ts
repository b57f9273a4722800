/*
 * Write times say little about a source or key that Restamp was not looking at when they were made. So the Lease
 * notes since when the rules and the key have been what they are, as `<digest> <time>`.
 */

import { keyEpochKey, rulesEpochKey, wholePassKey } from "../core/model/names.ts";
import type { DecisionContext } from "../core/model/policy.ts";
import { keyed } from "../core/stamp/digest.ts";
import type { LeaseFacts } from "../kube/lease.ts";
import { second, wholeSecond } from "../util/duration.ts";
import { shortHash } from "../util/hash.ts";

/** Raised by a release that selects sources which the one before did not, so that they are adopted without a restart. */
const selectionVersion = 2;

export type Epochs = Pick<DecisionContext, "installedAt" | "keySince" | "lastPassAt">;

/** Updates the annotations where an epoch begins now. Without a Lease there is nowhere to note that. */
export function epochsOf(
  { installedAt, annotations, unlocked }: LeaseFacts,
  { policy, key, now }: Pick<DecisionContext, "policy" | "key" | "now">,
): Epochs {
  if (installedAt === undefined) return {};
  if (unlocked && !policy.central) return { installedAt };
  const since = (name: string, digest: string): number => {
    const [noted, time] = annotations[name]?.split(" ") ?? [];
    if (noted === digest && Number(time) > 0) return Number(time);
    // `now` may be a second behind the API server.
    const begins = noted === undefined && now - installedAt < 3 * second ? installedAt : wholeSecond(now) + second;
    annotations[name] = `${digest} ${begins}`;
    return begins;
  };
  return {
    installedAt: since(rulesEpochKey, shortHash(`${selectionVersion} ${policy.central?.id} ${policy.wave}`)),
    lastPassAt: Number(annotations[wholePassKey]) || undefined,
    keySince: key && since(keyEpochKey, keyed(key, keyEpochKey).slice(0, 8)),
  };
}
