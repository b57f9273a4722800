import { join } from "node:path";
import { formatToken } from "../../core/kinds/template.ts";
import type { Note } from "../../core/model/causes.ts";
import { abandon, type Decision, restartOf, withNote } from "../../core/verdict/decision.ts";
import { inClone, publish } from "../../repo/git/clone.ts";
import { isInside, realPath } from "../../repo/manifests/files.ts";
import { messageOf, quote } from "../../util/errors.ts";
import type { GitSettings, Step } from "../strategy.ts";
import { type ManifestIndex, readManifestIndex } from "./manifest-index.ts";
import { commitMessage, writeTokens } from "./tokens.ts";

type PushResult = { pushed: Note } | { refused: string };

/** One commit for each batch of restarts. It also checks that a workload which is being adopted is in the repository. */
export function pushStep(settings: GitSettings, progress: (activity: string) => void): Step {
  const { origin, fallback } = settings;
  // A refused restart frees a place for a later batch, and a conflict brings a workload back. Neither needs a new clone.
  let index: ManifestIndex | undefined;
  let outage: string | undefined;
  const results = new Map<string, PushResult>();
  const obstacleTo = ({ workload }: Decision): string | undefined => {
    const location = outage ?? index?.(workload);
    return typeof location === "string" ? location : undefined;
  };

  async function push(restarts: Decision[]): Promise<void> {
    progress("committing to Git");
    const { commit, result: refused } = await publish(origin, async (root) => {
      index = await indexIn(root, settings);
      const { files, refused } = await writeTokens({ root, base: root, paths: [root] }, index, restarts, settings);
      return { files, result: refused, message: commitMessage(restarts.filter((each) => !refused.has(each))) };
    });
    const pushed: Note = { type: "pushed", commit, branch: origin.pushBranch ?? origin.branch };
    for (const decision of restarts) {
      results.set(keyOf(decision), refused.has(decision) ? { refused: refused.get(decision)! } : { pushed });
    }
  }

  async function readIndex(): Promise<void> {
    progress("reading the Git repository");
    index = await inClone(origin, (root) => indexIn(root, settings));
  }

  function refuse(decision: Decision, error: string): Decision {
    if (origin.signal?.aborted) return abandon(decision, "deferred", { type: "interrupted" });
    const [restart, { verdict }] = [restartOf(decision), decision];
    if (!fallback) return abandon(decision, "failed", { type: "git", error, forRestart: restart !== undefined });
    if (!restart) return withNote(decision, { type: "would-patch", error });
    const direct: Decision = {
      ...decision,
      verdict: { ...verdict, outcome: "restarted" },
      action: { ...restart, origin: { ...restart.origin, strategy: restart.direct } },
    };
    return withNote(direct, { type: "patched-instead", error });
  }

  return async (batch) => {
    const due = batch.filter((each) => restartOf(each) && !results.has(keyOf(each)) && !obstacleTo(each));
    try {
      if (due.length > 0) await push(due);
      else if (batch.some(isFirstStamp) && !index && !outage) await readIndex();
    } catch (error) {
      outage = messageOf(error);
    }

    return batch.map((decision) => {
      if (!restartOf(decision)) {
        const error = isFirstStamp(decision) && obstacleTo(decision);
        return error ? refuse(decision, error) : decision;
      }
      const result = results.get(keyOf(decision));
      if (result && "pushed" in result) return withNote(decision, result.pushed);
      return refuse(decision, result?.refused ?? obstacleTo(decision) ?? "the repository changed under this pass");
    });
  };
}

function keyOf(decision: Decision): string {
  return `${decision.workload.uid} ${formatToken(restartOf(decision)!.token)}`;
}

/** A workload that the repository lacks is reported when it is adopted, long before a restart depends on that. */
function isFirstStamp({ workload, verdict }: Decision): boolean {
  return (verdict.outcome === "adopted" || verdict.cause.type === "suspected") && workload.stampText === undefined;
}

function indexIn(root: string, settings: GitSettings): Promise<ManifestIndex> {
  const folder = realPath(join(root, settings.path));
  if (!folder || !isInside(folder, root)) throw new Error(`--git-path: the repository has no ${quote(settings.path)}`);
  return readManifestIndex({ root, base: root, paths: [folder] }, settings);
}
