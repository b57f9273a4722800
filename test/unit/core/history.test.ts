import { expect, test } from "vitest";
import { compareWithReloader } from "../../../src/core/history/comparison.ts";
import { mostEntries, withEntries, withinBounds } from "../../../src/core/history/entries.ts";
import { describeEnd } from "../../../src/report/history.ts";

const restart = (at, fields = {}) => ({
  type: "restart",
  at,
  namespace: "shop",
  workload: "Deployment/web",
  ...fields,
});

test("the history keeps the newest entries, says up to when it dropped others, and does not take those back", () => {
  const entries = Array.from({ length: mostEntries + 5 }, (_, index) => restart(index + 1));
  const kept = withinBounds(withEntries({ entries: [] }, entries));
  expect([kept.entries.length, kept.droppedUntil]).toEqual([mostEntries, 5]);
  expect(withEntries(kept, entries)).toEqual(kept);
  const large = withinBounds({ entries: entries.map((entry) => ({ ...entry, detail: "x".repeat(1000) })) });
  expect(JSON.stringify(large).length).toBeLessThan(310_000);
});

test("a stamp from before a restart ended does not take its end away", () => {
  const ended = withEntries({ entries: [restart(1)] }, [restart(1, { ended: "failed" })]);
  expect(withEntries(ended, [restart(1)]).entries).toEqual([restart(1, { ended: "failed" })]);
});

test("two restarts by Reloader for one change are one that was agreed and one that was needless", () => {
  const entries = [
    restart(10_000, { type: "reloader" }),
    restart(11_000, { type: "reloader" }),
    restart(14_000, { type: "shadow", changedAt: 10_000 }),
  ];
  const verdicts = (now) => compareWithReloader(entries, now).map(({ verdict }) => verdict);
  expect(verdicts(60_000)).toEqual(["agreed", "needless"]);
  expect(verdicts(15_000)).toEqual(["agreed", "pending"]);
});

test("a Job is reported as started, since its result is not followed", () => {
  expect(describeEnd({ via: "start-job", ended: "completed" })).toBe("started");
  expect(describeEnd({ via: "annotations", ended: "completed" })).toBe("completed");
});
