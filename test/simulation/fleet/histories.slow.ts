import { expect, test } from "vitest";
import { patience } from "../../support/property-runs.ts";
import { check, flags } from "./check.ts";
import { traps } from "./corners.ts";
import { exemptions } from "./exemptions.ts";
import { fleetHistories } from "./history.ts";

const timeout = 4 * patience;

test("the rule holds past each size at which a stamp folds", { timeout }, async () => {
  const { restarts, halts } = await check(fleetHistories(30, { isLarge: true }), { flags }, 20);
  expect(Math.min(restarts!, halts!)).toBeGreaterThan(2);
});

test.for(Object.entries(traps))("random histories catch %s", { timeout }, async ([name, [{ members }]]) => {
  const histories = fleetHistories(30, { isLarge: members.some(({ extraSources }) => extraSources) });
  const played = check(histories, { flags, exemption: exemptions[name] }, 2000, { endOnFailure: true });
  await expect(played).rejects.toThrow(/was given|after the state was lost/);
});
