import { dirname, sep } from "node:path";
import type { Deployer, Manifest, Origin } from "../repo/manifests/manifest.ts";
import { groupBy } from "../util/lists.ts";

// A repository may hold several clusters, each with a `shop/web` and a `shop/config`. Which config belongs to which
// workload is decided by how many names their locations share: folder names, and the objects that deploy them.

export type Location = Pick<Manifest, "where" | "namespace" | "deployer"> & { origin: Pick<Origin, "type"> };

const knownNames = new WeakMap<Location, Set<string>>();

function folderOf({ where, origin }: Location): string {
  return origin.type === "file" ? dirname(where) : where;
}

function namesOf(location: Location): Set<string> {
  if (!knownNames.has(location)) {
    const { deployer } = location;
    const folders = folderOf(location).split(sep);
    const above = deployer ? [...deployer.lineage, `cluster ${deployer.cluster}`] : [];
    knownNames.set(location, new Set([...folders, ...above]));
  }
  return knownNames.get(location)!;
}

/** The file or the build that a manifest comes from. One file that is deployed twice is two places. */
export function placeOf({ where, deployer }: Location): string {
  return deployer ? `${where} ${deployer.lineage.at(-1)}` : where;
}

/** The number of names that two locations share, minus a thousandth for each name that only one has. */
export function closeness(a: Location, b: Location): number {
  if (placeOf(a) === placeOf(b)) return Infinity;
  const [ours, theirs] = [namesOf(a), namesOf(b)];
  const shared = [...ours].filter((name) => theirs.has(name)).length;
  return shared - (ours.size + theirs.size - 2 * shared) / 1000;
}

/** A cluster's name and its URL may mean the same cluster, so only two names or two URLs prove a difference. */
export function areApart(a: Deployer | undefined, b: Deployer | undefined): boolean {
  if (!a?.hasDestination || !b?.hasDestination) return false;
  return a.cluster !== b.cluster && a.cluster.includes("://") === b.cluster.includes("://");
}

/** A folder that was renamed looks the same as one cluster's removed and another's added, unless a deployer tells. */
export function mayBeAnotherCluster(old: Location, now: Location): boolean {
  return old.deployer && now.deployer ? old.deployer.cluster !== now.deployer.cluster : folderOf(old) !== folderOf(now);
}

/** Finds the items that are closest to a location, usually without looking at the others. */
export class LocationIndex<T extends { manifest: Location }> {
  readonly items: readonly T[];
  private readonly byPlace: Map<string, T[]>;
  private readonly byName: Map<string, { item: T }[]>;
  private readonly positions: Map<T, number>;

  constructor(items: readonly T[]) {
    this.items = items;
    this.positions = new Map(items.map((item, index) => [item, index]));
    this.byPlace = groupBy(items, ({ manifest }) => placeOf(manifest));
    const pairs = items.flatMap((item) => [...namesOf(item.manifest)].map((name) => ({ name, item })));
    this.byName = groupBy(pairs, ({ name }) => name);
  }

  /** The accepted items that tie for closest, in their original order. */
  closest(to: Location, accepts: (item: T) => boolean = () => true): T[] {
    let [best, tied] = [-Infinity, new Set<T>()];
    const consider = (item: T): void => {
      const score = closeness(item.manifest, to);
      if (score < best || !accepts(item)) return;
      if (score > best) [best, tied] = [score, new Set()];
      tied.add(item);
    };
    this.byPlace.get(placeOf(to))?.forEach(consider);
    // The rarest names go first. An item that has none of those so far can share only the names that are left.
    const lists = [...namesOf(to)].map((name) => this.byName.get(name) ?? []).sort((a, b) => a.length - b.length);
    for (const [index, list] of lists.entries()) {
      if (Math.ceil(best) > lists.length - index) break;
      for (const { item } of list) consider(item);
    }
    if (best <= 0) this.items.forEach(consider);
    return [...tied].sort((a, b) => this.positions.get(a)! - this.positions.get(b)!);
  }
}

/** The copies of one workload, which have the same kind, namespace and name. */
export class Copies {
  private readonly count: number;
  private readonly index: LocationIndex<{ manifest: Location }>;
  private readonly mostShared = new Map<Location, number>();

  constructor(locations: readonly Location[]) {
    this.count = locations.length;
    this.index = new LocationIndex(locations.map((manifest) => ({ manifest })));
  }

  /** A source that shares more names with another copy belongs to that copy's cluster. */
  mayUse(workload: Location, source: Location): boolean {
    if (areApart(workload.deployer, source.deployer)) return false;
    if (this.count <= 1) return true;
    if (!this.mostShared.has(source)) {
      const [closest] = this.index.closest(source, ({ manifest }) => !areApart(manifest.deployer, source.deployer));
      this.mostShared.set(source, closest ? Math.ceil(closeness(closest.manifest, source)) : 0);
    }
    return Math.ceil(closeness(workload, source)) >= this.mostShared.get(source)!;
  }
}
