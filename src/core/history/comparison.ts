import { minute, second } from "../../util/duration.ts";
import { groupBy } from "../../util/lists.ts";
import type { HistoryEntry } from "./entries.ts";

/** One restart that Reloader made, that Restamp would have made, or both. */
export interface ComparedRestart {
  /** `pending` is too recent to tell. `unknown` is a restart of a kind on which Reloader leaves no mark. */
  verdict: "agreed" | "needless" | "missed" | "pending" | "unknown";
  entry: HistoryEntry;
}

/** Reloader acts within moments, and a shadow run may see that only with its next pass. */
const grace = 2 * minute;
/** Write times are rounded down to their second. */
const rounding = 2 * second;

/** Pairs each restart that a shadow run would have made with one by Reloader for the same change. Newest first. */
export function compareWithReloader(entries: HistoryEntry[], now: number): ComparedRestart[] {
  const relevant = entries.filter(({ type }) => type === "shadow" || type === "reloader").sort((a, b) => a.at - b.at);
  const byWorkload = groupBy(relevant, ({ namespace, workload }) => `${namespace}/${workload}`);
  return [...byWorkload.values()].flatMap((some) => compareOne(some, now)).sort((a, b) => b.entry.at - a.entry.at);
}

function compareOne(entries: HistoryEntry[], now: number): ComparedRestart[] {
  const unpaired = new Set(entries.filter(({ type }) => type === "reloader"));
  const ours = entries
    .filter(({ type }) => type === "shadow")
    .map((entry): ComparedRestart => {
      const { at, changedAt = at - grace, via } = entry;
      const distance = (other: HistoryEntry): number => Math.abs(other.at - changedAt);
      const [theirs] = [...unpaired]
        .filter((other) => other.at >= changedAt - rounding && other.at <= at + grace)
        .sort((a, b) => distance(a) - distance(b));
      if (theirs) unpaired.delete(theirs);
      return { entry, verdict: theirs ? "agreed" : via ? "unknown" : "missed" };
    });
  const rest = [...unpaired].map((entry): ComparedRestart => ({ entry, verdict: "needless" }));
  return [...ours, ...rest].map((each) =>
    each.verdict !== "agreed" && each.verdict !== "unknown" && now - each.entry.at < settlingTime
      ? { ...each, verdict: "pending" }
      : each,
  );
}

/** The other side of a pair may still be on its way for this long. */
const settlingTime = 10 * second;
