import { second } from "../../util/duration.ts";
import { highest, lowest, unique } from "../../util/lists.ts";
import type { Change } from "../model/change.ts";
import type { SourceId } from "../model/source.ts";
import type { Pod } from "../model/workload.ts";
import { fitForStamp, type OldPods, type Stamp } from "../stamp/schema.ts";
import type { Case } from "./case.ts";

const mostNamed = 100;
/** How long after a second began a pod can still be given that second as its creation time. */
const secondStillOpen = 5 * second;

export interface Finding {
  /** `undefined` where pods cannot be read, so that all are taken to be old. */
  pods: Pod[] | undefined;
  since: number;
  sources: SourceId[];
  suspected?: boolean;
}

/** That these pods lack these changes. */
export function finding(pods: Pod[], changes: Change[], known: Case): Finding {
  const times = changes.map(({ proof }) => Math.min(proof?.at ?? known.stamp?.owed?.since ?? Infinity, known.now));
  return { pods: known.pods && pods, since: lowest(times, known.now), sources: changes.map(({ id }) => id) };
}

export function oldAmong(pods: Pod[], old: OldPods | undefined): Pod[] {
  if (!old) return [];
  const { until, only } = old;
  return pods.filter((pod) => pod.createdAt < until || (pod.createdAt === until && (only?.includes(tag(pod)) ?? true)));
}

/** Adds a finding to the stamp's note of old pods, so that later passes can follow them. */
export function noting(stamp: Stamp, found: Finding, known: Case): Stamp {
  if (found.pods?.length === 0 || found.sources.length === 0) return stamp;
  return { ...stamp, old: merged(stamp.old, found, known) };
}

function merged(earlier: OldPods | undefined, found: Finding, { pods, now }: Case): OldPods {
  const old = found.pods && unique([...found.pods, ...oldAmong(pods ?? [], earlier)]);
  const until = highest(old?.map(({ createdAt }) => createdAt) ?? [], now);
  const last = old?.filter(({ createdAt }) => createdAt === until) ?? [];
  // Times have whole seconds. Where a pod with the new config may share the last one, name the old ones.
  const shared = now - until < secondStillOpen || pods?.some((pod) => pod.createdAt === until && !last.includes(pod));
  return {
    until,
    only: old && shared && last.length <= mostNamed ? last.map(tag) : undefined,
    since: Math.min(found.since, earlier?.since ?? Infinity),
    sources: fitForStamp(unique([...found.sources, ...(earlier?.sources ?? [])])),
    suspected: found.suspected && (!earlier || earlier.suspected) ? true : undefined,
  };
}

function tag({ uid }: Pod): string {
  return uid.slice(0, 8);
}
