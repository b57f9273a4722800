import { configMap, deployment, secret } from "../../../test/support/objects.ts";
import type { Bench } from "../bench.ts";
import { filler, optedIn, writeUnusedSources } from "../fleet.ts";
import { readsAll, reconcile } from "../measure.ts";
import { shippedLimitMiB } from "../resident.ts";
import { create, forRange, pathOf, startSite } from "../site.ts";

const namespace = "default";
/** Up to this many sources are fetched by name, and more are listed. */
const fetchedByName = 200;
const sizeMB = 300 * 1 + 160 * 0.75;

export async function largeSources({ programs, report }: Bench): Promise<void> {
  const site = await startSite();
  const consume = (name: string, kind: string): Promise<unknown> =>
    create(site, namespace, deployment(name, { annotations: optedIn, envFrom: [`${kind}/${name}`] }));
  const addSmall = async (index: number): Promise<void> => {
    await create(site, namespace, configMap(`small-${index}`, filler(1, 512)));
    await consume(`small-${index}`, "ConfigMap");
  };
  report.heading("large-sources: 300 ConfigMaps of 1 MB and 160 Secrets of 750 kB");
  await forRange(0, 300, (index) => create(site, namespace, configMap(`large-${index}`, filler(1, 1_000_000))));
  await forRange(0, 160, (index) => create(site, namespace, secret(`secret-${index}`, filler(1, 750_000))));

  await forRange(0, fetchedByName, addSmall);
  await reconcile(site, programs, `${fetchedByName} adopted`);
  report.cost(
    `Unused, beside ${fetchedByName} small ones`,
    await reconcile(site, programs, `${fetchedByName} current`, readsAll),
  );
  await site.api.delete(pathOf("Deployment", namespace));
  await forRange(0, fetchedByName, (index) => consume(`small-${index}`, "ConfigMap"));
  await addSmall(fetchedByName);
  await reconcile(site, programs, `${fetchedByName + 1} adopted`);
  const beyond = await reconcile(site, programs, `${fetchedByName + 1} current`, readsAll);
  report.cost(`Beside ${fetchedByName + 1}`, beyond);
  report.target("Read beside unused large sources", beyond.readMB, 30, " MB");

  await site.api.delete(pathOf("Deployment", namespace));
  await forRange(0, 300, (index) => consume(`large-${index}`, "ConfigMap"));
  await forRange(0, 160, (index) => consume(`secret-${index}`, "Secret"));
  const inUse = await reconcile(site, programs, "460 adopted");
  report.cost("All in use", inUse);
  report.target("Peak memory with large sources", inUse.peakMiB, shippedLimitMiB / 2, " MiB");
  await reconcile(site, programs, "460 current");
  await writeUnusedSources(site);
  const idle = await reconcile(site, programs, "460 current");
  report.cost("An idle pass over them", idle);
  report.target("Its bytes against their size", idle.readMB / sizeMB, 1 / 20, " times");
  await site.stop();
}
