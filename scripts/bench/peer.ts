import { setTimeout as sleep } from "node:timers/promises";
import { configMap, deployment, secret } from "../../test/support/objects.ts";
import type { Bench } from "./bench.ts";
import { filler, type Fleet, optedIn } from "./fleet.ts";
import { type Cost, environmentFor, medianCost, repeat } from "./measure.ts";
import { Resident } from "./resident.ts";
import { Restarts } from "./restarts.ts";
import { countRequests, create, pathOf, type Site } from "./site.ts";

const canaries = { ConfigMap: "config-canary", Secret: "secret-canary" };
const startsWithin = 120_000;

/**
 * Starts Reloader, and answers once it has acted on both a ConfigMap and a Secret. Nothing else tells that its caches
 * are full, so two canaries are edited until it does.
 */
export async function startPeer({ settings, programs }: Bench, site: Site): Promise<{ peer: Resident; start: Cost }> {
  for (const [kind, name] of Object.entries(canaries)) {
    await create(site, "default", (kind === "Secret" ? secret : configMap)(name, filler(1, 4)));
    await create(site, "default", deployment(name, { annotations: optedIn, envFrom: [`${kind}/${name}`] }));
  }
  const restarts = await Restarts.watch(site, 2, "default");
  const before = await countRequests(site);
  const peer = new Resident(settings.peer!, [], environmentFor(site, programs));
  while (restarts.seenAt.size < 2) {
    if (performance.now() - peer.startedAt > startsWithin) throw new Error(`${settings.peer} restarted nothing`);
    for (const [kind, name] of Object.entries(canaries)) {
      if (!restarts.seenAt.has(name)) await site.api.patch(pathOf(kind, "default", name), { data: filler(1, 16) });
    }
    await sleep(100);
  }
  const seconds = (Math.max(...restarts.seenAt.values()) - peer.startedAt) / 1000;
  const start = { ...peer.usage(), seconds, requests: (await countRequests(site)).all - before.all };
  restarts.close();
  for (const [kind, name] of Object.entries(canaries)) {
    await site.api.delete(pathOf("Deployment", "default", name));
    await site.api.delete(pathOf(kind, "default", name));
  }
  return { peer, start };
}

export async function peerAtRest(bench: Bench, { site, size }: Fleet): Promise<void> {
  const runs = size > bench.settings.workloads ? 1 : Math.min(bench.settings.runs, 3);
  const starts = await repeat(runs, async () => {
    const { peer, start } = await startPeer(bench, site);
    await peer.stop();
    return start;
  });
  bench.report.cost("Reloader, until it acts", medianCost(starts));
}
