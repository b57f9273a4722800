import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../../../test/support/eventually.ts";
import type { KubeObject } from "../../../test/support/objects.ts";
import { isReady } from "../../../test/support/rollout.ts";
import type { Bench } from "../bench.ts";
import { startPeer } from "../peer.ts";
import { Loop } from "../resident.ts";
import { allAvailable, createSharers, shared } from "../sharers.ts";
import { pathOf, type Site, startSite } from "../site.ts";

const consumers = 50;
const [defaultSoak, defaultSettle] = [30, 3];
/** Longer than it takes either program to act, the app to crash and a soak to pass. */
const watchedFor = 60_000;

export async function canary(bench: Bench): Promise<void> {
  const { programs, report, settings } = bench;
  const site = await startSite({ controllers: true });
  report.heading(`canary: ${consumers} Deployments share a ConfigMap, with default flags and real controllers`);

  const unpaced = await goodAndBad(
    site,
    "unpaced",
    () => Loop.start(site, programs, ["-n", "unpaced", "--canary", "0", "--soak", "0s", "--settle", "0s"]),
    false,
  );
  const paced = await goodAndBad(site, "paced", () => Loop.start(site, programs, ["-n", "paced"]));
  report.line("Restamp, the rollouts alone", `${unpaced.seconds.toFixed(1)} s`);
  report.target(
    "A good edit reaches all",
    paced.seconds,
    Math.round(4 * defaultSoak + defaultSettle + unpaced.seconds),
    " s",
  );
  report.target("Workloads broken by a bad edit", paced.broken, 1);
  if (settings.peer) {
    const { seconds, broken } = await goodAndBad(site, "peer", async () => (await startPeer(bench, site)).peer);
    report.line("Reloader", `a good edit reaches all in ${seconds.toFixed(1)} s, and a bad one breaks ${broken}`);
  }
  await site.stop();
}

async function goodAndBad(
  site: Site,
  namespace: string,
  start: () => Promise<{ stop(): Promise<void> }>,
  triesBad = true,
): Promise<{ seconds: number; broken: number }> {
  const pods = async (): Promise<KubeObject[]> => (await site.api.get(pathOf("Pod", namespace))).items;
  const edit = (value: string): Promise<unknown> =>
    site.api.patch(pathOf("ConfigMap", namespace, shared), { data: { KEY_0: value } });
  await createSharers(site, namespace, consumers);
  await allAvailable(site, namespace);
  const running = await start();
  const old = new Set((await pods()).map(({ metadata }) => metadata.uid));
  await sleep(2000);

  const began = performance.now();
  await edit("good");
  const allReplaced = async (): Promise<void> => {
    await sleep(250);
    const now = await pods();
    if (now.length < consumers || now.some((pod) => old.has(pod.metadata.uid) || !isReady(pod)))
      throw new Error("old pods remain");
  };
  await eventually(allReplaced, { timeout: 600_000 });
  const seconds = (performance.now() - began) / 1000;

  if (triesBad) {
    await sleep(defaultSoak * 1000 + 2000);
    await edit("crash-after-12s");
    await sleep(watchedFor);
  }
  const crashed = (await pods()).filter(({ status }) => status.containerStatuses?.[0].restartCount > 0);
  await running.stop();
  await site.api.delete(pathOf("Deployment", namespace));
  return { seconds, broken: new Set(crashed.map(({ metadata }) => metadata.labels.app)).size };
}
