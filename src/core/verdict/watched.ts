import { second } from "../../util/duration.ts";
import type { Change } from "../model/change.ts";
import type { Pod, WatchedWrite } from "../model/workload.ts";
import type { VerdictInput } from "./input.ts";

/*
 * What the loop knows beyond whole seconds and `managedFields`. The resourceVersions of two kinds are in order only where
 * one etcd holds both, so they settle no more than a tie between times.
 */

const longestWatchLag = 5 * second;

/** The write that left the source as it is now, if a watch has reported it. */
export function watchedWrite({ id }: Change, { watched, sources, stamp }: VerdictInput): WatchedWrite | undefined {
  const [write, source] = [watched?.writeTo(id), sources.found.get(id)];
  const isLatest = source
    ? write?.version === Number(source.resourceVersion)
    : write && write.at > (stamp?.recordedAt ?? 0);
  return isLatest ? write : undefined;
}

/** Whether the workload got its present template before or after that write, if both were watched. */
export function deployCame(change: Change, input: VerdictInput): "before" | "after" | undefined {
  const [write, deploy] = [watchedWrite(change, input), input.watched?.deployVersion];
  return write && deploy !== undefined ? (deploy > write.version ? "after" : "before") : undefined;
}

export function startedAfterWatchedWrite(pod: Pod, change: Change, input: VerdictInput): boolean {
  const { newest, revisions = [] } = input;
  const write = watchedWrite(change, input);
  if (!write || pod.createdAt > write.at + second) return write !== undefined;
  // A rollback reuses a revision, whose pods may be older than the deploy.
  const isOfDeploy =
    newest !== undefined &&
    pod.revision === newest.name &&
    newest.createdAt + longestWatchLag > write.at &&
    revisions.every(({ createdAt }) => createdAt <= newest.createdAt);
  return isOfDeploy && pod.createdAt >= (change.writtenAt?.at ?? 0) && deployCame(change, input) === "after";
}

/** The source was edited in the second in which the workload was created, and after that. */
export function wasEditedOnCreation(change: Change, input: VerdictInput): boolean {
  const isSameSecond = !input.stamp && change.writtenAt?.at === input.workload.createdAt;
  return isSameSecond && watchedWrite(change, input)?.isEdit === true && deployCame(change, input) === "before";
}
