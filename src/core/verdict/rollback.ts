import { lowest } from "../../util/lists.ts";
import { newestToken } from "../kinds/template.ts";
import type { Pod, Revision, Token, Workload } from "../model/workload.ts";
import { parseStamp, type Stamp } from "../stamp/schema.ts";
import type { Case } from "./case.ts";
import type { Finding } from "./old-pods.ts";
import { podsWithout } from "./pod-age.ts";

/** A wiped or wound-back stamp comes back from the copies on the workload's ReplicaSets. */
export function newestStamp(
  own: Stamp | undefined,
  workload: Workload,
  revisions: Revision[] = [],
  now: number,
): Stamp | undefined {
  const mayBeBehind = workload.stampText === undefined || (own && workload.stampWoundBack);
  if (!mayBeBehind || !workload.kind.revisions?.copyStamp) return own;
  const copies = revisions
    .toSorted((a, b) => b.number - a.number)
    .flatMap(({ stampText }) => parseStamp(stampText, now).stamp ?? []);
  return copies.reduce(
    (best, copy) => (!best || (copy.count - best.count || copy.at - best.at) > 0 ? copy : best),
    own,
  );
}

/** The last token that Restamp gave the workload, even if its template has lost it since. */
export function lastToken({ template }: Workload, revisions: Revision[] = []): Token | undefined {
  return newestToken([template.token, ...revisions.map((revision) => revision.template.token)]);
}

/**
 * Whether we restarted the workload for today's config, and a rollback, a self-heal or an operator wound the stamp
 * back. If so, the finding has the pods that outlived that restart.
 */
export function findUndone(known: Case, hash: string): Finding | undefined {
  const { subject, stamp, revisions = [], pods, drift, now } = known;
  const token = lastToken(subject.workload, revisions);
  if (token?.hash !== hash || token.count <= (stamp?.count ?? 0)) return undefined;
  // A later commit overtook this one, so its pods may have started with the config in between.
  if (token.count < (stamp?.owed?.sent?.count ?? 0)) return undefined;

  const carriers = revisions.filter(({ template }) => template.token?.count === token.count);
  const times = carriers.map(({ createdAt }) => createdAt);
  const restartedAt = lowest(times, now);
  const outlived = (pod: Pod): boolean =>
    pod.createdAt <= restartedAt && !carriers.some(({ name }) => name === pod.revision);
  return {
    pods: pods && (stamp ? podsWithout(drift.changes, known) : pods).filter(outlived),
    since: restartedAt,
    sources: (stamp ? drift.changes : drift.firstSight).map(({ id }) => id),
  };
}
