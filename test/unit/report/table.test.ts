import { expect, test } from "vitest";
import { layoutOf } from "../../../src/cli/io.ts";
import { formatTable } from "../../../src/report/table.ts";

const heading = ["WORKLOAD", "OUTCOME", "REASON"];
const reason = "ConfigMap/app changed; its window next opens at 2030-01-08T02:00:00Z";
const rows = [
  ["Deployment/api", "deferred", reason],
  ["Deployment/web", "deferred", reason],
];
const table = (width: number, some = rows) => formatTable(heading, some, { coloured: false, width });

test("a reason wraps in its column, and is given once", () => {
  expect(table(70)).toBe(`WORKLOAD        OUTCOME   REASON
Deployment/api  deferred  ConfigMap/app changed; its window next opens
                          at 2030-01-08T02:00:00Z
Deployment/web  deferred  (as above)
`);
});

test("on a narrow terminal the reason goes under its row", () => {
  expect(table(40, rows.slice(0, 1))).toBe(`WORKLOAD        OUTCOME
Deployment/api  deferred
    ConfigMap/app changed; its window
    next opens at 2030-01-08T02:00:00Z
`);
});

test("a wide table has one whole line for each row", () => {
  expect(table(Infinity).split("\n").slice(1, 3)).toEqual(rows.map((row) => row.join("  ")));
});

test.for([30, 45, 80, 100])("long names fit %d columns, and lose no letter", (width) => {
  const text = table(width, [[`Deployment/${"x".repeat(200)}`, "failed", "y".repeat(300)]]);
  expect(Math.max(...text.split("\n").map(({ length }) => length))).toBeLessThanOrEqual(width);
  expect([text.match(/x/g)!.length, text.match(/y/g)!.length]).toEqual([200, 301]);
});

test("text from a cluster sends no escape", () => {
  expect(table(40, [["a\x1b[2J", "b", `c\x1b]0;title\x07\n${reason}`]])).not.toMatch(/[^\n -~]/);
});

test("the width is the terminal's, or COLUMNS, or 100", () => {
  const widthOf = (columns?: number, COLUMNS?: string, output = "table") =>
    layoutOf({ stdout: { columns }, env: { COLUMNS } } as any, { output }).width;
  expect([widthOf(60, "70"), widthOf(undefined, "70"), widthOf(), widthOf(0, "-3"), widthOf(0, "x")]).toEqual([
    60, 70, 100, 100, 100,
  ]);
  expect(widthOf(60, "70", "wide")).toBe(Infinity);
});
