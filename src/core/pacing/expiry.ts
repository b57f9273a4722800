import { minute } from "../../util/duration.ts";
import { earliest } from "../stamp/certificates.ts";
import { stalePodsOf } from "../stamp/state.ts";
import { type Decision, withNote } from "../verdict/decision.ts";

/** The time that the waves, the budget and the rollout get before a certificate expires. */
const timeToRollOut = 60 * minute;

/** Whether a wait until then would leave pods with a certificate that has expired, although it has been renewed. */
export function outlastsCertificate(decision: Decision, until: number): boolean {
  return until > (expiryInPods(decision) ?? Infinity) - timeToRollOut;
}

/** Says so where a renewed certificate is kept from the pods by something that only a person can end in time. */
export function withExpiryWarning(decision: Decision): Decision {
  const { verdict, requeueAt = Infinity } = decision;
  if (!["deferred", "blocked", "stale"].includes(verdict.outcome)) return decision;
  const expiresAt = expiryInPods(decision);
  const endsInTime = requeueAt < (expiresAt ?? 0) && verdict.outcome === "deferred" && verdict.cause.type !== "stalled";
  if (expiresAt === undefined || endsInTime) return decision;
  return withNote({ ...decision, verdict: { ...verdict, expiresAt } }, { type: "expiring", expiresAt });
}

function expiryInPods({ seen: { needs, stamp, rollout } }: Decision): number | undefined {
  const stale = stalePodsOf(stamp);
  const remain = rollout?.stalePods?.length !== 0;
  return earliest([...(needs?.changes ?? []).map(({ expiresAt }) => expiresAt), remain ? stale?.expiresAt : undefined]);
}
