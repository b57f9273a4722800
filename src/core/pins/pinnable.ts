import { settingKeys } from "../model/names.ts";
import { versionHashLength, versionInfix } from "../model/pins.ts";
import type { DecisionContext, Policy } from "../model/policy.ts";
import { providerClass, type Reference, type Source, type Sources } from "../model/source.ts";
import type { Revision } from "../model/workload.ts";
import { isUsed } from "../selection/dependencies.ts";
import type { ManagedWorkload } from "../selection/managed-workload.ts";
import { isListed, picks } from "../selection/rules.ts";
import { pinDigestOf, versionNameOf } from "../stamp/versions.ts";
import { type Decision, eventsOf, type Pinning } from "../verdict/decision.ts";
import type { Drifted } from "../verdict/drift.ts";
import { podOwnerOf } from "./keys.ts";

// Which workloads and sources are pinned.

type PinChoices = Pick<Policy, "pin" | "pinSecrets" | "delegate">;

const longestName = 253 - versionInfix.length - versionHashLength;

export function whyNeverPinned(workload: ManagedWorkload, { pin, delegate }: PinChoices): string | undefined {
  if (!pin) return "--pin is off";
  if (workload.settings.pin === false) return `it has ${settingKeys.pin}: "false"`;
  if (workload.reload) return "it reloads in place, which takes the live files";
  if (delegate?.replacedBy === "nobody") return "another system restarts it";
  return podOwnerOf(workload) ? undefined : `the policy does not know the pods of a ${workload.kind.name}`;
}

export function whyNotPinned(
  source: Source,
  reference: Reference | undefined,
  { pinSecrets }: PinChoices,
  hasKey: boolean,
): string | undefined {
  if (!reference?.consumed) return "the pod does not mount it, and reads it through the API if at all";
  if (source.pin === false) return `it has ${settingKeys.pin}: "false"`;
  if (source.kind === providerClass) return "its content is not in the cluster";
  if (source.name.length > longestName) return "its name leaves no room for a version's";
  if (source.kind !== "Secret") return undefined;
  if (!source.pin) return `an old credential may be dead, so a Secret needs ${settingKeys.pin}: "true"`;
  return !pinSecrets ? "--pin-secrets is off" : hasKey ? undefined : "Restamp has no key to name its versions with";
}

/** Stands for all that decides a workload's pins. It is cheap enough to make for every workload in every pass. */
export function signatureOf(
  workload: ManagedWorkload,
  { found }: Sources,
  hash: string | undefined,
  { policy, key }: DecisionContext,
): string {
  if (whyNeverPinned(workload, policy)) return "";
  // What else has been found depends on which other workloads the pass has read the sources of.
  const isOwn = (source: Source): boolean =>
    workload.rules.all.some((rule) => (isListed(rule) ? picks(rule, source) : rule.kind === source.kind));
  const pinnable = workload.references.filter((each) => {
    const source = found.get(each.id);
    return source && (each.required ?? isOwn(source)) && !whyNotPinned(source, each, policy, key !== undefined);
  });
  return pinnable.length === 0 ? "" : `${revisionSignatureOf(workload, hash)} ${pinnable.length}`;
}

/** The part of the signature that can be made without the sources. */
export function revisionSignatureOf({ template: { fingerprint, token } }: ManagedWorkload, hash?: string): string {
  return `${fingerprint} ${token?.count ?? 0} ${hash?.slice(0, 8)}`;
}

/** As far as can be told without its sources. */
export function mayBePinned(workload: ManagedWorkload, policy: PinChoices): boolean {
  const isPinnable = ({ kind, consumed }: Reference): boolean =>
    consumed && (kind === "ConfigMap" || policy.pinSecrets);
  return !whyNeverPinned(workload, policy) && workload.references.some(isPinnable);
}

/** What a drifted workload's pins are made from, given the decision on it. */
export function pinningOf(
  { workload, sources, dependencies, drift }: Drifted,
  decision: Decision,
  revisions: Revision[] | undefined,
  context: DecisionContext,
): Pinning {
  const { policy, key } = context;
  const pinnable = whyNeverPinned(workload, policy)
    ? []
    : dependencies
        .filter(isUsed)
        .filter(({ source, reference }) => !whyNotPinned(source, reference, policy, key !== undefined));
  const isTakenUp = decision.verdict.outcome === "restamped";
  const recorded = eventsOf(decision)?.findLast((event) => event.type === "sources-recorded");
  return {
    sources: pinnable.map(({ id, source, keys }) => ({
      id,
      source,
      digest: pinDigestOf(source, keys, key),
      version: versionNameOf(source, key),
      waits: !isTakenUp && drift.changes.some((change) => change.id === id || change.how === "group"),
    })),
    revisions,
    signature: signatureOf(workload, sources, recorded?.hash ?? decision.seen.stamp?.hash, context),
  };
}
