import { pino } from "pino";
import type { LogLevel } from "./log-levels.ts";
import { printable } from "./text.ts";

export type LogFormat = "text" | "json";

type Log = (message: string, fields?: object) => void;

export interface Logger {
  debug: Log;
  info: Log;
  warn: Log;
  error: Log;
}

interface LogStream {
  write(text: string): unknown;
  isTTY?: boolean;
}

export function createLogger(level: LogLevel, format: LogFormat, stream: LogStream): Logger {
  const logger = pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    { write: (line) => void stream.write(format === "json" ? line : asText(line, stream)) },
  );
  return {
    debug: (message, fields = {}) => logger.debug(fields, "%s", message),
    info: (message, fields = {}) => logger.info(fields, "%s", message),
    warn: (message, fields = {}) => logger.warn(fields, "%s", message),
    error: (message, fields = {}) => logger.error(fields, "%s", message),
  };
}

/** A person at a terminal sees each line as it comes. Anywhere else it is read later, and needs its time. */
function asText(line: string, { isTTY }: LogStream): string {
  const { level, msg, time, ...fields } = JSON.parse(line) as { level: string; msg: string; time: string };
  const pairs = Object.entries(fields).map(([name, value]) => ` ${name}=${JSON.stringify(value)}`);
  return `${isTTY ? "" : `${time} `}${printable(`${level}: ${msg}${pairs.join("")}`)}\n`;
}
