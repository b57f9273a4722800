import { expect, test } from "vitest";
import { createLogger } from "../../../src/util/logger.ts";

test.for([
  [true, /^warn: slow\n$/],
  [false, /^\d{4}-\d\d-\d\dT[\d:.]+Z warn: slow\n$/],
] as const)("a text log has a time unless it goes to a terminal (%s)", ([isTTY, line]) => {
  const lines: string[] = [];
  createLogger("info", "text", { isTTY, write: (text) => lines.push(text) }).warn("slow");
  expect(lines).toEqual([expect.stringMatching(line)]);
});
