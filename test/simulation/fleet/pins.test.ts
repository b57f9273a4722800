import { expect, onTestFinished, test } from "vitest";
import { patience } from "../../support/property-runs.ts";
import { check, flags } from "./check.ts";
import { fleetHistories } from "./history.ts";
import { PinnedCluster } from "./pinned.ts";

const setup = { flags: [...flags, "--pin"] };

/** Pins matter only when pods are made, so after each edit some workload loses one. */
const histories = fleetHistories(30).map(({ steps, ...rest }) => ({
  ...rest,
  steps: steps.flatMap((step, index) =>
    step.do === "edit" ? [step, { do: "drain" as const, member: index }] : [step],
  ),
}));

test.sequential(
  "with pins, every pod can start, and none of a workload that waits gets an unproven value",
  { timeout: patience },
  async () => {
    for (const [what, times] of Object.entries(await check(histories, setup, 30)))
      expect.soft(times, what).toBeGreaterThan(0);
  },
);

test.sequential("the histories catch a policy that pins nothing", { timeout: patience }, async () => {
  PinnedCluster.isPolicyOn = false;
  onTestFinished(() => void (PinnedCluster.isPolicyOn = true));
  await expect(check(histories, setup, 200, { endOnFailure: true })).rejects.toThrow("got the unproven value");
});
