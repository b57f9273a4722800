import { expect, test } from "vitest";
import { patience } from "../../support/property-runs.ts";
import { check, flags } from "./check.ts";
import { corners, traps } from "./corners.ts";
import { exemptions } from "./exemptions.ts";
import { fleetHistories } from "./history.ts";
import { playFleet } from "./play.ts";

test.for([
  ["live reads", { flags }, 32],
  ["the loop's cache", { flags, cached: true }, 12],
  ["marks", { flags, marked: true }, 12],
] as const)(
  "with %s, a value reaches no more workloads than the waves allow, and all of them in the end",
  { timeout: patience },
  async ([, setup, count]) => {
    const seen = await check(fleetHistories(30), setup, count, { examples: corners.map((history) => [history]) });
    for (const [what, times] of Object.entries(seen)) expect.soft(times, what).toBeGreaterThan(count / 20);
  },
);

test.for([
  ["a canary of two", "--canary=2"],
  ["a soak that is too short", "--soak=2s"],
] as const)("the histories catch %s", { timeout: patience }, async ([, flag]) => {
  const played = check(fleetHistories(30), { flags: [...flags, flag] }, 2000, { endOnFailure: true });
  await expect(played).rejects.toThrow("beyond its wave");
});

test.for(Object.entries(traps))("the oracle passes the product, and catches %s", async ([name, [history, breach]]) => {
  await playFleet(history, { flags });
  await expect(playFleet(history, { flags, exemption: exemptions[name] })).rejects.toThrow(breach);
});
