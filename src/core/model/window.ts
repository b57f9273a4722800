import { Cron } from "croner";
import { minute, second } from "../../util/duration.ts";
import { ParseError, quote } from "../../util/errors.ts";

/** The minutes in which restarts are allowed. */
export interface Window {
  text: string;
  /** `time` itself if the window is open then. */
  opensAt(time: number): number;
}

const longestText = 500;
/** In minutes, how far from a change of the clocks croner can be wrong. */
const reach = 120;
/** The end of croner's calendar. */
const never = Date.UTC(3000, 0);

/** Five cron fields, in UTC unless `CRON_TZ=` names a zone. */
export function parseWindow(text: string): Window {
  const cron = text.length <= longestText ? toCron(text) : undefined;
  if (!cron) {
    throw new ParseError(`${quote(text)} is not a window such as "CRON_TZ=Europe/Berlin * 2-4 * * 1-5"`);
  }
  // A fleet asks about the same minute thousands of times, and each answer costs time-zone arithmetic.
  let last = { from: NaN, next: NaN };
  return {
    text,
    opensAt(time) {
      const from = time - (time % minute);
      if (from !== last.from) last = { from, next: nextOpenMinute(cron, from) };
      return Math.max(time, last.next);
    },
  };
}

/** Croner schedules jobs: it moves a time that the clocks skip, and takes one that they repeat only once. */
function nextOpenMinute(cron: Cron, from: number): number {
  const isOpen = (time: number): boolean => cron.match(new Date(time));
  let start = from;
  // A window may lie wholly in the hour that is skipped each year.
  for (let tries = 0; tries < 3 && !isOpen(start); tries++) {
    const next = cron.nextRun(new Date(start));
    if (!next) return never;
    const guess = Math.max(next.getTime(), start + minute);
    const earlier = [start, guess].filter((time) => clocksChangeNear(cron, time)).flatMap(minutesAround);
    start = earlier.find((time) => time > start && time < guess && isOpen(time)) ?? guess;
  }
  return start;
}

function clocksChangeNear({ options: { timezone: timeZone } }: Cron, time: number): boolean {
  const offsetAt = (at: number): string | undefined =>
    new Date(at).toLocaleTimeString("en", { timeZone, timeZoneName: "longOffset" }).split(" ").at(-1);
  return offsetAt(time - reach * minute) !== offsetAt(time + reach * minute);
}

function minutesAround(time: number): number[] {
  return Array.from({ length: 2 * reach }, (_, index) => time + (index - reach) * minute);
}

function toCron(text: string): Cron | undefined {
  const fields = text.trim().split(/\s+/);
  const timezone = /^(CRON_)?TZ=./.test(fields[0]!) ? fields.shift()!.replace(/^\w+=/, "") : "UTC";
  // Croner would take a text with a colon for a single date.
  if (fields.length !== 5 || fields.join("").includes(":")) return undefined;
  try {
    const cron = new Cron(fields.join(" "), { timezone, mode: "5-part" });
    const everOpens = cron.nextRun(new Date(Date.UTC(2000, 0) - second)) !== null;
    return everOpens ? cron : undefined;
  } catch {
    return undefined;
  }
}
