import { keyEpochKey, rulesEpochKey, wholePassKey } from "../core/model/names.ts";
import type { Strings } from "../core/model/objects.ts";
import type { DecisionContext } from "../core/model/policy.ts";
import type { LeaseFacts } from "../kube/lease.ts";
import { second, wholeSecond } from "../util/duration.ts";
import { shortHash } from "../util/hash.ts";

/*
 * Write times say little about a source that Restamp was not looking at, or could not compare, when they were made. So
 * the Lease notes since when the rules and the key have been what they are, as `<id> <time>`. The key's note also has
 * the time of the last whole pass before it.
 */

/** Raised by a release that selects sources which the one before did not, so that they are adopted without a restart. */
const selectionVersion = 2;

export interface Epochs {
  facts: Pick<DecisionContext, "installedAt" | "lastPassAt" | "keySince" | "earlierKeyUsedAt">;
  /** The Lease's annotations for the epochs that begin now. */
  notes: Strings;
}

export function epochsOf(
  { installedAt, annotations, unlocked }: LeaseFacts,
  { policy, key, now }: Pick<DecisionContext, "policy" | "key" | "now">,
): Epochs {
  const notes: Strings = {};
  if (installedAt === undefined) return { facts: {}, notes };
  // Without the Lease there is nowhere to note an epoch.
  if (unlocked && !policy.central) return { facts: { installedAt }, notes };

  const lastPassAt = Number(annotations[wholePassKey]) || undefined;
  const timesOf = (name: string, id: string, ...more: number[]): (number | undefined)[] => {
    const [noted, ...times] = annotations[name]?.split(" ") ?? [];
    if (noted === id && Number(times[0]) > 0) return times.map((time) => Number(time) || undefined);
    // `now` may be a second behind the API server.
    const begins = noted === undefined && now - installedAt < 3 * second ? installedAt : wholeSecond(now) + second;
    notes[name] = [id, begins, ...more].join(" ");
    return [begins, ...more];
  };
  const [rulesSince] = timesOf(rulesEpochKey, shortHash(`${selectionVersion} ${policy.central?.id} ${policy.wave}`));
  const [keySince, earlierKeyUsedAt] = key ? timesOf(keyEpochKey, key.id, ...(lastPassAt ? [lastPassAt] : [])) : [];
  return { facts: { installedAt: rulesSince, lastPassAt, keySince, earlierKeyUsedAt }, notes };
}
