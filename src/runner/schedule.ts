import { schedule, validate } from "node-cron";
import { messageOf, quote, UsageError } from "../util/errors.ts";
import type { Logger } from "../util/logger.ts";

export function checkSchedule(expression: string): void {
  if (!validate(expression)) {
    throw new UsageError(`--schedule: ${quote(expression)} is not a cron expression such as "*/5 * * * *"`);
  }
}

/** Calls `onTick` on the schedule, and returns a function that stops it. */
export function startSchedule(expression: string, log: Logger, onTick: () => void): () => Promise<void> {
  if (restrictsDayAndWeekday(expression)) {
    log.warn(
      `--schedule: ${quote(expression)} gives both a day of the month and a weekday. ` +
        "Restamp makes a pass only when both match, whereas a CronJob runs when either does",
    );
  }
  // By default node-cron writes to the console in a format of its own.
  const debug = (message: unknown): void => log.debug(`schedule: ${messageOf(message)}`);
  const task = schedule(expression, onTick, { logger: { debug, info: debug, warn: debug, error: debug } });
  // node-cron skips a tick that is late, as on a throttled CPU. The pass should still run.
  task.on("execution:missed", onTick);
  return async () => task.destroy();
}

/** The fields are counted from the end, since a field for seconds may come first. */
function restrictsDayAndWeekday(expression: string): boolean {
  const fields = expression.trim().split(/\s+/);
  return [fields.at(-3), fields.at(-1)].every((field) => field !== undefined && !/^[*?](\/1)?$/.test(field));
}
