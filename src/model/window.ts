import { Cron } from "croner";
import { minute, second } from "./duration.ts";
import { ParseError, quote } from "./errors.ts";

/** The minutes in which restarts are allowed. */
export interface Window {
  text: string;
  /** `time` itself if the window is open then. */
  opensAt(time: number): number;
}

const longestText = 500;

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

function nextOpenMinute(cron: Cron, from: number): number {
  if (cron.match(new Date(from))) return from;
  const next = cron.nextRun(new Date(from))!.getTime();
  // In the hour that repeats when clocks go back, croner may answer with that hour's first occurrence.
  return next > from ? next : from + minute;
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
