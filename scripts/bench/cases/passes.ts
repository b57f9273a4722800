import { type Bench, fewWorkloads } from "../bench.ts";
import { type Fleet, writeUnusedSources } from "../fleet.ts";
import { type Cost, measure, median, medianCost, readsAll, reconcile, repeat } from "../measure.ts";
import { peerAtRest } from "../peer.ts";
import { note } from "../report.ts";
import { shippedLimitMiB } from "../resident.ts";
import { countRequests } from "../site.ts";

export async function few(bench: Bench): Promise<void> {
  const { programs, report, settings } = bench;
  const { site, size } = await bench.fleet();
  await reconcile(site, programs, `${fewWorkloads} adopted`);

  const before = await countRequests(site);
  const passes = await repeat(settings.runs, () => reconcile(site, programs, `${fewWorkloads} current`, readsAll));
  const after = await countRequests(site);
  report.heading(`few: ${fewWorkloads} of ${size} workloads have opted in`);
  report.cost("A pass that reads everything", medianCost(passes));
  report.target("Lists of Secrets", after.secretLists - before.secretLists, 0);
  // One for each workload, and Restamp's own key.
  report.target("Secrets fetched in a pass", (after.secretGets - before.secretGets) / settings.runs, fewWorkloads + 1);
}

export async function idle(bench: Bench): Promise<void> {
  const { report, settings } = bench;
  const fleet = await bench.adoptedFleet();
  report.heading(`idle: a pass over ${fleet.size} workloads`);
  const { pass, full, ratio } = await besideTheFloor(bench, fleet, settings.runs);
  report.target("Idle time against the floor", ratio, 1, " times");
  report.target("Peak memory", Math.max(pass.peakMiB, full.peakMiB), 160, " MiB");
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
  report.target("Tenfold idle peak memory", pass.peakMiB, 300, " MiB");
  if (settings.peer) await peerAtRest(bench, fleet);
}

/** Idle passes, with and without their mark. Sources that nobody uses are written between them, as on any cluster. */
export async function besideTheFloor(
  { programs, report }: Bench,
  { site, size }: Fleet,
  runs: number,
): Promise<{ pass: Cost; full: Cost; ratio: number }> {
  const idlePass = (flags?: string[]): Promise<Cost> => reconcile(site, programs, `${size} current`, flags);
  await idlePass(["--resync", "1ms"]);
  const rounds = await repeat(runs, async () => {
    const floor = await measure(site, programs, [programs.floor]);
    if (!(Number(floor.stdout) >= 3 * size)) throw new Error(`the floor read only ${floor.stdout.trim()} objects`);
    await writeUnusedSources(site);
    return { floor, pass: await idlePass(), full: await idlePass(readsAll) };
  });
  const [pass, full] = [medianCost(rounds.map(({ pass }) => pass)), medianCost(rounds.map(({ full }) => full))];
  const against = (which: "pass" | "full"): number =>
    median(rounds.map((each) => each[which].seconds / each.floor.seconds));
  report.cost("Floor", medianCost(rounds.map(({ floor }) => floor)));
  report.cost("An idle pass", pass);
  report.cost("One that reads everything", full);
  report.line("That against the floor", `${against("full").toFixed(2)} times`);
  return { pass, full, ratio: against("pass") };
}
