import type { Logger } from "../util/logger.ts";
import { printable } from "../util/text.ts";
import type { Output } from "./io.ts";

const clearLine = "\r\x1b[K";
/** The first delay keeps a short pass silent. A terminal is updated more often than a log. */
const intervals = { terminal: { first: 700, next: 100 }, log: { first: 5000, next: 5000 } };

export interface Progress {
  /** Use this for all other writes to stderr. It clears the progress line first. */
  stderr: Output;
  /** Sets the current activity, which is shown after a delay. */
  report: (activity: string, log: Logger) => void;
  stop: () => void;
}

/** One line that rewrites itself on a terminal, and a log line now and then elsewhere. */
export function startProgress(stderr: Output, onTerminal: boolean): Progress {
  const { first, next } = onTerminal ? intervals.terminal : intervals.log;
  let latest: { activity: string; log: Logger } | undefined;
  let timer: NodeJS.Timeout | undefined;
  let drawn = false;

  const erase = (): void => {
    if (drawn) stderr.write(clearLine);
    drawn = false;
  };
  const show = (): void => {
    const { activity, log } = latest!;
    if (onTerminal) stderr.write(clearLine + `${printable(activity)}…`.slice(0, (stderr.columns || 80) - 1));
    else log.info(activity);
    drawn = onTerminal;
    timer = setTimeout(show, next).unref();
  };
  return {
    stderr: { write: (text) => (erase(), stderr.write(text)) },
    report(activity, log) {
      latest = { activity, log };
      timer ??= setTimeout(show, first).unref();
    },
    stop() {
      clearTimeout(timer);
      timer = undefined;
      erase();
    },
  };
}
