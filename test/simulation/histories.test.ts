import fc from "fast-check";
import { expect, test } from "vitest";
import { patience, runs } from "../support/property-runs.ts";
import { CachedProcess } from "./cached.ts";
import { histories } from "./history.ts";
import { MarkedRuns } from "./marked.ts";
import { checkPromises, type Tally } from "./oracle/oracle.ts";
import { contextFor } from "./passes.ts";
import { play } from "./play.ts";
import { Cluster } from "./simulated/store.ts";
import { simulatedWorld } from "./simulated/world.ts";

/** Per 100 histories. With too few of what is kept, or too many excuses, the property would prove nothing. */
const expectedRates: Record<string, [least: number, most: number]> = {
  "kept: every pod has current config": [80, 300],
  "kept: old pods are reported": [15, 45],
  "kept: a restart replaces old pods": [60, 200],
  "excused: a change, and a pod that its age does not clear": [5, 18],
  "excused: a change, and no pod yet": [0, 1],
  "excused: a removal, which leaves no time": [1, 4],
  "excused: a Secret recreated unchanged, with no key": [0, 1.5],
  "excused: a write after a pod, at first sight": [0, 3],
  "excused: a pod created while a restart was pending, for a change that no longer shows": [0, 0.5],
  "excused: config came and went between two passes": [0, 1.5],
  "excused: a deploy and then its config, from one manager in one second": [0, 3],
  "excused: an edit in a pod's own second, at first sight": [0, 4],
  "excused: a removal or a relabelling before first sight": [0, 3],
};

test("no random history misses a change or restarts without a cause", { timeout: patience }, async () => {
  const tally: Tally = {};
  const property = fc.asyncProperty(fc.noBias(histories(20)), async (history) => {
    checkPromises(await play(history, simulatedWorld()), tally);
  });
  const { seed, numRuns } = runs(500);
  await fc.assert(property, { seed, numRuns });

  for (const label of Object.keys({ ...expectedRates, ...tally })) {
    const [rate, [least, most]] = [(100 * (tally[label] ?? 0)) / numRuns, expectedRates[label] ?? [0, 0]];
    expect.soft(rate, label).toBeGreaterThanOrEqual(least);
    expect.soft(rate, label).toBeLessThanOrEqual(most);
  }
});

test(
  "the loop's cache keeps the promises too, and agrees with live reads after each step",
  { timeout: patience },
  async () => {
    const property = fc.asyncProperty(fc.noBias(histories(20)), async (history) => {
      const cluster = new Cluster();
      const world = simulatedWorld(cluster);
      const cache = new CachedProcess(cluster, contextFor(world, history.flags, history.hasKey));
      checkPromises(await play(history, world, cache).finally(() => cache.stop()));
    });
    await fc.assert(property, runs(50));
  },
);

test(
  "passes that trust a mark keep the promises too, and agree with live reads after each step",
  { timeout: patience },
  async () => {
    let vouched = 0;
    const property = fc.asyncProperty(fc.noBias(histories(20)), async ({ steps, ...history }) => {
      const cluster = new Cluster();
      const cronJob = new MarkedRuns(cluster);
      // It takes a pass with nothing to do to leave a mark that is worth trusting.
      const idle: typeof steps = [[0, { do: "pass" }]];
      const withIdlePasses = [...idle, ...steps.flatMap((step) => (step[1].do === "pass" ? [step, ...idle] : [step]))];
      checkPromises(await play({ ...history, steps: withIdlePasses }, simulatedWorld(cluster), cronJob));
      vouched += cronJob.vouched;
    });
    await fc.assert(property, runs(120));
    expect(vouched).toBeGreaterThan(runs(120).numRuns);
  },
);
