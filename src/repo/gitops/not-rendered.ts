import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { ancestry, isInside } from "../manifests/files.ts";
import type { Deployer, Manifest, Skipped, Unread } from "../manifests/manifest.ts";
import { rulesAdvice } from "../manifests/objects.ts";
import { ToolError, Unavailable } from "../manifests/render.ts";
import { ManifestError } from "../manifests/syntax.ts";
import type { Build } from "./build.ts";
import type { BuildGraph } from "./graph.ts";
import { isInChart } from "./helm.ts";
import type { ChangedFiles } from "./revision.ts";

// What a comparison leaves out, and why. Without it, a build that failed would look like one that did not change.

export interface NotRendered extends Unread {
  by?: Manifest;
  deployer?: Deployer;
  /** The change alters its inputs, or only something that it may use, or neither. */
  reach: "changed" | "reached" | "none";
  /** It fails in the old revision too. */
  alreadyBroken?: boolean;
}

/** A build in one revision, and the error that it ended with. */
export interface Attempt {
  build: Build;
  error?: Error;
}

type Shortfall = Pick<NotRendered, "state" | "reason"> & Partial<Pick<NotRendered, "reach" | "alreadyBroken">>;

/** Why a build gave no answer, or an incomplete one. A revision that does not have the build has no attempt. */
export function shortfallOf(
  base: Attempt | undefined,
  head: Attempt | undefined,
  isChanged: boolean,
): Shortfall | undefined {
  const [before, after] = [base?.error, head?.error];
  const gaps = head?.build.gaps ?? [];
  if (after) {
    // A chart may fail only because values that cannot be read here are missing.
    if (after instanceof Unavailable || gaps.some(({ version }) => version === undefined))
      return { state: "left", reason: after.message };
    const isBrokenFile = after instanceof ManifestError && after.file !== head?.build.where;
    const alreadyBroken = before !== undefined && !(after instanceof ToolError);
    return { state: isBrokenFile ? "broken" : "failed", reason: after.message, alreadyBroken };
  }
  if (before instanceof Unavailable) return { state: "left", reason: `before the change, ${before.message}` };
  if (before) {
    const reason = `cannot be compared, because it was unreadable before the change: ${before.message}`;
    return { state: "left", reason, reach: "reached" };
  }

  const earlier = base?.build.gaps ?? [];
  const relevant = gaps.filter(({ reason, version }) =>
    version === undefined
      ? isChanged
      : base && !earlier.some((gap) => gap.reason === reason && isDeepStrictEqual(gap.version, version)),
  );
  return relevant.length > 0 ? { state: "left", reason: relevant.map(({ reason }) => reason).join("; ") } : undefined;
}

/** The changed files that look like configuration, and that no build turns into objects. */
export function unusedFiles(
  changed: ChangedFiles,
  base: BuildGraph,
  head: BuildGraph,
  skipped: Skipped[],
): NotRendered[] {
  const { revision, paths } = head.options;
  const reasons = new Map(skipped.map((file) => [file.where, rulesAdvice(file) ?? `skipped as ${file.reason}`]));
  const isUsed = (name: string): boolean =>
    [base, head].some(({ nodes, used, options }) => nodes.has(name) || used.has(join(options.revision.root, name)));
  const isRead = (name: string): boolean =>
    isUsed(name) || [...ancestry(name)].some((up) => isUsed(up) && isInChart(revision, up));
  const unused = changed.names
    .filter((name) => /\.(ya?ml|json|jsonnet|libsonnet|cue|j2|te?mpl|tpl|gotmpl)$/.test(name) && !/(^|\/)\./.test(name))
    .filter((name) => revision.typeOf(join(revision.root, name)))
    .filter(
      (name) => reasons.has(name) || (!isRead(name) && paths.some((path) => isInside(join(revision.root, name), path))),
    );
  return [
    ...unused.map((where) => ({
      where,
      reason: reasons.get(where) ?? "no kustomization, chart or application reads it",
    })),
    ...revision.removedLinks.map((where) => ({ where, reason: "a link that leads out of the tree" })),
  ].map((entry) => ({ ...entry, state: "left", reach: "reached" }));
}
