import type { Chronicle } from "./chronicle.ts";
import { findHarm } from "./harm.ts";
import { findMissed } from "./missed.ts";
import { judgeRestart } from "./needless.ts";

/** How often each promise was seen to be kept, and how often each known limit excused a history. */
export type Tally = Record<string, number>;

/** Throws if the history broke a promise. */
export function checkPromises(chronicle: Chronicle, tally: Tally = {}): void {
  const findings = [
    ...chronicle.restarts.flatMap((restart) => findHarm(chronicle, restart)),
    ...chronicle.restarts.map((restart) => judgeRestart(chronicle, restart)),
    ...Object.keys(chronicle.last.workloads).flatMap((name) => findMissed(chronicle, name)),
  ];
  for (const finding of findings) {
    if ("breach" in finding) throw new Error(`${finding.breach}\n${story(chronicle)}`);
    const label = "kept" in finding ? `kept: ${finding.kept}` : `excused: ${finding.excuse}`;
    tally[label] = (tally[label] ?? 0) + 1;
  }
}

function story({ moments, passes }: Chronicle): string {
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
