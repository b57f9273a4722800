import fc from "fast-check";
import { runs } from "../../support/property-runs.ts";
import type { FleetHistory } from "./history.ts";
import { playFleet, type Setup } from "./play.ts";

/** The product's defaults, but for the wait until a source has settled. */
export const flags = ["--settle=0s", "--canary=1", "--soak=30s"];

/** Plays this many of the histories. Returns how often each situation came up. */
export async function check(
  histories: fc.Arbitrary<FleetHistory>,
  setup: Setup,
  count: number,
  options = {},
): Promise<Record<string, number>> {
  const seen: Record<string, number> = {};
  const property = fc.asyncProperty(fc.noBias(histories), async (history) => {
    const oracle = await playFleet(history, setup);
    for (const [what, times] of Object.entries(oracle.seen)) seen[what] = (seen[what] ?? 0) + times;
  });
  await fc.assert(property, { ...runs(count), includeErrorInReport: true, ...options });
  return seen;
}
