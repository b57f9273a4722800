import { pace } from "../core/pacing/pace.ts";
import type { Decision } from "../core/verdict/decision.ts";
import type { Context } from "./context.ts";
import { type Survey, survey } from "./survey.ts";
import { withTurn } from "./turn.ts";

/** One workload's verdict, and what pacing would make of it. */
export interface Prospect {
  judged: Decision;
  paced: Decision;
}

export interface Inspection extends Pick<Survey, "sources" | "errors"> {
  prospects: Prospect[];
  now: number;
}

/** What a pass would find once every source had settled, with its workings. */
export function inspect(given: Context): Promise<Inspection> {
  const context = { ...given, dryRun: true, policy: { ...given.policy, settle: 0 } };
  return withTurn(context, async (turn) => {
    const { judged, sources, errors, circumstances } = await survey(context, turn);
    const prospects = pace(judged, circumstances()).map((paced, index) => ({ judged: judged[index]!, paced }));
    return { prospects, sources, errors, now: circumstances().now };
  });
}
