import { existsSync, readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { basename, isAbsolute, join } from "node:path";
import pMap from "p-map";
import { groupBy } from "../../util/lists.ts";
import { deliveriesOf, sourcesOf } from "./delivery.ts";
import { type Manifest, nameIn } from "./manifest.ts";
import { objectsIn } from "./objects.ts";
import type { Reading } from "./read.ts";
import { helm, type Release, renderInto } from "./render.ts";
import { dig } from "./tree.ts";

/** Renders each chart once for every HelmRelease or Application among `objects` that installs it, else once by itself. */
export async function renderCharts(
  reading: Reading,
  charts: readonly string[],
  objects: readonly Manifest[],
): Promise<Manifest[]> {
  const { scope, options, found } = reading;
  const { root } = scope;
  const { helmValues } = options;
  const installable = charts.filter(
    (chart) => !/^type:\s*["']?library/m.test(readFileSync(join(chart, "Chart.yaml"), "utf8")),
  );
  if (helmValues === undefined) {
    const reason = "a chart: pipe `helm template` into `restamp stamp -`, or use the post-renderer";
    for (const chart of installable) found.unread.push({ where: nameIn(scope, chart), state: "left", reason });
    return [];
  }

  const deliveries = root === undefined ? [] : objects.flatMap((object) => deliveriesOf(object, root));
  const byChart = groupBy(deliveries, ({ folder }) => folder);
  const installs = installable.flatMap((folder) => {
    const given = helmValues.flatMap(
      (file) =>
        (!isAbsolute(file) && existsSync(join(folder, file)) ? join(folder, file) : options.valuesFile?.(file)) ?? [],
    );
    const alone: Release = { name: releaseName(folder), namespace: options.namespace, valueFiles: given };
    const releases = (byChart.get(folder) ?? []).flatMap(({ by, release }) =>
      release ? { by, release: { ...release, valueFiles: [...release.valueFiles, ...given] } } : [],
    );
    return (releases.length > 0 ? releases : [{ by: undefined, release: alone }]).map((install) => ({
      ...install,
      folder,
    }));
  });

  const rendered = await pMap(
    installs,
    ({ folder, release, by }) => {
      // Two clusters may install one chart under one name, and only what installs it tells them apart.
      const where = nameIn(scope, folder) + (by ? ` for ${by.where}` : "");
      return renderInto(found, scope, where, async () => {
        const output = await helm(folder, release, options);
        if (by && !sourcesOf(by).some((source) => dig(source, "chart"))) found.rendered.add(by.object);
        return objectsIn(output, { where, namespace: release.namespace, origin: { type: "chart", folder } });
      });
    },
    { concurrency: availableParallelism() },
  );
  return rendered.flat();
}

/** From Chart.yaml and not from the folder, which for a chart at the top of a repository is a temporary one. */
function releaseName(folder: string): string {
  const name = /^name:\s*["']?([\w.-]+)/m.exec(readFileSync(join(folder, "Chart.yaml"), "utf8"))?.[1];
  return (name ?? basename(folder)).toLowerCase().replaceAll("_", "-").slice(0, 53);
}
