import { existsSync, readFileSync, statSync } from "node:fs";
import { availableParallelism } from "node:os";
import { basename, isAbsolute, join, sep } from "node:path";
import pMap from "p-map";
import { UsageError } from "../../util/errors.ts";
import { groupBy } from "../../util/lists.ts";
import { abridged } from "../../util/text.ts";
import { readText, tooLarge } from "./files.ts";
import { type Kustomization, Kustomizations } from "./kustomization.ts";
import { type Manifest, type Manifests, nameIn, type Scope } from "./manifest.ts";
import { objectsIn, objectsOrReason } from "./objects.ts";
import { helm, kustomize, type Release, renderInto, type Tools } from "./render.ts";
import { sourcesOf, type Sync, syncsOf, withSyncNamespaces } from "./syncs.ts";
import { limits, ManifestError } from "./syntax.ts";
import { dig } from "./tree.ts";
import { type Listing, walk } from "./walk.ts";

export interface ReadOptions extends Tools {
  /** For objects that nothing gives one. */
  namespace: string;
  /** Leaves kustomizations with a remote base or chart unbuilt. */
  offline?: boolean;
  /** Also reads the folders outside the scope that Flux Kustomizations, HelmReleases and Applications deploy. */
  follow?: boolean;
  /** Local charts are rendered only if this is given. Each file is looked for in the chart first. */
  helmValues?: readonly string[];
  /** Finds a values file that a chart does not have. */
  valuesFile?: (name: string) => string | undefined;
}

interface ReadContext {
  scope: Scope;
  options: ReadOptions;
  found: Manifests;
}

/** Reads plain files, builds overlays and renders charts. What cannot be read is listed, and hides nothing else. */
export async function readManifests(scope: Scope, options: ReadOptions): Promise<Manifests> {
  const found = noManifests();
  const context = { scope, options, found };
  const { root } = scope;
  const kustomizations = new Kustomizations(scope, (error) => noteBroken(found, error));
  const seen = new Set<string>();
  const batches: Manifest[][] = [];
  const syncs: Sync[] = [];
  const charts: string[] = [];

  for (let paths = scope.paths; paths.length > 0;) {
    const listing = walk(paths, [root ?? [], scope.paths].flat(), seen);
    noteUnlisted(context, listing);
    const here = listing.kustomizations.flatMap((folder) => kustomizations.at(folder) ?? []);
    const { ownsFile, ownsChart } = kustomizations.ownership(here);
    const plain = listing.files.filter((file) => paths.includes(file) || !ownsFile(file));
    const built = await pMap(kustomizations.overlays(here), (top) => build(context, top, kustomizations), {
      concurrency: availableParallelism(),
    });
    const objects = [...plain.flatMap((file) => readFile(context, file)), ...built.flat()];

    batches.push(objects);
    charts.push(...listing.charts.filter((chart) => !ownsChart(chart)));
    if (root !== undefined) syncs.push(...objects.flatMap((object) => syncsOf(object, root)));
    paths = options.follow ? syncs.map(({ folder }) => folder).filter((folder) => !seen.has(folder)) : [];
  }

  for (const folder of new Set(syncs.map(({ folder }) => folder).filter((folder) => !seen.has(folder)))) {
    found.unread.push({
      where: nameIn(scope, folder),
      state: "left",
      reason: "deployed from here, but outside the given paths",
    });
  }
  const synced = withSyncNamespaces(batches.flat(), syncs, (folder) => kustomizations.at(folder) !== undefined);
  found.objects = [...synced, ...(await renderCharts(context, charts, synced))];
  found.unread.sort((a, b) => a.where.localeCompare(b.where));
  return found;
}

export function noManifests(): Manifests {
  return { objects: [], unread: [], skipped: [], rendered: new Set() };
}

/** For commands that must stop at a broken file. */
export function refuseBroken({ unread }: Pick<Manifests, "unread">, folder = "."): void {
  const [first, ...others] = unread.filter(({ state }) => state === "broken");
  const more = others.length > 0 ? ` (also broken: ${abridged(others.map(({ where }) => where))})` : "";
  if (first) throw new UsageError((folder === "." ? "" : join(folder, sep)) + first.reason + more);
}

function readFile({ scope, options, found }: ReadContext, file: string): Manifest[] {
  const where = nameIn(scope, file);
  const isNamed = scope.paths.includes(file);
  const skip = (reason: string, text = ""): [] => {
    found.skipped.push({ where, reason, text });
    return [];
  };
  try {
    // Data dumps are JSON. A manifest of that size would be YAML, or named on the command line.
    if (!isNamed && file.endsWith(".json") && statSync(file).size > limits.fileBytes) return skip(tooLarge);
    const { text } = readText(file, where);
    const objects = objectsOrReason(text, { where, file, namespace: options.namespace }, isNamed);
    return typeof objects === "string" ? skip(objects, text) : objects;
  } catch (error) {
    if (!(error instanceof ManifestError)) throw error;
    noteBroken(found, error);
    return [];
  }
}

async function build(context: ReadContext, top: Kustomization, kustomizations: Kustomizations): Promise<Manifest[]> {
  const { scope, options, found } = context;
  const { folder, file } = top;
  const where = nameIn(scope, folder);
  if (options.offline && [...kustomizations.layers(top)].some(({ isRemote }) => isRemote)) {
    found.unread.push({ where, state: "left", reason: "has a remote base or chart, and --offline is set" });
    return [];
  }
  const origin = { type: "overlay", folder, file } as const;
  return renderInto(found, scope, where, async () =>
    objectsIn(await kustomize(folder, options), { where, namespace: options.namespace, origin }),
  );
}

function noteBroken(found: Manifests, { file, message }: ManifestError): void {
  found.unread.push({ where: file, state: "broken", reason: message });
}

function noteUnlisted({ scope, found }: ReadContext, { links, unreadable }: Listing): void {
  for (const link of links) {
    found.unread.push({ where: nameIn(scope, link), state: "left", reason: "a link that leads out of the tree" });
  }
  for (const { folder, code } of unreadable) {
    found.unread.push({ where: nameIn(scope, folder), state: "failed", reason: `cannot be listed (${code})` });
  }
}

/** Renders each chart once for every HelmRelease or Application among `objects` that installs it, else once by itself. */
async function renderCharts(
  context: ReadContext,
  charts: readonly string[],
  objects: readonly Manifest[],
): Promise<Manifest[]> {
  const { scope, options, found } = context;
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

  const syncs = root === undefined ? [] : objects.flatMap((object) => syncsOf(object, root));
  const byChart = groupBy(syncs, ({ folder }) => folder);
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
      // Two clusters may install one chart under one name, so the name includes the file that installs it.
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
