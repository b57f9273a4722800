import { expect, test } from "vitest";
import { checkSchedule, startSchedule } from "../../../src/runner/schedule.ts";
import { createLogger } from "../../../src/util/logger.ts";

async function warningsFor(expression) {
  const lines = [];
  checkSchedule(expression);
  await startSchedule(
    expression,
    createLogger("warn", "text", { isTTY: true, write: (line) => lines.push(line) }),
    () => {},
  )();
  return lines;
}

test.for(["0 3 1 * 1", "0 0 3 1-7 * MON", "0 3 */2 * 1-5"])(
  "%s warns that day and weekday must both match",
  async (cron) => {
    expect(await warningsFor(cron)).toEqual([expect.stringContaining("only when both match")]);
  },
);

test.for(["* * * * *", "0 3 1 * *", "0 3 * 6 1", "0 0 3 * * 1", "0 3 */1 * 1"])("%s gives no warning", async (cron) => {
  expect(await warningsFor(cron)).toEqual([]);
});
