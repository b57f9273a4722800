import { second } from "../../util/duration.ts";
import { unique } from "../../util/lists.ts";
import type { SourceList } from "../model/change.ts";
import type { DecisionContext, Key } from "../model/policy.ts";
import { contentOf, isConfidential, type SourceId, splitSourceId } from "../model/source.ts";
import { isUsed, type UsedDependency } from "../selection/dependencies.ts";
import { seal } from "./digest.ts";
import { isRecorded, keyMarks, markLength, witnessOf } from "./entries.ts";
import { type Group, witnessOfGroup } from "./groups.ts";
import type { Digests, Entry, Recorded, RecordedSources } from "./schema.ts";
import type { DeferredRestart, Stamp } from "./state.ts";

// What becomes of a Secret's digests when Restamp gains a key, or has another one than they were made under.

export interface KeyChange extends Pick<DecisionContext, "keySince" | "earlierKeyUsedAt"> {
  recordedAt?: number;
  /** The sources for which a restart is pending. */
  pending?: SourceList;
}

/** The Secrets and groups of Secrets whose digests in this stamp are under a key. */
export function keyedIn({ sources, groups }: RecordedSources): SourceId[] {
  const keyed = ([, entry]: [string, Entry]): boolean => isRecorded(entry) && entry.key !== undefined;
  return unique([
    ...Object.entries(sources)
      .filter(keyed)
      .map(([id]) => id),
    ...Object.entries(groups ?? {})
      .filter(keyed)
      .map(([id]) => `${splitSourceId(id).kind}/*`),
  ]);
}

/**
 * The stamp with every digest that is under a UID put under the key as well, or the same stamp if it has none. This needs
 * no content, so it also covers the old value of a Secret whose restart is still pending.
 */
export function sealStamp(stamp: Stamp, key: Key): Stamp {
  const { recorded, pending, stalePods } = stamp;
  const isGuessable = (id: SourceId, entry: Entry): entry is Recorded =>
    isRecorded(entry) && entry.key === undefined && isConfidential(splitSourceId(id).kind);
  const maps: Record<SourceId, Entry>[] = [recorded.sources, recorded.groups ?? {}, recorded.waived ?? {}];
  if (!maps.some((map) => Object.entries(map).some(([id, entry]) => isGuessable(id, entry)))) return stamp;

  const sealAll = <T extends Entry>(map: Record<SourceId, T>): Record<SourceId, T> =>
    Object.fromEntries(
      Object.entries(map).map(([id, entry]) => [id, isGuessable(id, entry) ? (sealEntry(entry, key) as T) : entry]),
    );
  // A composite hash covers Secrets only if some are in use.
  const hasSecrets = maps.slice(0, 2).some((map) => Object.entries(map).some(([id, entry]) => isGuessable(id, entry)));
  const sealHash = (hash: string): string => (hasSecrets ? seal(key, hash) : hash);
  const sealPending = (restart: DeferredRestart): DeferredRestart => ({
    ...restart,
    to: restart.to && sealHash(restart.to),
  });
  return {
    ...stamp,
    hash: sealHash(stamp.hash),
    good: stamp.good && { ...stamp.good, hash: sealHash(stamp.good.hash) },
    recorded: {
      ...recorded,
      sources: sealAll(recorded.sources),
      groups: recorded.groups && sealAll(recorded.groups),
      waived: recorded.waived && sealAll(recorded.waived),
    },
    pending:
      pending.type === "none"
        ? pending
        : pending.type === "committed"
          ? { ...pending, restart: sealPending(pending.restart) }
          : sealPending(pending),
    stalePods:
      stalePods.type === "none" ? stalePods : { ...stalePods, hash: stalePods.hash && sealHash(stalePods.hash) },
  };
}

function sealEntry({ digest, values, annotations, ...rest }: Recorded, key: Key): Recorded {
  return {
    ...rest,
    key: key.id,
    sealed: true,
    digest: seal(key, digest),
    values: values?.replace(/(?<=:)[^,]+/g, (each) => seal(key, each)),
    annotations: annotations && annotations.slice(0, markLength) + seal(key, annotations.slice(markLength)),
  };
}

/**
 * Whether a Secret has changed since it was recorded under a key that is gone. With no digest to compare, this goes by
 * what was written when. `unknown` is a write that may have been to labels or unused keys, and that the passes under the
 * earlier key have most likely seen and found harmless.
 */
export function compareWithoutDigests(
  then: Recorded,
  dependency: UsedDependency,
  change: KeyChange,
): "same" | "changed" | "unknown" {
  const { id, source, keys } = dependency;
  const [{ object, version }, { written, mayBeMetadata }] = [witnessOf(source), contentOf(source, keys)];
  const isSameObject = then.object === object;
  if (isSameObject && version !== undefined && then.version === version) return "same";
  if (!written || isPending(id, change) || (then.keyMarks !== undefined && then.keyMarks !== keyMarks(dependency)))
    return "changed";

  // Write times have whole seconds, so one from the very second of the stamp may hide a later write.
  const predatesStamp = written.at === then.writtenAt && written.at + second <= change.recordedAt!;
  if (isSameObject && predatesStamp && then.keyMarks !== undefined) return "same";
  const wasToContent = isSameObject && !keys && !mayBeMetadata;
  return wasToContent || written.at + second > (comparedUntil(change) ?? Infinity) ? "changed" : "unknown";
}

/** The same for a group, which has no state for a doubt, and so takes one for a change. */
export function isGroupUntouched(then: Digests, group: Group, change: KeyChange): boolean {
  const { object, version } = witnessOfGroup(group);
  if (then.object !== object) return false;
  const until = comparedUntil(change) ?? change.recordedAt!;
  const wasCompared = ({ source }: UsedDependency): boolean => (source.touched?.at ?? Infinity) + second <= until;
  return (
    then.version === version ||
    (!isPending(`${group.kind}/*`, change) && group.members.filter(isUsed).every(wasCompared))
  );
}

/** The stamp was written after this install got its key, so another install with another key keeps it too. */
export function isKeptUnderOtherKey({ recordedAt = 0, keySince = Infinity }: KeyChange): boolean {
  return recordedAt > keySince;
}

/** Until when passes could compare the stamp with its sources. */
function comparedUntil(change: KeyChange): number | undefined {
  return isKeptUnderOtherKey(change) ? change.recordedAt : change.earlierKeyUsedAt;
}

function isPending(id: SourceId, { pending }: KeyChange): boolean {
  return pending !== undefined && (pending.more === true || pending.ids.includes(id));
}
