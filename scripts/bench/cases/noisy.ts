import { type Aftermath, type Change, noisyWorkloads, playChange } from "../../../test/simulation/fleet/noisy.ts";
import type { Bench } from "../bench.ts";
import { median, repeat } from "../measure.ts";

const [second, minute] = [1000, 60_000];

/** These figures are counts, so the passes run in this process, against the simulated fleet and its clock. */
export async function noisy(bench: Bench): Promise<void> {
  const { report } = bench;
  const play = (count: number, change: Omit<Change, "seed">): Promise<Aftermath[]> =>
    repeat(bench.scaled(count), (seed) => playChange({ ...change, seed }));
  report.heading(
    `noisy: ${noisyWorkloads} simulated workloads share a value, and one pod in twenty exits now and then`,
  );

  for (const [label, change, most] of [
    ["Broken by a late crash", { quality: "crashes later" }, 1],
    ["With no node for 20 s", { quality: "crashes", nodesAfter: 20 * second }, 1],
    ["With no node for 5 min", { quality: "crashes", nodesAfter: 5 * minute }, 2],
  ] as const) {
    const results = await play(20, { ...change, exitsEvery: 10 * minute });
    report.target(label, Math.max(...results.map(({ restarted }) => restarted)), most);
    const byChance = Math.max(...results.map(({ readByChance }) => readByChance));
    report.line("", `the most in ${results.length} changes; up to ${byChance} more read it when a container restarted`);
  }

  for (const minutes of [60, 10]) {
    const results = await play(100, { quality: "good", exitsEvery: minutes * minute });
    const count = (test: (result: Aftermath) => boolean): number => results.filter(test).length;
    const seconds = results.map(({ reachedAllAfter = Infinity }) => reachedAllAfter / second);
    const exits = results.reduce((sum, result) => sum + result.exits, 0);
    report.target(
      `False halts, an exit in ${minutes} min`,
      count(({ halted }) => halted),
      0,
    );
    report.line(
      "",
      `in ${results.length} changes with ${exits} exits; ${count(({ blocked }) => blocked)} kept a workload waiting`,
    );
    report.line("A good edit reaches all", `median ${median(seconds)} s, longest ${Math.max(...seconds)} s`);
  }
}
