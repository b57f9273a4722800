import { second } from "../../util/duration.ts";
import type { Flaw, Note } from "../model/causes.ts";
import { type Exposure, exposuresIn, keysAtStake, keysOverlap } from "../model/change.ts";
import { certificateKey, formatOf, type Inspected, type KeyPair, privateKeyKey } from "../model/inspection.ts";
import type { Source } from "../model/source.ts";
import { isUsed } from "../selection/dependencies.ts";
import { isRecorded } from "../stamp/entries.ts";
import { hasParsed, structuredKeys } from "../stamp/syntax.ts";
import { type Decision, defer, restartOf, withNote } from "./decision.ts";
import type { Drifted } from "./drift.ts";
import type { VerdictInput } from "./input.ts";

// Config that is broken on its face is stopped before any pod gets it.

const retryAfter = 10 * second;

/** Only a workload whose stamp may be about to record its sources has any of them parsed. */
export function sourcesToInspect({ workload, stamp, drift, dependencies }: Drifted): Source[] {
  if (!drift.outdated && stamp?.pending.type === "none" && !workload.stampWoundBack) return [];
  const { groups, sources } = stamp?.recorded ?? {};
  return dependencies
    .filter(isUsed)
    .filter((each) => each.source.isTls || ((!groups || sources![each.id]) && structuredKeys(each).length > 0))
    .map(({ source }) => source);
}

/** Blocks a restart that would bring a flaw to the pods. */
export function validated(decision: Decision, { stamp, inspections, policy, now }: VerdictInput): Decision {
  const notes: Note[] = [];
  for (const exposure of exposuresIn(restartOf(decision)?.changes ?? [])) {
    const { id, source } = exposure;
    const inspection = source?.skipsValidation ? undefined : source && inspections?.get(source);
    if (!inspection) continue;
    if (inspection.type === "rewritten") return defer(decision, { type: "settling", period: policy.settle }, now);
    if (inspection.type === "unreadable")
      return defer(decision, { type: "incomplete", why: `${id}: ${inspection.error}` }, now + retryAfter);

    const entry = stamp?.recorded.sources[id];
    const parsed = (key: string): boolean => isRecorded(entry) && hasParsed(entry, key);
    const flaw = flawOf(exposure, inspection, parsed, now);
    if (flaw) return defer(decision, { type: "malformed", ...flaw }, flaw.until);
    notes.push(...uncheckedIn(exposure, inspection));
  }
  return notes.reduce(withNote, decision);
}

/** The first flaw among the keys that changed. `parsed` tells whether a key parsed before the change. */
export function flawOf(
  exposure: Exposure,
  { syntax, pair }: Inspected,
  parsed: (key: string) => boolean,
  now: number,
): Flaw | undefined {
  const [source, keys] = [exposure.id, keysAtStake(exposure)];
  for (const [key, found] of syntax) {
    if (found.type === "invalid" && keysOverlap(keys, [key]) && parsed(key))
      return { source, key, what: `no longer parses as ${formatOf(key)}, at line ${found.line}: ${found.cause}` };
  }
  const flaw = pair && keysOverlap(keys, [certificateKey, privateKeyKey]) && flawOfPair(pair, exposure.inUse, now);
  return flaw ? { source, ...flaw } : undefined;
}

function flawOfPair(pair: KeyPair, inUse: string[] | undefined, now: number): Omit<Flaw, "source"> | undefined {
  const [key, { validity }] = [certificateKey, pair];
  if (!validity) return { key, what: "holds no certificate" };
  if (now > validity.until) return { key, what: "holds a certificate that has expired" };
  if (now < validity.from) return { key, what: "holds a certificate that is not valid yet", until: validity.from };
  // A client that only trusts the certificate has no use for the key.
  if (!keysOverlap(inUse, [privateKeyKey])) return undefined;
  if (pair.key === "unreadable") return { key: privateKeyKey, what: "holds no private key" };
  return pair.key === "differs" ? { key, what: `holds a certificate that does not match ${privateKeyKey}` } : undefined;
}

export function uncheckedIn(exposure: Exposure, { syntax }: Inspected): (Note & { type: "not-validated" })[] {
  return [...syntax].flatMap(([key, found]) =>
    found.type === "unchecked" && keysOverlap(keysAtStake(exposure), [key])
      ? { type: "not-validated" as const, source: exposure.id, key, why: found.why }
      : [],
  );
}
