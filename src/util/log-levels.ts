// Apart from the logger, so that parsing the command line does not load pino.

export const logLevels = ["trace", "debug", "info", "warn", "error", "fatal"] as const;

export type LogLevel = (typeof logLevels)[number];
