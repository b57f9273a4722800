import { setTimeout as sleep } from "node:timers/promises";
import { versionLabel } from "../../../src/core/model/pins.ts";
import { Sandbox } from "../../../test/support/namespace.ts";
import { installPins, untilPinsWork } from "../../../test/support/pins.ts";
import type { Bench } from "../bench.ts";
import { Fleet, placeOf } from "../fleet.ts";
import { createRevision } from "../lived-in.ts";
import { percentile, reconcile } from "../measure.ts";
import { startPeer } from "../peer.ts";
import { Loop, type Resident } from "../resident.ts";
import { delays, Restarts } from "../restarts.ts";
import { countRequests, create, forRange, startSite } from "../site.ts";

/** Long enough for the loop to follow its last rollouts to their end. */
const calmAfter = 7000;
const whileDown = 10;
const spacedEdits = 21;
const flags = ["--settle", "0s"];

export async function loop(bench: Bench): Promise<void> {
  const { programs, report, settings } = bench;
  const fleet = await bench.adoptedFleet();
  const restarts = await Restarts.watch(fleet.site, fleet.size);
  report.heading(`loop: restamp run ${flags.join(" ")} over ${fleet.size} workloads, five edits a second`);

  const running = await Loop.start(fleet.site, programs, flags);
  report.line("Restamp, first pass over", `${((performance.now() - running.startedAt) / 1000).toFixed(2)} s`);
  const passes = bench.scaled(1000);
  let early: number | undefined;
  const ours = await underEdits(bench, "Restamp", running, fleet, restarts, async () => {
    const made = await running.passes();
    if (made >= passes / 5) early ??= await running.liveMiB();
    return made < passes;
  });
  const late = await running.liveMiB();
  report.line(
    "Restamp, live heap",
    `${early!.toFixed(1)} MiB at pass ${passes / 5}, ${late.toFixed(1)} MiB at the end`,
  );
  report.target("Delay, p95", ours.p95, 500, " ms");
  report.target(`Growth over ${await running.passes()} passes`, late / early!, 1.1, " times");
  await running.stop();

  // Rollouts that still soak would keep the loop from being idle.
  await fleet.forgetEdits();
  report.target("Lists in three idle ticks", await listsWhileIdle(bench, fleet), 0);
  const restamp = () => Loop.start(fleet.site, programs, flags);
  report.target("Changes missed while down", await missedWhileDown(fleet, restarts, restamp), 0);
  if (settings.peer) {
    const reloader = async () => (await startPeer(bench, fleet.site)).peer;
    const peer = await reloader();
    const theirs = await underEdits(bench, "Reloader", peer, fleet, restarts, (writes) => writes < bench.scaled(200));
    report.target("Median delay against Reloader", ours.p50 / theirs.p50, 1.5, " times");
    report.target("Its p95", ours.p95 / theirs.p95, 2, " times");
    report.line("CPU for an edit against Reloader", `${(ours.cpuSeconds / theirs.cpuSeconds).toFixed(1)} times`);
    await peer.stop();
    report.line("Reloader, missed while down", `${await missedWhileDown(fleet, restarts, reloader)} of ${whileDown}`);
  }
  restarts.close();
  await fleet.forgetEdits();
}

/** Pins leave a version beside every ConfigMap, so they get a fleet of their own. */
export async function loopWithPins(bench: Bench): Promise<void> {
  const { programs, report, settings } = bench;
  const site = await startSite();
  const fleet = new Fleet(site, async (namespace, object) =>
    createRevision(site, await create(site, namespace, object), 1, 0, false),
  );
  await fleet.growTo(settings.workloads);
  const probe = await Sandbox.create(site.endpoint);
  await installPins(probe);
  await untilPinsWork(probe);
  await reconcile(site, programs, `${fleet.size} adopted`, ["--pin"]);
  const restarts = await Restarts.watch(site, fleet.size);
  let revision = 1;
  restarts.onRestart = (object) => createRevision(site, object, ++revision, 0, false);
  report.heading(`loop-pins: the same with --pin, over ${fleet.size} workloads`);

  const edits = bench.scaled(200);
  const running = await Loop.start(site, programs, [...flags, "--pin"]);
  const ours = await underEdits(bench, "Restamp", running, fleet, restarts, (writes) => writes < edits);
  await running.stop();
  const { items } = await site.api.metadataOf(`/api/v1/configmaps?labelSelector=${versionLabel}`);
  if (items.length !== fleet.size + spacedEdits + edits) throw new Error(`there are ${items.length} versions`);
  if (settings.peer) {
    const { peer } = await startPeer(bench, site);
    const theirs = await underEdits(bench, "Reloader", peer, fleet, restarts, (writes) => writes < edits);
    report.target("Median delay with pins against Reloader", ours.p50 / theirs.p50, 1.5, " times");
    await peer.stop();
  }
  restarts.close();
  await site.stop();
}

async function underEdits(
  { report }: Bench,
  who: string,
  running: Resident,
  fleet: Fleet,
  restarts: Restarts,
  goOn: Parameters<typeof delays>[2],
): Promise<{ p50: number; p95: number; cpuSeconds: number }> {
  // At this pace no edit waits behind the passes that follow the one before, so the delay is only its own requests.
  const alone = await delays(fleet, restarts, (writes) => writes < spacedEdits, 1);
  report.line(`${who}, one edit a second`, `median ${Math.round(percentile(alone, 0.5))} ms`);
  const before = { ...running.usage(), ...(await countRequests(fleet.site)) };
  const times = await delays(fleet, restarts, goOn);
  await sleep(calmAfter);
  const after = { ...running.usage(), ...(await countRequests(fleet.site)) };

  const [p50, p95, most] = [0.5, 0.95, 1].map((share) => Math.round(percentile(times, share)));
  const each = (field: "all" | "readMB" | "cpuSeconds"): number => (after[field] - before[field]) / times.length;
  report.line(`${who}, write to patch`, `median ${p50} ms, p95 ${p95} ms, longest ${most} ms, over ${times.length}`);
  report.line(
    `${who}, for each edit`,
    `${each("all").toFixed(1)} requests, ${each("readMB").toFixed(2)} MB read, ${(each("cpuSeconds") * 1000).toFixed(0)} ms of CPU`,
  );
  report.line(`${who}, memory`, `${after.residentMiB.toFixed(0)} MiB at rest, peak ${after.peakMiB.toFixed(0)} MiB`);
  return { p50: p50!, p95: p95!, cpuSeconds: each("cpuSeconds") };
}

async function missedWhileDown(fleet: Fleet, restarts: Restarts, start: () => Promise<Resident>): Promise<number> {
  restarts.seenAt.clear();
  await forRange(0, whileDown, (index) => fleet.edit(index));
  const running = await start();
  await sleep(calmAfter);
  await running.stop();
  return Array.from({ length: whileDown }, (_, index) => placeOf(index).name).filter(
    (name) => !restarts.seenAt.has(name),
  ).length;
}

async function listsWhileIdle({ programs }: Bench, { site }: Fleet): Promise<number> {
  const running = await Loop.start(site, programs, ["--schedule", "*/2 * * * * *"]);
  await sleep(calmAfter);
  const [before, passes] = [await countRequests(site), await running.passes()];
  while ((await running.passes()) < passes + 3) await sleep(500);
  const after = await countRequests(site);
  await running.stop();
  return after.lists + after.secretLists - before.lists - before.secretLists;
}
