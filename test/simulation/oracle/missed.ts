import { isReady } from "../../support/rollout.ts";
import { type SourceId, sourceIds } from "../history.ts";
import { holdKey, isFrozen, requires } from "../manifests.ts";
import type { Moment, Pod, Timeline } from "./timeline.ts";
import {
  behind,
  blanks,
  differences,
  type Finding,
  glimpses,
  hasRevision,
  lacksRequired,
  settled,
  sightings,
  viewOf,
} from "./view.ts";

const firstSightWindow = 3_600_000;

interface Lag {
  timeline: Timeline;
  name: string;
  pod: Pod;
  id: SourceId;
  keys: string[];
}

/** No missed change: once things are quiet, every pod has current config or its workload is reported. */
export function findMissed(timeline: Timeline, name: string): Finding[] {
  const { last } = timeline;
  const verdict = timeline.passes.at(-1)!.outcomes![name];
  if (!verdict) return [{ breach: `${name} has no outcome` }];
  const told = `${name} is ${verdict.outcome} (${verdict.reason})`;
  if (!mayRest(timeline, name, verdict)) return [{ breach: `${told}, for no reason` }];

  const lags = last.workloads[name]!.pods.flatMap((pod) =>
    sourceIds.map((id) => ({ timeline, name, pod, id, keys: behind(pod, last, name, id) })),
  ).filter(({ keys }) => keys.length > 0);
  if (lags.length === 0) return [{ kept: "every pod has current config" }];
  if (verdict.outcome !== "current") return [{ kept: "old pods are reported" }];
  return lags.map((lag) => {
    const excuse = Object.keys(limits).find((limit) => limits[limit]!(lag));
    return excuse ? { excuse } : { breach: `${told}, but ${lag.pod.object.metadata.name} has an old ${lag.id}` };
  });
}

/** Reporting is no way out of restarting: each outcome that leaves work undone needs its obstacle. */
function mayRest(timeline: Timeline, name: string, { outcome, cause }: Record<string, string>): boolean {
  const { last, moments, acts } = timeline;
  if (outcome === "deferred") return last.workloads[name]!.object.metadata.annotations[holdKey] !== undefined;
  if (outcome === "stale") {
    const { object, pods } = last.workloads[name]!;
    const undone = acts.some(({ on, what }) => on === name && what === "undo");
    // First sight restarts only for a recent write, and only pods that it knows to be of the newest revision.
    const tooLongAgo = last.at - moments[0]!.at > firstSightWindow;
    // Where an earlier pass left no stamp, or it was erased, a write that may have touched only metadata is no more than reported.
    const hadNoStamp =
      sightings(timeline, name, ["blocked"]).length > 0 || acts.some(({ on, what }) => on === name && what === "wipe");
    const tooEarly = glimpses(timeline, 0, last.index).some((moment) => !hasRevision(moment, name));
    return (
      isFrozen(object) ||
      pods.some((pod) => !isReady(pod.object)) ||
      undone ||
      (cause === "suspected" && (tooLongAgo || tooEarly || hadNoStamp))
    );
  }
  if (outcome !== "blocked") return outcome === "current";
  const hasUnready = ({ workloads }: Moment) =>
    Object.values(workloads).some(({ pods }) => pods.some(({ object }) => !isReady(object)));
  return cause === "halted" ? moments.some(hasUnready) : lacksRequired(last, name);
}

const limits: Record<string, (lag: Lag) => boolean> = {
  "config came and went between two passes"({ timeline, name, pod, id, keys }) {
    const { moment: started, config } = pod.start!;
    const seen = sightings(timeline, name, [...settled, "deferred"]);
    const [before, after] = [seen.findLast((at) => at < started) ?? 0, seen.find((at) => at >= started)!];
    const view = (given = config) => viewOf(timeline.last.workloads[name]!.object, given, id) ?? {};
    const read = (from: number, to: number) => glimpses(timeline, from, to).map((moment) => view(moment.config));
    const [earlier, later] = [read(before, started - 1), read(started, after)];
    return keys.every((key) => earlier.some((a) => a[key] !== view()[key] && later.some((b) => a[key] === b[key])));
  },

  "a deploy and then its config, from one manager in one second"({ timeline: { acts }, name, pod, id }) {
    const inItsSecond = acts.filter(({ from, to }) => from <= pod.created && pod.created <= to);
    const write = inItsSecond.findLast(({ on, after }) => on === id && after >= pod.start!.moment);
    return inItsSecond.some(({ what, on, by }) => what === "deploy" && on === name && by === write?.by);
  },

  "an edit in a pod's own second, at first sight": (lag) =>
    firstSights(lag).some((moment) => lastEdit(lag, moment) === ownSecond(lag)),

  "a removal or a relabelling before first sight": (lag) =>
    firstSights(lag).some((moment) => lastEdit(lag, moment) < ownSecond(lag)),
};

/** That of its creation or, if it may have waited for the source, that of its start. */
function ownSecond({ pod: { object, created }, id }: Lag): number {
  const startedAt = object.status.containerStatuses[0].state.running?.startedAt;
  return startedAt && requires(object.spec, id) ? Date.parse(startedAt) / 1000 : created;
}

/** The moments at which a pass may have met the source as it is today, with no stamp to compare it to. */
function firstSights({ timeline, name, pod, id }: Lag): Moment[] {
  const seen = sightings(timeline, name, settled);
  const view = ({ config }: Moment) => viewOf(timeline.last.workloads[name]!.object, config, id);
  return blanks(timeline, name, id)
    .flatMap((blank) => glimpses(timeline, blank, seen.find((at) => at >= blank) ?? Infinity))
    .filter((moment) => moment.index >= pod.start!.moment)
    .filter((moment) => differences(view(moment), view(timeline.last)).length === 0);
}

/** The second of the last write that gave a key in use the value that it has at this moment. */
function lastEdit({ timeline: { acts, moments, last }, name, id }: Lag, { index, config }: Moment): number {
  const keys = Object.keys(viewOf(last.workloads[name]!.object, config, id) ?? {});
  const edits = acts.filter(({ on, after }) => {
    if (on !== id || after >= index) return false;
    return differences(moments[after]?.config[id]?.data, moments[after + 1]!.config[id]?.data).some((key) =>
      keys.includes(key),
    );
  });
  return edits.at(-1)?.from ?? 0;
}
