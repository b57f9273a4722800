import { basename, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { isInside } from "../manifests/files.ts";
import type { Manifest } from "../manifests/manifest.ts";
import type { Node, Pair } from "./graph.ts";
import { isPlainlyNoInput } from "./untraced.ts";

// Flux does not deploy every change at once. It holds one back while an object is suspended, and a chart's files until
// the chart has a new version.

export interface Delay {
  /** Completes "when …". */
  until: string;
  /** Another part of the change to the same build is deployed at once. */
  isPartial: boolean;
}

/** Tells what keeps the change to a manifest from reaching the cluster. */
export function delayFinder(pairs: Pair[]): (manifest: Manifest) => Delay | undefined {
  const byId = new Map(pairs.map((pair) => [pair.id, pair]));
  const delayOf = ({ deployer }: Manifest, below: Pair[]): Delay | undefined => {
    const id = deployer?.lineage.at(-1);
    const pair = byId.has(`${id}#1`) ? undefined : byId.get(`${id}#0`);
    if (!pair?.head || below.includes(pair)) return undefined;
    const { base, head } = pair;
    // If this same change suspends it, the controller may see the new files first.
    if (head.build.suspended)
      return { until: `${head.build.suspended} is resumed`, isPartial: base !== undefined && !base.build.suspended };
    if (!base) return undefined;

    const old = objectsOf(base).map(({ object }) => object);
    const delays = objectsOf(head)
      .filter(({ object }) => !old.some((each) => isDeepStrictEqual(each, object)))
      .map((manifest) => delayOf(manifest, [...below, pair]));
    if (pair.isTouched) delays.push(delayOfFiles(base, head));
    const until = delays.find(Boolean)?.until;
    return until === undefined ? undefined : { until, isPartial: delays.some((each) => each?.isPartial ?? true) };
  };
  return (manifest) => delayOf(manifest, []);
}

/** The objects that a build's settings come from. */
function objectsOf({ by, lookups }: Node): Manifest[] {
  return [by, ...lookups.map(({ found }) => found)].filter((each) => each !== undefined);
}

function delayOfFiles({ build: old }: Node, { build }: Node): Delay | undefined {
  if (build.suspendedSource) return { until: `${build.suspendedSource} is resumed`, isPartial: !old.suspendedSource };
  const isHeld = build.chartVersion !== undefined && build.chartVersion === old.chartVersion;
  return isHeld ? { until: "the version in Chart.yaml changes", isPartial: false } : undefined;
}

/** Why a change deploys earlier ones with it, which both revisions already have. `changed` names the files under `root`. */
export function backlogOf({ base, head }: Pair, root: string, changed: string[]): string | undefined {
  if (!base || !head) return undefined;
  const [old, now] = [base.build, head.build];
  const resumed = (!now.suspended && old.suspended) || (!now.suspendedSource && old.suspendedSource);
  if (resumed) return `resuming ${resumed} also deploys whatever changed while it was suspended`;
  if (old.chartVersion === undefined || old.chartVersion === now.chartVersion) return undefined;
  // A new version that comes with edits to the chart is taken to release just those.
  const isEdit = (name: string): boolean =>
    basename(name) !== "Chart.yaml" &&
    !isPlainlyNoInput(name) &&
    head.plan.paths.some((path) => isInside(join(root, name), path));
  return changed.some(isEdit)
    ? undefined
    : "its chart is packaged again, with whatever changed in it since its last version";
}
