import pMap from "p-map";
import type { Answer } from "../core/model/check.ts";
import { idOf, pathOf } from "../core/model/workload.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { describeAnswer } from "../core/verdict/checks.ts";
import { readCheck, readPods } from "../observe/checks/read.ts";
import { parallelGets } from "../observe/reader.ts";
import type { Context } from "../pass/context.ts";
import { groupBy } from "../util/lists.ts";
import { abridged } from "../util/text.ts";

// Health checks as they read today, for `explain` and `doctor`.

export interface LiveCheck extends Answer {
  name: string;
}

/** Where a server does not answer, each reading takes its whole time-out. */
const mostWorkloadsPerCheck = 50;

export async function liveChecks(context: Context, workload: ManagedWorkload): Promise<LiveCheck[]> {
  const { checks } = workload.settings;
  if (!checks) return [];
  const pods = (await readPods(context, [workload]))(workload);
  return pMap(checks, async (check) => ({ name: check.name, ...(await readCheck(context, check, workload, pods)) }));
}

/** One finding for each check and result, however many workloads share it. */
export async function findUnusableChecks(
  context: Context,
  workloads: ManagedWorkload[],
): Promise<{ level: "problem" | "unchecked"; what: string; fix: string }[]> {
  const running = workloads.filter(({ unmanaged, progress }) => !unmanaged && progress.wanted > 0);
  const uses = running.flatMap((workload) => (workload.settings.checks ?? []).map((check) => ({ workload, check })));
  const byCheck = [...groupBy(uses, ({ check }) => check.name)];
  const sample = byCheck.flatMap(([, some]) => some.slice(0, mostWorkloadsPerCheck));
  const podsOf = await readPods(context, [...new Set(sample.map(({ workload }) => workload))]);
  const answers = await pMap(
    sample,
    async ({ workload, check }) => ({
      path: pathOf(idOf(workload)),
      name: check.name,
      ...(await readCheck(context, check, workload, podsOf(workload))),
    }),
    { concurrency: parallelGets },
  );

  const bad = answers.filter(({ result }) => result !== "pass");
  const problems = [...groupBy(bad, ({ name, result }) => `${name} ${result}`).values()].map((same) => {
    const [first, paths] = [same[0]!, abridged(same.map(({ path }) => path))];
    const [state, fix] =
      first.result === "fail"
        ? ["fails", "Correct the workload or the check. Until it passes, it is left out of their rollouts"]
        : ["is unknown", "It would hold their next change. Correct it, or run doctor where the install runs"];
    return { level: "problem", what: `the check ${first.name} ${state} for ${paths}: ${describeAnswer(first)}`, fix };
  }) satisfies { level: "problem"; what: string; fix: string }[];
  const sampled = byCheck
    .filter(([, some]) => some.length > mostWorkloadsPerCheck)
    .map(([name, some]) => ({
      level: "unchecked" as const,
      what: `the check ${name} was read for ${mostWorkloadsPerCheck} of its ${some.length} workloads`,
      fix: "Run doctor with -n for the others",
    }));
  return [...problems, ...sampled];
}
