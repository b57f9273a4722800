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

export function createLogger(level: LogLevel, format: LogFormat, stream: { write(text: string): unknown }): Logger {
  const logger = pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    { write: (line) => void stream.write(format === "json" ? line : asText(line)) },
  );
  return {
    debug: (message, fields = {}) => logger.debug(fields, "%s", message),
    info: (message, fields = {}) => logger.info(fields, "%s", message),
    warn: (message, fields = {}) => logger.warn(fields, "%s", message),
    error: (message, fields = {}) => logger.error(fields, "%s", message),
  };
}

function asText(line: string): string {
  const { level, msg, time, ...fields } = JSON.parse(line) as { level: string; msg: string; time: string };
  const pairs = Object.entries(fields).map(([name, value]) => ` ${name}=${JSON.stringify(value)}`);
  return `${printable(`${level}: ${msg}${pairs.join("")}`)}\n`;
}
