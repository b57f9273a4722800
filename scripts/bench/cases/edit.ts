import { setTimeout as sleep } from "node:timers/promises";
import { configMap, deployment } from "../../../test/support/objects.ts";
import type { Bench } from "../bench.ts";
import { editConfig, filler, optedIn } from "../fleet.ts";
import { createRevision } from "../lived-in.ts";
import { Loop } from "../resident.ts";
import { Restarts } from "../restarts.ts";
import { create, forRange, startSite } from "../site.ts";

const edits = 4;

/** What one edit costs as its namespace grows. */
export async function edit({ programs, report }: Bench): Promise<void> {
  const site = await startSite();
  report.heading("edit: what the loop reads for one edit, up to its restart");
  const readFor = async (size: number): Promise<number> => {
    const namespace = `of-${size}`;
    await site.api.post("/api/v1/namespaces", { metadata: { name: namespace } });
    await forRange(0, size, async (index) => {
      const name = `app-${index}`;
      await create(site, namespace, configMap(name, filler(4, 512)));
      const owner = await create(
        site,
        namespace,
        deployment(name, { annotations: optedIn, envFrom: [`ConfigMap/${name}`] }),
      );
      await createRevision(site, owner, 1, 1);
    });
    const loop = await Loop.start(site, programs, ["-n", namespace, "--settle", "0s"]);
    const restarts = await Restarts.watch(site, size, namespace);
    await sleep(5000);
    const before = loop.usage().readMB;
    for (let index = 0; index < edits; index++) {
      await editConfig(site, namespace, `app-${index}`);
      await restarts.waitFor([`app-${index}`]);
      await sleep(2000);
    }
    const kB = ((loop.usage().readMB - before) * 1000) / edits;
    restarts.close();
    await loop.stop();
    return kB;
  };
  const small = await readFor(60);
  report.target("Read in a namespace of 60", small, 60, " kB");
  report.target("In one of 600, against that", (await readFor(600)) / small, 1.2, " times");
  await site.stop();
}
