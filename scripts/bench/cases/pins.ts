import { setTimeout as sleep } from "node:timers/promises";
import { Sandbox } from "../../../test/support/namespace.ts";
import { installPins, untilPinsWork } from "../../../test/support/pins.ts";
import type { Bench } from "../bench.ts";
import { Exposure } from "../exposure.ts";
import { startPeer } from "../peer.ts";
import { Loop } from "../resident.ts";
import { allAvailable, createSharers, shared } from "../sharers.ts";
import { forRange, pathOf, type Site, startSite } from "../site.ts";

const consumers = 50;
const badValue = "crash-after-12s";
/** By then the canary has started, and has not yet crashed. */
const drainAfter = 8000;
/** The watch goes on after a recovery, so that a relapse counts. */
const watchedFor = 90_000;

interface Aftermath {
  /** The workloads in which any container started with the bad value. */
  ranIt: number;
  /** The workloads that do not serve a good value at the end. */
  down: number;
  /** From the edit until the last time that all came to serve a good value, or `Infinity`. */
  seconds: number;
}

export async function pins(bench: Bench): Promise<void> {
  const { programs, report, settings } = bench;
  const site = await startSite({ controllers: true });
  const probe = await Sandbox.create(site.endpoint);
  await installPins(probe);
  await untilPinsWork(probe);
  report.heading(`pins: ${consumers} Deployments share a ConfigMap, and half their pods are drained after a bad edit`);
  const describe = ({ ranIt, down, seconds }: Aftermath): string =>
    `${ranIt} ran it, and ${down > 0 ? `${down} are broken after ${watchedFor / 1000} s` : `all serve after ${seconds.toFixed(1)} s`}`;

  const pinned = await badEditAndDrain(site, "pinned", () => Loop.start(site, programs, ["-n", "pinned", "--pin"]));
  report.target("Workloads that ever ran it", pinned.ranIt, 1);
  report.target("Until all serve again", pinned.seconds, 60, " s");
  const halted = await badEditAndDrain(site, "halted", () => Loop.start(site, programs, ["-n", "halted"]));
  report.line("Restamp without --pin", describe(halted));
  if (settings.peer) {
    const peer = await badEditAndDrain(site, "peer", async () => (await startPeer(bench, site)).peer);
    report.line("Reloader", describe(peer));
  }
  await site.stop();
}

async function badEditAndDrain(
  site: Site,
  namespace: string,
  start: () => Promise<{ stop(): Promise<void> }>,
): Promise<Aftermath> {
  await createSharers(site, namespace, consumers);
  await allAvailable(site, namespace);
  const running = await start();
  const exposure = new Exposure(site, namespace, `ConfigMap/${shared}`, badValue);
  await sleep(2000);

  const began = performance.now();
  await site.api.patch(pathOf("ConfigMap", namespace, shared), { data: { KEY_0: badValue } });
  await sleep(drainAfter);
  await drainHalf(site, namespace);
  await sleep(began + watchedFor - performance.now());
  const { ranIt, serving, changedAt } = exposure.close();
  await running.stop();
  await site.api.delete(pathOf("Deployment", namespace));
  if (ranIt === 0) throw new Error(`no workload in ${namespace} was given the edit`);
  const down = consumers - serving;
  return { ranIt, down, seconds: down > 0 ? Infinity : (changedAt - began) / 1000 };
}

/** Removes the pods of every other workload. */
function drainHalf({ api }: Site, namespace: string): Promise<void> {
  return forRange(0, consumers / 2, (nth) =>
    api.delete(`${pathOf("Pod", namespace)}?labelSelector=app%3Dapp-${2 * nth + 1}`),
  );
}
