import { join } from "node:path";
import { formatToken } from "../../core/kinds/template.ts";
import { suspected } from "../../core/model/outcome.ts";
import type { DecisionContext } from "../../core/model/policy.ts";
import { abandon, type Decision } from "../../core/verdict/decision.ts";
import { wayFor } from "../../core/verdict/ways.ts";
import { inClone, type Origin, publish } from "../../repo/git/clone.ts";
import { isInside, realPath } from "../../repo/manifests/files.ts";
import type { ReadOptions } from "../../repo/manifests/read.ts";
import { messageOf, quote } from "../../util/errors.ts";
import type { Courier, Delivery } from "../courier.ts";
import { type ManifestIndex, readManifestIndex } from "./manifest-index.ts";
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

/** Commits the token, so that the GitOps tool makes the rollout. */
export function gitCourier(settings: WriteBack): Courier {
  return { review, startPass: () => deliveryOf(settings) };
}

function deliveryOf(settings: WriteBack): Delivery {
  const { origin, fallback, progress } = settings;
  // A refusal frees a place for another round, and a conflict brings a workload round again. Neither needs a new clone.
  let index: ManifestIndex | undefined;
  let outage: string | undefined;
  const answers = new Map<string, { pushed: string } | { refused: string }>();
  const obstacleTo = ({ subject }: Decision): string | undefined => {
    const place = outage ?? index?.(subject.workload);
    return typeof place === "string" ? place : undefined;
  };

  async function push(restarts: Decision[]): Promise<void> {
    progress("committing to Git");
    const { commit, result: refused } = await publish(origin, async (root) => {
      index = await indexIn(root, settings);
      const { files, refused } = await writeTokens({ root, base: root, paths: [root] }, index, restarts, settings);
      return { files, result: refused, message: commitMessage(restarts.filter((each) => !refused.has(each))) };
    });
    const branch = origin.pushBranch ?? origin.branch;
    const pushed = commit
      ? `pushed ${commit.slice(0, 12)}${branch ? ` to ${branch}` : ""}`
      : "the repository already has its token";
    for (const each of restarts)
      answers.set(keyOf(each), refused.has(each) ? { refused: refused.get(each)! } : { pushed });
  }

  async function look(): Promise<void> {
    progress("reading the Git repository");
    index = await inClone(origin, (root) => indexIn(root, settings));
  }

  function turnedAway(decision: Decision, why: string): Decision {
    if (origin.signal?.aborted) return abandon(decision, "deferred", "interrupted", "left to the next pass");
    const { restart, verdict } = decision;
    if (!fallback) return abandon(decision, "failed", "git", `${restart ? `${verdict.reason}, but ` : ""}${why}`);
    if (restart) return patchedInstead(decision, why);
    return { ...decision, verdict: { ...verdict, reason: `${verdict.reason}; --git-fallback would apply: ${why}` } };
  }

  return async (round, circumstances) => {
    const [restarts, newcomers] = [round.filter(isCommit), round.filter((each) => isNewcomer(each, circumstances))];
    const due = restarts.filter((each) => !answers.has(keyOf(each)) && !obstacleTo(each));
    try {
      if (due.length > 0) await push(due);
      else if (newcomers.length > 0 && !index && !outage) await look();
    } catch (error) {
      outage = messageOf(error);
    }

    return round.map((decision) => {
      if (isCommit(decision)) {
        const answer = answers.get(keyOf(decision));
        if (answer && "pushed" in answer) return committed(decision, answer.pushed, circumstances.now);
        return turnedAway(
          decision,
          answer?.refused ?? obstacleTo(decision) ?? "the repository changed under this pass",
        );
      }
      const why = isNewcomer(decision, circumstances) && obstacleTo(decision);
      return why ? turnedAway(decision, why) : decision;
    });
  };
}

function isCommit({ restart }: Decision): boolean {
  return restart?.via === "git";
}

function keyOf({ subject, restart }: Decision): string {
  return `${subject.workload.uid} ${formatToken(restart!.token)}`;
}

/** Its first stamp is the time to say that it has no place, and not the night when a Secret is revoked. */
function isNewcomer({ subject, verdict }: Decision, { policy }: DecisionContext): boolean {
  const isAdopted = verdict.outcome === "adopted" || verdict.cause === suspected;
  return isAdopted && subject.workload.stampText === undefined && goesThroughGit(wayFor(subject, policy));
}

function indexIn(root: string, settings: WriteBack): Promise<ManifestIndex> {
  const folder = realPath(join(root, settings.path));
  if (!folder || !isInside(folder, root)) throw new Error(`--git-path: the repository has no ${quote(settings.path)}`);
  return readManifestIndex({ root, base: root, paths: [folder] }, settings);
}
