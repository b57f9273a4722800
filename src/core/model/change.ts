import { unique } from "../../util/lists.ts";
import { abridged } from "../../util/text.ts";
import type { Reference, Source, SourceId, Write } from "./source.ts";

const phrases = {
  edited: "changed",
  appeared: "appeared",
  vanished: "was deleted",
  joined: "joined its label rule",
  left: "left its label rule",
  group: "changed",
  returned: "changed and changed back while a pod started",
  unseen: "was written after its pods started",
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
}

/** The sources behind a restart. A stamp has room for only so many names. */
export interface SourceList {
  ids: SourceId[];
  /** There are further sources, whose names are not known. */
  more: boolean;
}

/** How reports show the sources that a list does not name. */
const otherSources = "Source/*";

export function namesOf({ ids, more }: SourceList): SourceId[] {
  return more ? [...ids, otherSources] : ids;
}

/** The inverse of `namesOf`. */
export function toSourceList(names: readonly SourceId[]): SourceList {
  return { ids: unique(names).filter((name) => name !== otherSources), more: names.includes(otherSources) };
}

export function sourcesOf(changes: Change[]): SourceList {
  return toSourceList(changes.map(({ id }) => id));
}

export function joinSources(first: SourceList, second: SourceList | undefined): SourceList {
  return second ? { ids: unique([...first.ids, ...second.ids]), more: first.more || second.more } : first;
}

export function describeChanges(changes: Change[]): string {
  return abridged(changes.map(({ id, how }) => `${id} ${phrases[how]}`));
}
