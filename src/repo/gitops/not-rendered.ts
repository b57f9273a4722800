import { isDeepStrictEqual } from "node:util";
import type { Deployer, Manifest, Output, Unread } from "../manifests/manifest.ts";
import { RenderError, ToolError, Unavailable } from "../manifests/render.ts";
import { ManifestError } from "../manifests/syntax.ts";
import type { Build } from "./build.ts";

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

type Shortfall = Pick<NotRendered, "state" | "reason" | "alreadyBroken">;

/** Why a build gave no answer, or an incomplete one. A revision that does not have the build has no attempt. */
export function shortfallOf(
  base: Attempt | undefined,
  head: Attempt | undefined,
  isReached: boolean,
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
    return { state: "left", reason };
  }

  const earlier = base?.build.gaps ?? [];
  const relevant = gaps.filter(({ reason, version }) =>
    version === undefined
      ? isReached
      : base && !earlier.some((gap) => gap.reason === reason && isDeepStrictEqual(gap.version, version)),
  );
  return relevant.length > 0 ? { state: "left", reason: relevant.map(({ reason }) => reason).join("; ") } : undefined;
}

/**
 * Flux refuses a variable that is not set. That can be turned off, and is taken to be wherever the old revision has the
 * same variable unset.
 */
export function unsetVariableError(before: Output | undefined, after: Output | undefined): RenderError | undefined {
  const [variable, user] = [...(after?.unset ?? [])].find(([name]) => !before?.unset?.has(name)) ?? [];
  if (!user) return undefined;
  // In a Secret, what looks like a variable may be part of a value.
  const what = user.kind === "Secret" ? "a variable" : `\${${variable}}`;
  return new RenderError(`${user.kind}/${user.name} uses ${what}, which is not set; set it, or write $\${ to keep it`);
}
