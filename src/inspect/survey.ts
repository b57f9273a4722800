import type { Circumstances } from "../model/policy.ts";
import type { Sources } from "../model/source.ts";
import { pace } from "../pacing/pace.ts";
import type { Context } from "../pass/context.ts";
import { judgeAll } from "../pass/judge-all.ts";
import { withTurn } from "../pass/turn.ts";
import type { Decision } from "../plan/decision.ts";
import { reachOf } from "../snapshot/reach.ts";
import { readSources } from "../snapshot/sources.ts";
import { readWorkloads } from "../snapshot/workloads.ts";

/** One workload's verdict, and what pacing would make of it. */
export interface Finding {
  judged: Decision;
  paced: Decision;
}

export interface Survey {
  findings: Finding[];
  sources: Map<string, Sources>;
  errors: string[];
  now: number;
}

/** What a pass would find, with its workings. */
export function survey(context: Context): Promise<Survey> {
  return withTurn({ ...context, dryRun: true }, async (turn) => {
    const policy = { ...context.policy, settle: 0 };
    const circumstances = (): Circumstances => ({ ...turn, policy, now: Math.floor(context.api.now()) });
    const reach = await reachOf(context);
    const { subjects, errors } = await readWorkloads(context, reach);
    const sources = await readSources(context, reach, subjects);
    const judged = await judgeAll(context, reach, subjects, sources, circumstances);
    const findings = pace(judged, circumstances()).map((paced, index) => ({ judged: judged[index]!, paced }));
    return { findings, sources, errors, now: circumstances().now };
  });
}
