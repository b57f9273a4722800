import { configMap, deployment } from "../../../test/support/objects.ts";
import type { Bench } from "../bench.ts";
import { editConfig, filler, optedIn, writeUnusedSources } from "../fleet.ts";
import { measure, medianCost, readsAll, reconcile, repeat } from "../measure.ts";
import { create, forRange, pathOf, startSite } from "../site.ts";

const [count, bytesEach] = [240, 100_000];
const sizeMB = (count * bytesEach) / 1e6;

/** What an idle pass reads beside large sources, and what the two ways of finding the changed ones cost by themselves. */
export async function marks({ programs, report, settings }: Bench): Promise<void> {
  const site = await startSite();
  for (const isApplied of [false, true]) {
    const namespace = isApplied ? "applied" : "created";
    report.heading(
      `marks: ${sizeMB} MB in ${count} ConfigMaps, ${isApplied ? "with" : "without"} a last-applied annotation`,
    );
    await site.api.post("/api/v1/namespaces", { metadata: { name: namespace } });
    await forRange(0, count, async (index) => {
      const source = configMap(`app-${index}`, filler(1, bytesEach));
      const annotations = { "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify(source) };
      await create(site, namespace, isApplied ? { ...source, metadata: { ...source.metadata, annotations } } : source);
      await create(
        site,
        namespace,
        deployment(`app-${index}`, { annotations: optedIn, envFrom: [`ConfigMap/app-${index}`] }),
      );
    });

    const pass = (outcome: string, flags: string[] = []) =>
      reconcile(site, programs, `${count} ${outcome}`, ["-n", namespace, ...flags]);
    await pass("adopted");
    await pass("current");
    const idle = medianCost(
      await repeat(settings.runs, () => writeUnusedSources(site, namespace).then(() => pass("current"))),
    );
    report.cost("An idle pass", idle);
    report.cost("One that reads everything", medianCost(await repeat(settings.runs, () => pass("current", readsAll))));

    const path = pathOf("ConfigMap", namespace);
    const ways = await repeat(settings.runs, async () => {
      const { metadata } = await site.api.get(`${path}?limit=1`);
      await editConfig(site, namespace, "app-0");
      const find = (...since: string[]) => measure(site, programs, [programs.changes, path, ...since]);
      return { list: await find(), watch: await find(metadata.resourceVersion) };
    });
    report.cost("Finding an edit: a metadata list", medianCost(ways.map(({ list }) => list)));
    report.cost("A metadata watch", medianCost(ways.map(({ watch }) => watch)));
  }
  await site.stop();
}
