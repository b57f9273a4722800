import { join } from "node:path";
import { inClone, type Origin, publish } from "../../git/clone.ts";
import { isInside, realPath } from "../../manifests/files.ts";
import type { ReadOptions } from "../../manifests/read.ts";
import { messageOf, quote } from "../../model/errors.ts";
import { suspected } from "../../model/outcome.ts";
import type { Circumstances } from "../../model/policy.ts";
import { abandon, type Decision } from "../../plan/decision.ts";
import { wayFor } from "../../plan/ways.ts";
import type { Courier, Delivery } from "../courier.ts";
import { type Atlas, type Place, readAtlas } from "./places.ts";
import { committed, goesThroughGit, patchedInstead, review } from "./review.ts";
import { commitMessage, writeTokens } from "./tokens.ts";

export interface WriteBack extends ReadOptions {
  origin: Origin;
  /** This cluster's folder, from the top of the repository. */
  path: string;
  /** Restart directly what cannot be committed. */
  fallback: boolean;
  progress: (activity: string) => void;
}

interface Pushed {
  where: string;
  refused: Map<Decision, string>;
}

/** Commits the token, so that the GitOps tool makes the rollout. */
export function gitCourier(settings: WriteBack): Courier {
  return { review, startPass: () => deliveryOf(settings) };
}

function deliveryOf(settings: WriteBack): Delivery {
  const { origin, fallback, progress } = settings;
  // Each refusal frees a place for another round, which must not clone again to learn the same.
  let atlas: Atlas | undefined;
  let outage: string | undefined;
  const placeOf = ({ subject }: Decision): Place | undefined => outage ?? atlas?.(subject.workload);
  const noteOutage = (error: unknown): undefined => void (outage = messageOf(error));

  async function push(restarts: Decision[]): Promise<Pushed> {
    const { commit, result: refused } = await publish(origin, async (root) => {
      atlas = await atlasIn(root, settings);
      const { files, refused } = await writeTokens({ root, base: root, paths: [root] }, atlas, restarts, settings);
      return { files, result: refused, message: commitMessage(restarts.filter((each) => !refused.has(each))) };
    });
    const branch = origin.pushBranch ?? origin.branch;
    const pushed = commit && `pushed ${commit.slice(0, 12)}${branch ? ` to ${branch}` : ""}`;
    return { where: pushed ?? "the repository already has its token", refused };
  }

  function turnedAway(decision: Decision, why: string): Decision {
    if (origin.signal?.aborted) return abandon(decision, "deferred", "interrupted", "left to the next pass");
    const { restart, verdict } = decision;
    if (!fallback) return abandon(decision, "failed", "git", `${restart ? `${verdict.reason}, but ` : ""}${why}`);
    if (restart) return patchedInstead(decision, why);
    return { ...decision, verdict: { ...verdict, reason: `${verdict.reason}; --git-fallback would apply: ${why}` } };
  }

  return async (round, circumstances) => {
    const concerned = new Set(round.filter((each) => each.restart?.via === "git" || isNewcomer(each, circumstances)));
    const restarts = [...concerned].filter((each) => each.restart && typeof placeOf(each) !== "string");
    let pushed: Pushed | undefined;
    if (restarts.length > 0) {
      progress("committing to Git");
      pushed = await push(restarts).catch(noteOutage);
    } else if (concerned.size > 0 && !atlas && !outage) {
      progress("reading the Git repository");
      atlas = await inClone(origin, (root) => atlasIn(root, settings)).catch(noteOutage);
    }

    const attempted = new Set(restarts);
    return round.map((decision) => {
      if (!concerned.has(decision)) return decision;
      if (pushed && attempted.has(decision)) {
        const why = pushed.refused.get(decision);
        return why ? turnedAway(decision, why) : committed(decision, pushed.where, circumstances.now);
      }
      const place = placeOf(decision);
      if (typeof place === "object" && !decision.restart) return decision;
      return turnedAway(decision, typeof place === "string" ? place : "the repository changed under this pass");
    });
  };
}

/** Its first stamp is the time to say that it has no place, and not the night when a Secret is revoked. */
function isNewcomer({ subject, verdict }: Decision, { policy }: Circumstances): boolean {
  const isAdopted = verdict.outcome === "adopted" || verdict.cause === suspected;
  return isAdopted && subject.workload.stampText === undefined && goesThroughGit(wayFor(subject, policy));
}

function atlasIn(root: string, settings: WriteBack): Promise<Atlas> {
  const folder = realPath(join(root, settings.path));
  if (!folder || !isInside(folder, root)) throw new Error(`--git-path: the repository has no ${quote(settings.path)}`);
  return readAtlas({ root, base: root, paths: [folder] }, settings);
}
