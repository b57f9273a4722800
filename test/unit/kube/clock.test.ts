import { expect, test } from "vitest";
import { ServerClock } from "../../../src/kube/clock.ts";

/** Each reading is the monotonic time of a response, and the second in its Date header. */
function timeAfter(readings, monotonicMs) {
  let now = 0;
  const clock = new ServerClock(() => now);
  for (const [at, second] of readings) clock.observe(new Date(second * 1000).toUTCString(), (now = at));
  now = monotonicMs;
  return clock.now();
}

test("the time is carried forward a little slowly, so that it never overtakes the server's", () => {
  expect(timeAfter([[0, 100]], 10_000)).toBe(109_990);
});

test.for([
  ["a header in the same second does not turn it back", [900, 100], 100_899],
  ["a header in the next second moves it on", [900, 101], 101_000],
  ["a server whose clock was set back is followed", [900, 50], 50_000],
  ["a header that is no date is ignored", [900, NaN], 100_899],
])("%s", ([, reading, expected]) => {
  expect(timeAfter([[0, 100], reading], 900)).toBe(expected);
});
