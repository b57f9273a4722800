import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { KubeObject } from "../support/objects.ts";

/** What an earlier release left behind in one state. */
export interface Recording {
  release: string;
  /** A key of `states`. */
  state: string;
  /** With the kubelet's holds on each. Restamp's own objects are in the first. */
  namespaces: Record<string, Record<string, string>>;
  objects: KubeObject[];
  /** The workloads' file in Git, where the release committed to it. */
  manifest?: string;
  /** The entries that the release's `history` command printed, without their empty fields. */
  history?: object[];
}

const releases = ["3a34efd", "c4b9fa0"];
const day = 24 * 3600_000;

/** Reads every recording, with its times moved so that it ended `downtimeOf(state)` milliseconds ago. */
export function readRecordings(downtimeOf: (state: string) => number): Recording[] {
  return releases.flatMap((release) => {
    const folder = join(import.meta.dirname, "fixtures", release);
    return readdirSync(folder).map((file) => {
      const text = readFileSync(join(folder, file), "utf8");
      const { state, recordedAt } = JSON.parse(text);
      return { release, ...JSON.parse(moveTimes(text, Date.parse(recordedAt), Date.now() - downtimeOf(state))) };
    });
  });
}

/**
 * Works on the text, since stamps and the state hold their times inside strings. It moves them by whole seconds, so that
 * two events in the same second stay so. A number counts as a time if it is within a day of the recording.
 */
function moveTimes(text: string, from: number, to: number): string {
  const shift = Math.floor((to - from) / 1000) * 1000;
  return text
    .replace(/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d/g, (time) =>
      new Date(Date.parse(`${time}Z`) + shift).toISOString().slice(0, time.length),
    )
    .replace(/\b\d{10}(\d{3})?\b/g, (digits, milliseconds) => {
      const unit = milliseconds ? 1 : 1000;
      const time = Number(digits) * unit;
      return Math.abs(time - from) < day ? String((time + shift) / unit) : digits;
    });
}
