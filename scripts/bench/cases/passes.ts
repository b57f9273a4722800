import { type Bench, fewWorkloads } from "../bench.ts";
import type { Fleet } from "../fleet.ts";
import { type Cost, measure, median, medianCost, reconcile, repeat } from "../measure.ts";
import { peerAtRest } from "../peer.ts";
import { note } from "../report.ts";
import { shippedLimitMiB } from "../resident.ts";
import { countRequests } from "../site.ts";

export async function few(bench: Bench): Promise<void> {
  const { programs, report, settings } = bench;
  const { site, size } = await bench.fleet();
  await reconcile(site, programs, `${fewWorkloads} adopted`);

  const before = await countRequests(site);
  const passes = await repeat(settings.runs, () => reconcile(site, programs, `${fewWorkloads} current`));
  const after = await countRequests(site);
  report.heading(`few: ${fewWorkloads} of ${size} workloads have opted in`);
  report.cost("Idle pass", medianCost(passes));
  report.target("Lists of Secrets", after.secretLists - before.secretLists, 0);
  // One for each workload, and Restamp's own key.
  report.target("Secrets fetched in a pass", (after.secretGets - before.secretGets) / settings.runs, fewWorkloads + 1);
}

export async function idle(bench: Bench): Promise<void> {
  const { report, settings } = bench;
  const fleet = await bench.adoptedFleet();
  report.heading(`idle: a pass over ${fleet.size} workloads`);
  const { pass, ratio } = await besideTheFloor(bench, fleet, settings.runs);
  report.target("Idle time against the floor", ratio, 1.5, " times");
  report.target("Idle peak memory", pass.peakMiB, 160, " MiB");
  bench.idle = pass;
  if (settings.peer) await peerAtRest(bench, fleet);
}

export async function tenfold(bench: Bench): Promise<void> {
  const { programs, report, settings } = bench;
  if (!bench.idle) await idle(bench);
  const fleet = await bench.fleet();
  note(`growing the fleet to ${settings.workloads * 10} workloads`);
  await fleet.growTo(settings.workloads * 10);

  report.heading(`tenfold: a pass over ${fleet.size} workloads`);
  const first = await measure(fleet.site, programs, [programs.restamp, "reconcile"]);
  report.cost("First pass, which stamps the new", first);
  report.target("Its peak memory", first.peakMiB, shippedLimitMiB * 0.75, " MiB");
  const { pass } = await besideTheFloor(bench, fleet, Math.min(settings.runs, 3));
  report.target("Tenfold time against idle", pass.seconds / bench.idle!.seconds, 12, " times");
  report.target("Tenfold peak memory", pass.peakMiB, 300, " MiB");
  if (settings.peer) await peerAtRest(bench, fleet);
}

export async function besideTheFloor(
  { programs, report }: Bench,
  { site, size }: Fleet,
  runs: number,
): Promise<{ pass: Cost; ratio: number }> {
  const pairs = await repeat(runs, async () => {
    const floor = await measure(site, programs, [programs.floor]);
    if (!(Number(floor.stdout) >= 3 * size)) throw new Error(`the floor read only ${floor.stdout.trim()} objects`);
    return { floor, pass: await reconcile(site, programs, `${size} current`) };
  });
  const pass = medianCost(pairs.map(({ pass }) => pass));
  report.cost("Floor", medianCost(pairs.map(({ floor }) => floor)));
  report.cost("Restamp", pass);
  return { pass, ratio: median(pairs.map(({ pass, floor }) => pass.seconds / floor.seconds)) };
}
