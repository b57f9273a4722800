import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { Api } from "../../../test/support/control-plane/api.ts";
import type { Bench } from "../bench.ts";
import { editConfig } from "../fleet.ts";
import { createRevision } from "../lived-in.ts";
import { measure, median, medianCost, reconcile, repeat } from "../measure.ts";
import { startPeer } from "../peer.ts";
import { passesIn } from "../resident.ts";
import { Restarts } from "../restarts.ts";
import { allAvailable, createSharers, editAfterPods, shared } from "../sharers.ts";
import { countRequests, pathOf, type Site, startSite } from "../site.ts";

export async function fanOut(bench: Bench): Promise<void> {
  const { programs, report, settings } = bench;
  const count = bench.scaled(1000);
  const site = await startSite();
  report.heading(`fan-out: one ConfigMap shared by ${count} Deployments, no waves, no budget, Events on`);

  const pairs = await repeat(Math.min(settings.runs, 3), async (run) => {
    const namespace = `run-${run}`;
    const flags = ["--namespaces", namespace, "--max-rollouts=0", "--canary=0", "--soak=0s", "--settle=0s"];
    await createSharers(site, namespace, count, (owner) => createRevision(site, owner, 1, 1));
    await reconcile(site, programs, `${count} adopted`, flags);
    await editAfterPods(site, namespace);
    const pass = await reconcile(site, programs, `${count} restarted`, flags);
    const { items: events } = await site.api.get(pathOf("Event", namespace));
    if (events.length < count) throw new Error(`only ${events.length} Events were written`);
    return { pass, bare: await measure(site, programs, [programs.patches, namespace, String(count)]) };
  });
  report.cost("Bare patches", medianCost(pairs.map(({ bare }) => bare)));
  report.cost("Restamp", medianCost(pairs.map(({ pass }) => pass)));
  const ratios = pairs.map(({ pass, bare }) => pass.seconds / bare.seconds);
  report.target("Fan-out against bare patches", median(ratios), 3, " times");

  if (settings.peer) await peerFanOut(bench, site, "run-0", count);
  await site.stop();
}

/** The same change behind the default budget, with real controllers. */
export async function queue(bench: Bench): Promise<void> {
  const { programs, report } = bench;
  const [count, namespace] = [bench.scaled(1000), "queue"];
  const site = await startSite({ controllers: true });
  report.heading(`queue: reconcile --wait takes ${count} Deployments through the default budget`);

  await createSharers(site, namespace, count);
  await allAvailable(site, namespace);
  await reconcile(site, programs, `${count} adopted`);
  await editAfterPods(site, namespace);
  const metrics = join(programs.directory, "queue.prom");
  const flags = ["--wait", "--timeout", "30m", "--metrics-file", metrics];
  const watched = bareWatches(site, namespace);
  const cost = await reconcile(site, programs, `${count} restarted`, flags);
  const passes = passesIn(await readFile(metrics, "utf8"));
  report.cost("Restamp", cost);
  report.line("Passes", String(passes));
  report.line("Bare watches of the same rollouts", `${watched().toFixed(1)} MB read`);

  await site.stop();
}

async function peerFanOut(bench: Bench, site: Site, namespace: string, count: number): Promise<void> {
  const { peer } = await startPeer(bench, site);
  const restarts = await Restarts.watch(site, count, namespace);
  const before = { ...peer.usage(), ...(await countRequests(site)), at: performance.now() };
  await editConfig(site, namespace, shared);
  const names = Array.from({ length: count }, (_, index) => `app-${index}`);
  await restarts.waitFor(names, 600_000);
  const after = peer.usage();
  bench.report.cost("Reloader, already running", {
    ...after,
    seconds: (Math.max(...restarts.seenAt.values()) - before.at) / 1000,
    cpuSeconds: after.cpuSeconds - before.cpuSeconds,
    readMB: after.readMB - before.readMB,
    requests: (await countRequests(site)).all - before.all,
  });
  restarts.close();
  await peer.stop();
}

/** The floor of following rollouts. The function that it returns ends the watches, and gives the MB that they brought. */
function bareWatches({ endpoint }: Site, namespace: string): () => number {
  const api = new Api(endpoint);
  let bytes = 0;
  const follow = async (kind: string): Promise<void> => {
    for await (const event of api.watch(pathOf(kind, namespace))) bytes += JSON.stringify(event).length;
  };
  // Each ends with an error when the connection is closed.
  void Promise.allSettled(["Deployment", "ReplicaSet", "Pod"].map(follow));
  return () => (api.close(), bytes / 1e6);
}
