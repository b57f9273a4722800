import { lowest, unique } from "../../util/lists.ts";
import type { Change } from "../model/change.ts";
import type { SourceId } from "../model/source.ts";
import { type Dependency, isWaived } from "../selection/dependencies.ts";
import { fitForStamp, type Owed, type Stamp } from "../stamp/schema.ts";
import type { Case } from "./case.ts";

/** The note of a restart that is put off while the stamp goes on describing the old config. */
export function owing(changes: Change[], { stamp, now }: Case): Owed {
  const earlier = stamp?.owed;
  // Without a write time, the change may have come at any moment since the stamp.
  const began = lowest(
    changes.map(({ proof }) => proof?.at ?? stamp?.at ?? now),
    now,
  );
  return {
    since: earlier?.since ?? now,
    from: earlier ? (earlier.from ?? 0) : Math.min(began, now),
    sources: fitForStamp(unique([...(earlier?.sources ?? []), ...changes.map(({ id }) => id)])),
    sent: earlier?.sent,
  };
}

/** Sources that went back to what the stamp says while a restart was owed. They count only if a pod saw them. */
export function returnedChanges({ stamp, drift, pods, policy, dependencies }: Case): Change[] {
  const from = stamp?.owed?.from;
  if (from === undefined) return [];
  if (policy.trustPodAge && pods?.every(({ createdAt }) => createdAt < from)) return [];
  return stillWanted(stamp!, dependencies)
    .filter((id) => !drift.changes.some((change) => change.id === id))
    .map((id) => ({ id, how: "returned", source: dependencies.find((each) => each.id === id)?.source }));
}

/** A restart that first sight called for, and that was put off. It is owed for as long as those pods live. */
export function stillOwedFromFirstSight({ stamp, dependencies }: Case, oldPodsRemain: boolean): Change[] {
  if (!stamp?.owed || stamp.owed.from !== undefined || !oldPodsRemain) return [];
  return stillWanted(stamp, dependencies).map((id) => {
    return { id, how: "unseen", source: dependencies.find((each) => each.id === id)?.source };
  });
}

/** Ignoring or excluding a source, or editing it out of the workload, calls off the restart that was owed for it. */
function stillWanted({ owed, sources }: Stamp, dependencies: Dependency[]): SourceId[] {
  return owed!.sources.filter((id) => {
    const dependency = dependencies.find((each) => each.id === id);
    // One that came and went is no dependency either, but the stamp never had it.
    return dependency ? !isWaived(dependency) : sources[id] === undefined;
  });
}
