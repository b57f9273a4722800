import { unique } from "../../util/lists.ts";
import { abridged } from "../../util/text.ts";
import { own } from "./objects.ts";
import type { Reference, Source, SourceId, Write } from "./source.ts";

const phrases = {
  edited: "changed",
  appeared: "appeared",
  vanished: "was deleted",
  joined: "joined its label rule",
  left: "left its label rule",
  group: "changed",
  annotated: "has a changed annotation that counts as content",
  returned: "changed and changed back while a pod started",
  unseen: "was written after its pods started",
  "rolled-back": "was rolled back",
};

/** One reason to restart a workload. */
export interface Change {
  /** For a change somewhere in a group, `ConfigMap/*`. */
  id: SourceId;
  how: keyof typeof phrases;
  /** A pod that is newer than this write has the change. Absent when pod age proves nothing. */
  writtenAt?: Write;
  /** Absent when it is gone. For a group, the member that was written last. */
  source?: Source;
  reference?: Reference;
  /** For a group: the members that may have changed. */
  members?: Exposure[];
  /** The keys in use that changed, sorted. Absent where the stamp cannot tell. */
  keys?: string[];
  /** Those among them that are new, and those that are gone. */
  added?: string[];
  removed?: string[];
  /** For an edit of a Secret: the keys in use that went from filled to empty. */
  emptied?: string[];
  /** It renews a certificate, and the one that the pods have expires then. */
  expiresAt?: number;
  /** Set where only an injected container can have read it: the volumes that it would have to mount. */
  unmounted?: string[];
  /** The keys in use. Absent when all are. */
  inUse?: string[];
  /** It was immutable, and has been deleted and created again. */
  replacedImmutable?: boolean;
}

/** A source as it is now, and the part of it that a restart brings to the pods. */
export type Exposure = Pick<Change, "id" | "source" | "keys" | "inUse">;

export function exposureOf({ id, how, source, keys, inUse }: Change): Exposure {
  return how === "group" ? { id } : { id, source, keys, inUse };
}

/** A change to a group has no one source behind it, so it exposes each member that may have changed. */
export function exposuresIn(changes: Change[]): Exposure[] {
  return changes.flatMap((change) => (change.members?.length ? change.members : exposureOf(change)));
}

/** The changed keys or, where those are unknown, the keys in use. `undefined` stands for all. */
export function keysAtStake({ keys, inUse }: Pick<Exposure, "keys" | "inUse">): string[] | undefined {
  return keys ?? inUse;
}

/** `undefined` stands for all keys. */
export function keysOverlap(some: string[] | undefined, others: string[] | undefined): boolean {
  return !some || !others || some.some((key) => others.includes(key));
}

/** Such as `ConfigMap/app (key port)`. */
export function describeKeys({ id, keys }: Pick<Exposure, "id" | "keys">): string {
  return `${id} (${keys ? `${keys.length === 1 ? "key" : "keys"} ${abridged(keys)}` : "changed keys unknown"})`;
}

/** The sources behind a restart. A stamp has room for only so many names. */
export interface SourceList {
  ids: SourceId[];
  /** There are further sources, whose names are not known. */
  more?: boolean;
}

/** How reports show the sources that a list does not name. */
const otherSources = "Source/*";

export function namesOf({ ids, more }: SourceList): SourceId[] {
  return more ? [...ids, otherSources] : ids;
}

/** The inverse of `namesOf`. */
export function toSourceList(names: readonly SourceId[]): SourceList {
  return {
    ids: unique(names).filter((name) => name !== otherSources),
    more: names.includes(otherSources) || undefined,
  };
}

export function sourcesOf(changes: Change[]): SourceList {
  return toSourceList(changes.map(({ id }) => id));
}

export function joinSources(first: SourceList, second: SourceList | undefined): SourceList {
  return second ? { ids: unique([...first.ids, ...second.ids]), more: first.more || second.more } : first;
}

/** A stamp or the history may hold any text as a `how`. */
export function phraseFor(how: string): string {
  return own(phrases, how) ?? phrases.edited;
}

export function describeChanges(changes: Change[]): string {
  return abridged(changes.map(({ id, how }) => `${id} ${phrases[how]}`));
}
