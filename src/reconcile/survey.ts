import type { DecisionContext } from "../core/model/policy.ts";
import type { Sources } from "../core/model/source.ts";
import type { Decision } from "../core/verdict/decision.ts";
import { listScopeOf } from "../snapshot/reach.ts";
import type { ListScope } from "../snapshot/reader.ts";
import { readSources } from "../snapshot/sources.ts";
import { readWorkloads } from "../snapshot/workloads.ts";
import { counted } from "../util/text.ts";
import type { Context } from "./context.ts";
import type { Coverage } from "./coverage.ts";
import { judgeAll } from "./judge-all.ts";
import type { PassTurn } from "./turn.ts";

export interface Survey {
  reach: ListScope;
  /** By namespace. */
  sources: Map<string, Sources>;
  /** A verdict for each workload, before pacing. */
  judged: Decision[];
  /** Reads that failed before their workloads were known. */
  errors: string[];
  circumstances: () => DecisionContext;
}

/** The half of a pass that only reads: snapshot, rules and drift. */
export async function survey(context: Context, turn: PassTurn, only?: Coverage): Promise<Survey> {
  const { api, policy, progress } = context;
  const circumstances = (): DecisionContext => ({ ...turn, policy, now: api.now() });
  const reach = await listScopeOf(context, only);

  // Workloads before their sources, so that a slow pass cannot stamp older config over newer.
  progress("reading workloads");
  const { subjects, errors } = await readWorkloads(context, reach);
  progress(`reading the config of ${counted(subjects.length, "workload")}`);
  const sources = await readSources(context, reach, subjects);
  context.onSnapshot?.(subjects, sources, only);

  const judged = await judgeAll(context, reach, subjects, sources, circumstances);
  return { reach, sources, judged, errors, circumstances };
}
