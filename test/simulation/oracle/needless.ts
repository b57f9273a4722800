import { type SourceId, sourceIds } from "../history.ts";
import { isFrozen, requires } from "../manifests.ts";
import type { Moment, Pod, Restart, Timeline } from "./timeline.ts";
import {
  blanks,
  differences,
  type Finding,
  glimpses,
  hasRevision,
  isBehind,
  rewirings,
  settled,
  sightings,
  viewOf,
} from "./view.ts";

/** One moment that the pass may have read, and one source. */
interface Grounds {
  timeline: Timeline;
  name: string;
  moment: Moment;
  pods: Pod[];
  id: SourceId;
  /** The last moment at which the workload was known to be dealt with. */
  since: number;
}

/** No needless restart: each one replaces a pod that is behind, or has a known limit to excuse it. */
export function judgeRestart(timeline: Timeline, restart: Restart): Finding {
  const { workload: name, from, to } = restart;
  const read = timeline.moments.slice(from, to + 1);
  const breach = (how: string) => ({ breach: `${name} was restarted after moment ${to} ${how}` });

  if (isRepeat(timeline, restart)) return breach("a second time for the same config");
  const since = sightings(timeline, name, settled).findLast((at) => at < from && !wasLost(timeline, name, at)) ?? 0;
  const grounds = read.flatMap((moment) =>
    sourceIds.map((id) => ({ timeline, name, moment, pods: lasting(moment, name), id, since })),
  );
  if (read.length === 1 && overtakesDeploy(grounds)) return breach("ahead of a deploy's first pod");
  if (read.some((moment) => lasting(moment, name).some((pod) => isBehind(pod, moment, name)))) {
    return { kept: "a restart replaces old pods" };
  }
  const excuse = Object.keys(limits).find((limit) => grounds.some(limits[limit]!));
  return excuse ? { excuse } : breach("without a cause");
}

/** What a pass wrote at this moment was wound back before the controller could act on it. */
function wasLost({ acts, moments }: Timeline, name: string, at: number): boolean {
  const undoing = acts.find(({ on, what, after }) => on === name && what === "undo" && after > at);
  return undoing !== undefined && !moments.slice(at + 1, undoing.after + 1).some((each) => hasRevision(each, name));
}

/** Nothing has happened since the last restart. */
function isRepeat(timeline: Timeline, restart: Restart): boolean {
  const { restarts, acts } = timeline;
  const { workload: name, to } = restart;
  const previous = restarts.slice(0, restarts.indexOf(restart)).findLast(({ workload }) => workload === name);
  if (!previous) return false;
  const hasNews = (id: SourceId) =>
    acts.some(({ on, after }) => on === id && after >= previous.from && after < to) ||
    rewirings(timeline, name, id).some((at) => at > previous.from && at <= to);
  return !sourceIds.some(hasNews) && !wasLost(timeline, name, previous.to);
}

/** In the last minute came edits and a deploy, and nothing else. Its first pod, which is yet to come, will have them. */
function overtakesDeploy(grounds: Grounds[]): boolean {
  const { timeline, name, moment, since } = grounds[0]!;
  const { object, pods } = moment.workloads[name]!;
  const acts = timeline.acts.filter(({ on, after }) => on === name && after >= since && after < moment.index);
  const isPlain = (each: Grounds) =>
    !blanks(timeline, name, each.id).some((at) => at > since && at <= moment.index) &&
    !changes(each).some(({ removes }) => removes);
  return (
    sightings(timeline, name, settled).includes(since) &&
    glimpses(timeline, since + 1, moment.index - 1).length === 0 &&
    moment.at - timeline.moments[since]!.at < 60_000 &&
    acts.length > 0 &&
    acts.every(({ what }) => what === "deploy") &&
    grounds.every(isPlain) &&
    !isFrozen(object) &&
    !pods.some((pod) => pod.object.spec.containers[0].image === object.spec.template.spec.containers[0].image)
  );
}

/** The pods that a rollout is not replacing anyway: those of the present template, if it has any yet. */
function lasting({ workloads }: Moment, name: string): Pod[] {
  const { object, pods } = workloads[name]!;
  const release = ({ metadata, spec }: any) =>
    `${spec.containers[0].image} ${metadata.annotations?.["restamp.io/restart"]}`;
  const newest = pods.filter((pod) => release(pod.object) === release(object.spec.template));
  return newest.length > 0 && !isFrozen(object) ? newest : pods;
}

