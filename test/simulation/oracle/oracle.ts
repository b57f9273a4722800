import { findHarm } from "./harm.ts";
import { findMissed } from "./missed.ts";
import { judgeRestart } from "./needless.ts";
import type { Timeline } from "./timeline.ts";

/** How often each promise was seen to be kept, and how often each known limit excused a history. */
export type Tally = Record<string, number>;

/** Throws if the history broke a promise. */
export function checkPromises(timeline: Timeline, tally: Tally = {}): void {
  const findings = [
    ...timeline.restarts.flatMap((restart) => findHarm(timeline, restart)),
    ...timeline.restarts.map((restart) => judgeRestart(timeline, restart)),
    ...Object.keys(timeline.last.workloads).flatMap((name) => findMissed(timeline, name)),
  ];
  for (const finding of findings) {
    if ("breach" in finding) throw new Error(`${finding.breach}\n${describeMoments(timeline)}`);
    const label = "kept" in finding ? `kept: ${finding.kept}` : `excused: ${finding.excuse}`;
    tally[label] = (tally[label] ?? 0) + 1;
  }
}

function describeMoments({ moments, passes }: Timeline): string {
  const seconds = (ms: number) => (ms - moments[0]!.at) / 1000;
  const lines = moments.map(({ index, at, workloads }) => {
    const pods = Object.values(workloads)
      .flatMap((workload) => workload.pods)
      .map(({ object, created, start }) => `${object.metadata.name}@${seconds(created * 1000)}${start ? "" : "?"}`);
    const told = passes
      .filter(({ from }) => from === index)
      .flatMap(({ outcomes = {} }) => Object.entries(outcomes))
      .map(([name, { outcome, reason }]) => `; ${name} ${outcome} (${reason})`);
    return `  ${index} at ${seconds(at)}s: ${pods.join(" ")}${told.join("")}`;
  });
  return lines.join("\n");
}
