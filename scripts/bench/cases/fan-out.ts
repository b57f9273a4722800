import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { KubeObject } from "../../../test/support/control-plane/api.ts";
import { eventually } from "../../../test/support/eventually.ts";
import { configMap, deployment } from "../../../test/support/objects.ts";
import type { Bench } from "../bench.ts";
import { editConfig, filler, optedIn } from "../fleet.ts";
import { measure, median, medianCost, reconcile, repeat } from "../measure.ts";
import { startPeer } from "../peer.ts";
import { passesIn } from "../resident.ts";
import { Restarts } from "../restarts.ts";
import { countRequests, create, forRange, pathOf, type Site, startSite } from "../site.ts";

const shared = "shared";

export async function fanOut(bench: Bench): Promise<void> {
  const { programs, report, settings } = bench;
  const count = bench.scaled(1000);
  const site = await startSite();
  report.heading(`fan-out: one ConfigMap shared by ${count} Deployments, no budget, Events on`);

  const pairs = await repeat(Math.min(settings.runs, 3), async (run) => {
    const namespace = `run-${run}`;
    const flags = ["--namespaces", namespace, "--max-rollouts", "0", "--settle", "0s"];
    await createSharers(site, namespace, count, (owner) => createPod(site, owner));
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

/** The same change behind the default budget, with real controllers. It has no target. */
export async function queue(bench: Bench): Promise<void> {
  const { programs, report } = bench;
  const [count, namespace] = [bench.scaled(1000), "queue"];
  const site = await startSite({ controllers: true });
  report.heading(`queue: reconcile --wait takes ${count} Deployments through the default budget`);

  await createSharers(site, namespace, count);
  const allReady = async (): Promise<void> => {
    await sleep(1000);
    const { items } = await site.api.get(pathOf("Deployment", namespace));
    if (!items.every(({ status }: KubeObject) => status.availableReplicas)) throw new Error("not all pods are ready");
  };
  await eventually(allReady, { timeout: 300_000 });
  await reconcile(site, programs, `${count} adopted`);
  await editAfterPods(site, namespace);
  const metrics = join(programs.directory, "queue.prom");
  const flags = ["--wait", "--timeout", "30m", "--metrics-file", metrics];
  const cost = await reconcile(site, programs, `${count} restarted`, flags);
  const passes = passesIn(await readFile(metrics, "utf8"));
  report.cost("Restamp", cost);
  const [cpuSeconds, readMB] = [cost.cpuSeconds / passes, cost.readMB / passes];
  report.line(`Each of its ${passes} passes`, `${cpuSeconds.toFixed(2)} s of CPU, ${readMB.toFixed(1)} MB read`);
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

async function createSharers(
  site: Site,
  namespace: string,
  count: number,
  then?: (created: KubeObject) => Promise<void>,
): Promise<void> {
  await site.api.post("/api/v1/namespaces", { metadata: { name: namespace } });
  await create(site, namespace, configMap(shared, filler(4, 512)));
  const options = { annotations: optedIn, envFrom: [`ConfigMap/${shared}`] };
  await forRange(0, count, async (index) => {
    const created = await create(site, namespace, deployment(`app-${index}`, options));
    await then?.(created);
  });
}

/** A pass reads the ReplicaSet and the pod of each workload that it restarts, and that is part of its cost. */
async function createPod(site: Site, owner: KubeObject): Promise<void> {
  const { namespace, name } = owner.metadata;
  const { selector, template } = owner.spec;
  const ownedBy = ({ apiVersion, kind, metadata: { uid } }: KubeObject) => ({
    name,
    labels: template.metadata.labels,
    ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
  });
  const replicaSet = { apiVersion: "apps/v1", kind: "ReplicaSet", metadata: ownedBy(owner) };
  const created = await create(site, namespace, { ...replicaSet, spec: { selector, template } });
  await create(site, namespace, { apiVersion: "v1", kind: "Pod", metadata: ownedBy(created), spec: template.spec });
}

/** Times are in whole seconds, and a pod of the write's own second might already have the config. */
async function editAfterPods(site: Site, namespace: string): Promise<void> {
  await sleep(1000);
  await editConfig(site, namespace, shared);
}
