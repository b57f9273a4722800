import type { KubeObject } from "../../support/objects.ts";
import { type SourceId, sourceIds } from "../history.ts";
import { useOf } from "../manifests.ts";
import type { Config, Moment, Pod, Timeline } from "./timeline.ts";

/** What a workload takes from one source: a value for each key in use, and `member` while a label rule selects it. */
export type View = Record<string, string>;

function rulesOf({ metadata: { annotations = {} }, spec }: KubeObject, id: SourceId) {
  const auto = annotations["reloader.stakater.com/auto"] !== undefined;
  return {
    use: auto ? useOf(spec.template.spec, id).replace("?", "") : "none",
    named: annotations["configmap.reloader.stakater.com/reload"] !== undefined,
    selector: annotations["reloader.stakater.com/search-by-label"],
    excluded: `ConfigMap/${annotations["configmaps.exclude.reloader.stakater.com/reload"]}` === id,
  };
}

/** `undefined` where the source is absent or no rule selects it. */
export function viewOf(workload: KubeObject, config: Config, id: SourceId): View | undefined {
  const { use, named, selector, excluded } = rulesOf(workload, id);
  const source = config[id];
  if (!source || excluded) return undefined;
  if (selector && source.plugin === (selector === "plugin=yes")) return { ...source.data, member: "yes" };
  if (named || use === "all") return source.data;
  if (use === "none") return undefined;
  return source.data.a === undefined ? {} : { a: source.data.a };
}

export function differences(a: View = {}, b: View = {}): string[] {
  return Object.keys({ ...a, ...b }).filter((key) => a[key] !== b[key]);
}

/** The keys of this source in which the pod is behind. */
export function behind(pod: Pod, { config, workloads }: Moment, name: string, id: SourceId): string[] {
  const { object } = workloads[name]!;
  if (!pod.start || config[id]?.ignored) return [];
  const keys = differences(viewOf(object, pod.start.config, id), viewOf(object, config, id));
  // A pod of an earlier template is not behind on what it never asked for.
  const own = { ...object, spec: { template: pod.object } };
  return differences(viewOf(own, pod.start.config, id), viewOf(own, config, id)).filter((key) => keys.includes(key));
}

export function isBehind(pod: Pod, moment: Moment, name: string): boolean {
  return sourceIds.some((id) => behind(pod, moment, name, id).length > 0);
}

export function lacksRequired({ config, workloads }: Moment, name: string): boolean {
  return sourceIds.some((id) => {
    const use = useOf(workloads[name]!.object.spec.template.spec, id);
    return (use === "all" && !config[id]) || (use === "a" && config[id]?.data.a === undefined);
  });
}

/** The moments at which the workload's terms with this source changed: its rules, its keys in use, or `ignore`. */
export function rewirings({ moments }: Timeline, name: string, id: SourceId): number[] {
  const terms = moments.map(({ workloads, config }) =>
    JSON.stringify([rulesOf(workloads[name]!.object, id), config[id]?.ignored ?? false]),
  );
  return moments.map(({ index }) => index).filter((index) => terms[index] !== terms[index - 1]);
}

/** Its controller has made a revision of the present template. */
export function hasRevision({ workloads }: Moment, name: string): boolean {
  const { metadata, spec, status } = workloads[name]!.object;
  const mayWait = spec.paused || spec.strategy?.type === "Recreate";
  return status.observedGeneration === metadata.generation && (!mayWait || status.updatedReplicas > 0);
}

/** The moments after which a stamp may have nothing to say of this source. A ReplicaSet has a copy of the stamp. */
export function blanks(timeline: Timeline, name: string, id: SourceId): number[] {
  const isDeployment = timeline.last.workloads[name]!.object.kind === "Deployment";
  const losses = timeline.acts.filter(({ on, what, after }) => {
    if (on !== name || what === "deploy") return false;
    return isDeployment ? !hasRevision(timeline.moments[after]!, name) : what === "wipe";
  });
  return [...rewirings(timeline, name, id), ...losses.map(({ after }) => after + 1)];
}

/** The moments at which an undisturbed pass gave the workload one of these outcomes. */
export function sightings({ passes }: Timeline, name: string, outcomes: string[]): number[] {
  return passes.filter((pass) => outcomes.includes(pass.outcomes?.[name]?.outcome ?? "")).map(({ from }) => from);
}

/** The moments in this span that some pass may have read. */
export function glimpses({ moments, passes }: Timeline, from: number, to: number): Moment[] {
  return moments
    .slice(from, to + 1)
    .filter(({ index }) => passes.some((pass) => pass.from <= index && index <= pass.to));
}

export const settled = ["current", "adopted", "restamped", "restarted", "stale"];

/** A breach of a promise, or the known limit that excuses it. */
export type Finding = { breach: string } | { excuse: string } | { kept: string };