const limits: Record<string, (grounds: Grounds) => boolean> = {
  "a change, and a pod that its age does not clear": (grounds) =>
    changes(grounds).length > 0 && grounds.pods.some((pod) => isInDoubt(pod, grounds)),

  "a change, and no pod yet": (grounds) =>
    changes(grounds).length > 0 && grounds.pods.length === 0 && wantsPods(grounds),

  "a removal, which leaves no time": (grounds) =>
    grounds.pods.length > 0 && changes(grounds).some(({ removes }) => removes),

  "a Secret recreated unchanged, with no key"(grounds) {
    const { timeline, moment, id, since, name } = grounds;
    const recreated = timeline.moments[since]!.config[id]?.uid !== moment.config[id]?.uid;
    const inUse = viewOf(moment.workloads[name]!.object, moment.config, id) !== undefined;
    return !timeline.history.hasKey && id.startsWith("Secret/") && recreated && inUse;
  },

  "a write after a pod, at first sight": (grounds) =>
    isFirstSight(grounds) &&
    grounds.pods.some((pod) => pod.created < writes(grounds).at(-1)!.to && isInDoubt(pod, grounds)),

  "a pod created while a restart was pending, for a change that no longer shows"(grounds) {
    const { timeline, name, id, since, moment } = grounds;
    const { object, pods } = moment.workloads[name]!;
    const then = timeline.moments[since]!;
    const defer = sightings(timeline, name, ["deferred"]).some((at) => at >= since && at < moment.index);
    const noticed = glimpses(timeline, since, moment.index - 1).some(
      (at) => changes({ ...grounds, moment: at }).length > 0,
    );
    const returned = differences(viewOf(object, then.config, id), viewOf(object, moment.config, id)).length === 0;
    const wasPending = isFirstSight(grounds) ? defer || noticed : noticed && returned && changes(grounds).length > 0;
    return wasPending && pods.some(({ created }) => created >= Math.floor(then.at / 1000));
  },
};

function isFirstSight({ timeline, name, id, since, moment: { index, workloads, config } }: Grounds): boolean {
  const inUse = viewOf(workloads[name]!.object, config, id) !== undefined && !config[id]!.ignored;
  const unstamped = !sightings(timeline, name, settled).includes(since);
  return inUse && (unstamped || blanks(timeline, name, id).some((at) => at > since && at <= index));
}

function wantsPods({ moment, name }: Grounds): boolean {
  return moment.workloads[name]!.object.spec.replicas !== 0;
}

/** Each change since then to what the workload takes from the source, as far as passes can have seen. */
function changes({ timeline, name, moment, id, since }: Grounds): { removes: boolean }[] {
  const { object } = moment.workloads[name]!;
  // Once a source has left its label rule, nobody reads its `ignore`.
  if (moment.config[id]?.ignored && viewOf(object, moment.config, id)) return [];
  const negated = object.metadata.annotations["reloader.stakater.com/search-by-label"] === "!plugin";
  const views = glimpses(timeline, since, moment.index).map(({ config }) => viewOf(object, config, id));
  return views.slice(1).flatMap((now, index) => {
    const then = views[index];
    const keys = differences(then, now);
    if (keys.length === 0 && !then === !now) return [];
    const isEmpty = Object.keys(now ?? {}).length === 0;
    return { removes: isEmpty || keys.some((key) => !now![key] || (negated && key === "member")) };
  });
}

function writes({ timeline, id, moment }: Grounds) {
  return timeline.acts.filter(({ on, after }) => on === id && after < moment.index);
}

/** Whole seconds cannot show that the pod came after the source's last write, and nothing else can either. */
function isInDoubt(pod: Pod, grounds: Grounds): boolean {
  const { timeline, name, id, moment } = grounds;
  const all = writes(grounds);
  const write = all.at(-1);
  if (!write || pod.created > write.to) return false;
  // The status of a pod that crashes soon forgets its first start.
  const crashes = pod.object.status.containerStatuses?.[0].restartCount > 0;
  const { spec } = moment.workloads[name]!.object.spec.template;
  const requiresIt = requires(spec, id) && requires(pod.object.spec, id);
  const waitedForIt = all.length === 1 && requiresIt && pod.created < write.from && !crashes;
  const deploy = timeline.acts.findLast(({ on, after }) => on === name && after < moment.index);
  const cameWithIt =
    deploy?.what === "deploy" &&
    deploy.after > write.after &&
    pod.object.spec.containers[0].image === spec.containers[0].image &&
    all.every(({ by, to }) => to < write.from || by === deploy.by);
  return !waitedForIt && !cameWithIt;
}
