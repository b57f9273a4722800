import { fitForStamp, type Stamp } from "../../drift/stamp.ts";
import { unchanged } from "../../model/outcome.ts";
import { abridged } from "../../model/words.ts";
import type { Decision } from "../../plan/decision.ts";
import type { Evidence } from "../courier.ts";

/**
 * The template has a token that the stamp never heard of, for config that is not today's: a pass died after its push,
 * and the config changed back. Unless the stamp counts that token, it would vouch for the same change made again.
 */
export function strayToken(
  decision: Decision,
  earlier: Stamp,
  { sources }: Evidence,
  now: number,
): Decision | undefined {
  const { subject, restart, verdict } = decision;
  const { token } = subject.workload.template;
  const kept = decision.stamp ?? (verdict.cause === unchanged ? earlier : undefined);
  if (!token || !kept || restart || kept.owed || token.count <= kept.count || token.hash === kept.hash)
    return undefined;

  const stamp = { ...kept, count: token.count };
  // With no write since the stamp the token is someone else's, and two clusters on one path would answer each other.
  const written = Object.keys(kept.sources).filter((id) => (sources.found.get(id)?.touched?.at ?? 0) >= kept.at);
  const cause = "stray-token";
  const reason = "a commit for other config has arrived";
  if (written.length === 0)
    return { ...decision, stamp, verdict: { outcome: "restamped", cause, reason, changed: [] } };
  return {
    ...decision,
    stamp: { ...stamp, owed: { since: now, from: kept.at, sources: fitForStamp(written) } },
    verdict: {
      outcome: "deferred",
      cause,
      reason: `${reason}, so its pods may have another version of ${abridged(written)}`,
      changed: written,
    },
    lookAgainAt: now,
  };
}
