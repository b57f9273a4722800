import { setTimeout as sleep } from "node:timers/promises";
import type { Bench } from "../bench.ts";
import { Fleet } from "../fleet.ts";
import { createLivedIn } from "../lived-in.ts";
import { measure, reconcile } from "../measure.ts";
import { startPeer } from "../peer.ts";
import { note } from "../report.ts";
import { Loop, shippedLimitMiB } from "../resident.ts";
import { forRange, pathOf, startSite } from "../site.ts";
import { besideTheFloor } from "./passes.ts";

/** Both programs get this long to give back what they needed to start. */
const restFor = 45_000;

export function livedIn(bench: Bench): Promise<void> {
  return measureLivedIn(bench, "lived-in", bench.scaled(1000), standingQueue);
}

export function livedInTenfold(bench: Bench): Promise<void> {
  return measureLivedIn(bench, "lived-in-tenfold", bench.scaled(10_000));
}

async function measureLivedIn(bench: Bench, name: string, size: number, then?: typeof standingQueue): Promise<void> {
  const { programs, report, settings } = bench;
  const site = await startSite();
  const fleet = new Fleet(site, (namespace, object) => createLivedIn(site, namespace, object));
  note(`creating ${size} lived-in workloads`);
  await fleet.growTo(size);
  await fleet.addHelmReleases(bench.scaled(2000));
  const one = await site.api.get(pathOf("Deployment", "team-0", "app-0"));
  report.heading(
    `${name}: ${size} Deployments of ${(JSON.stringify(one).length / 1000).toFixed(1)} KB, each with 3 pods and 11 ReplicaSets`,
  );
  const first = await reconcile(site, programs, `${size} adopted`);
  report.cost("First pass, which stamps them", first);
  const { full, ratio } = await besideTheFloor(bench, fleet, Math.min(settings.runs, then ? 5 : 3));
  report.target(`Idle time against the floor, ${name}`, ratio, 1, " times");

  const loop = await Loop.start(site, programs, []);
  await sleep(restFor);
  const [{ residentMiB, peakMiB }, liveMiB] = [loop.usage(), await loop.liveMiB()];
  await loop.stop();
  report.line("Restamp, the loop", `${residentMiB.toFixed(0)} MiB at rest, ${liveMiB.toFixed(0)} MiB live`);
  report.target(`Highest peak, ${name}`, Math.max(peakMiB, first.peakMiB), shippedLimitMiB * 0.75, " MiB");
  if (settings.peer) {
    const { peer } = await startPeer(bench, site);
    await sleep(restFor);
    const usage = peer.usage();
    await peer.stop();
    report.line("Reloader", `${usage.residentMiB.toFixed(0)} MiB at rest, peak ${usage.peakMiB.toFixed(0)} MiB`);
    report.target(`Memory against Reloader, ${name}`, residentMiB / usage.residentMiB, 0.25, " times");
  }
  await then?.(bench, fleet, full.readMB);
  await site.stop();
}

/** Every workload has a restart waiting behind a freeze. */
async function standingQueue({ programs, report }: Bench, fleet: Fleet, fullMB: number): Promise<void> {
  const { site, size } = fleet;
  await measure(site, programs, [programs.restamp, "freeze", "--reason", "benchmark"]);
  await forRange(0, size, (index) => fleet.edit(index));
  await reconcile(site, programs, `${size} deferred`, ["--settle", "0s"]);
  const cost = await reconcile(site, programs, `${size} deferred`, ["--settle", "0s"]);
  report.cost("A queue that stands still", cost);
  report.target("Its bytes against a full read", cost.readMB / fullMB, 1.1, " times");
}
