import * as v from "valibot";
import { storedTime } from "../core/history/entries.ts";
import { marksKey } from "../core/model/names.ts";
import type { Strings } from "../core/model/objects.ts";
import type { Mark } from "../core/verdict/mark.ts";

// The marks are on the Lease, which every pass writes anyway, and which a restore of etcd takes back with the rest.

const versions = v.record(v.string(), v.string());
const stored = v.pipe(
  v.string(),
  v.parseJson(),
  v.array(
    v.object({
      id: v.string(),
      readAt: storedTime,
      sources: versions,
      selected: v.optional(v.string()),
      workloads: versions,
      exceptions: v.array(v.string()),
    }),
  ),
);

/** CronJobs that split a cluster between them share a Lease, and each has a mark of its own. */
const mostMarks = 8;

/** Marks that cannot be read are none, which costs one pass that reads everything. */
export function marksIn(notes: Strings): Mark[] {
  const { success, output } = v.safeParse(stored, notes[marksKey]);
  return success ? output : [];
}

export function notesOf(marks: Mark[]): Strings {
  return { [marksKey]: JSON.stringify(marks.slice(-mostMarks)) };
}
