import { abridged } from "../../util/text.ts";
import type { Reference } from "../selection/references.ts";
import type { Source, SourceId, Write } from "./source.ts";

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
  proof?: Write;
  /** Absent when it is gone. For a group, the member that was written last. */
  source?: Source;
  reference?: Reference;
}

export function describeChanges(changes: Change[]): string {
  return abridged(changes.map(({ id, how }) => `${id} ${phrases[how]}`));
}
