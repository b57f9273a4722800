import { expect, test } from "vitest";
import { patience, runs } from "../../support/property-runs.ts";
import { type Aftermath, type Change, playChange } from "./noisy.ts";

const second = 1000;

async function play(count: number, change: Omit<Change, "seed">): Promise<Aftermath[]> {
  const { seed, numRuns } = runs(count);
  const results: Aftermath[] = [];
  for (let run = 0; run < numRuns; run++) results.push(await playChange({ ...change, seed: 1000 * seed + run }));
  return results;
}

test("on a noisy fleet, a sound value reaches every consumer in bounded time", { timeout: patience }, async () => {
  const results = await play(5, { quality: "good", isWatchedAfter: false });
  // Three soaks take 100 s. An exit starts one of them again, and makes it twice as long as the container had run.
  for (const { reachedAllAfter } of results) expect(reachedAllAfter).toBeLessThanOrEqual(600 * second);
  expect(results.some(({ exits }) => exits > 0)).toBe(true);
});

test.for([
  ["one workload", { quality: "crashes later" }, 1],
  ["one workload, if its pods wait 20 s for a node", { quality: "crashes", nodesAfter: 20 * second }, 1],
  ["two workloads, if no pod finds a node for 5 min", { quality: "crashes", nodesAfter: 300 * second }, 2],
] as const)("on a noisy fleet, a bad value stops at %s", { timeout: patience }, async ([, change, most]) => {
  for (const { restarted, halted } of await play(1, change)) {
    expect(restarted).toBeLessThanOrEqual(most);
    expect(halted).toBe(true);
  }
});
