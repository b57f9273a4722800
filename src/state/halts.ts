import * as v from "valibot";
import { storedTime } from "../core/history/entries.ts";
import { type Halt, mostHalts } from "../core/pacing/halts.ts";
import type { StateEntry } from "./state-store.ts";

// docs/stamp-format.md describes what is stored, and how the format may change.

const text = (longest: number): v.GenericSchema<string> => v.pipe(v.string(), v.maxLength(longest));
const time = storedTime;
const keys = v.optional(v.array(text(253)));

const halt = v.looseObject({
  namespace: text(63),
  source: text(320),
  workload: text(320),
  keys,
  inUse: keys,
  version: v.optional(v.object({ local: text(64), shared: v.optional(text(64)) })),
  failure: v.picklist(["deadline", "crash-loop"]),
  detail: v.optional(text(1000)),
  at: time,
  coversCopies: v.boolean(),
  correctedAt: v.optional(time),
  liftedAt: v.optional(time),
  liftedBy: v.optional(text(256)),
});

/** Leaves room in the ConfigMap's mebibyte for its other entries. */
const roomForHalts = 300_000;

export const haltsEntry: StateEntry<Halt[]> = {
  name: "halts",
  schema: v.array(halt),
  empty: [],
  // A halt that finds no room still holds for as long as the failed workload's stamp shows the failure.
  bounded(halts) {
    let room = roomForHalts;
    const isCorrected = ({ correctedAt }: Halt): number => Number(correctedAt !== undefined);
    const fitting = halts.toSorted((a, b) => isCorrected(a) - isCorrected(b)).slice(0, mostHalts);
    return fitting.filter((each) => (room -= JSON.stringify(each).length) >= 0);
  },
};
