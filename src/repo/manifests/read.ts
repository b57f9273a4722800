import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join, sep } from "node:path";
import { setImmediate } from "node:timers/promises";
import pMap from "p-map";
import { UsageError } from "../../util/errors.ts";
import { abridged } from "../../util/text.ts";
import { type Kustomization, Kustomizations } from "./kustomization.ts";
import { type Manifest, type Manifests, nameIn, type Scope } from "./manifest.ts";
import { objectsIn, readFile } from "./objects.ts";
import { kustomize, renderInto, type Tools } from "./render.ts";
import { type Sync, syncsOf, withSyncNamespaces } from "./syncs.ts";
import type { ManifestError } from "./syntax.ts";
import { isLibraryChart, type Listing, walk } from "./walk.ts";

export interface ReadOptions extends Tools {
  /** For objects that nothing gives one. */
  namespace: string;
  /** Leaves kustomizations with a remote base or chart unbuilt. */
  offline?: boolean;
  /** Also reads the folders outside the scope that Flux Kustomizations, HelmReleases and Applications deploy. */
  follow?: boolean;
}

interface ReadContext {
  scope: Scope;
  options: ReadOptions;
  found: Manifests;
}

/** Reads plain files and builds overlays, for editing. What cannot be read is listed, and hides nothing else. */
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
    const listing = walk(paths, [root ?? [], scope.paths].flat(), { seen });
    noteUnlisted(context, listing);
    const here = listing.kustomizations.flatMap((folder) => kustomizations.at(folder) ?? []);
    const { ownsFile, ownsChart } = kustomizations.ownership(here);
    const plain = listing.files.filter((file) => paths.includes(file) || !ownsFile(file));
    const built = await pMap(kustomizations.overlays(here), (top) => build(context, top, kustomizations), {
      concurrency: availableParallelism(),
    });
    const objects = [...(await readFiles(context, plain)), ...built.flat()];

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
  for (const chart of charts.filter((chart) => !isLibraryChart(readFileSync(join(chart, "Chart.yaml"), "utf8")))) {
    const reason = "a chart: pipe `helm template` into `restamp stamp -`, or use the post-renderer";
    found.unread.push({ where: nameIn(scope, chart), state: "left", reason });
  }
  found.objects = withSyncNamespaces(batches.flat(), syncs, (folder) => kustomizations.at(folder) !== undefined);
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

/** Parsing blocks the event loop, so it gets a turn before each file, in which a signal can be handled. */
async function readFiles({ scope, options, found }: ReadContext, files: string[]): Promise<Manifest[]> {
  const batches: Manifest[][] = [];
  for (const file of files) {
    await setImmediate();
    options.signal?.throwIfAborted();
    const context = { where: nameIn(scope, file), namespace: options.namespace };
    const { objects, unread = [], skipped = [] } = readFile(file, context, scope.paths.includes(file));
    batches.push(objects);
    found.unread.push(...unread);
    found.skipped.push(...skipped);
  }
  return batches.flat();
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
