import { setImmediate as nextTurn } from "node:timers/promises";
import type { DecisionContext } from "../core/model/policy.ts";
import type { Sources } from "../core/model/source.ts";
import type { History } from "../core/model/workload.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import type { Decision } from "../core/verdict/decision.ts";
import { judge } from "../core/verdict/verdict.ts";
import { readHistories } from "../snapshot/history.ts";
import type { ListScope } from "../snapshot/reader.ts";
import { messageOf } from "../util/errors.ts";
import type { Context } from "./context.ts";

const judgedAtOnce = 500;

/** A decision for each workload, in order. Pods and revisions are read only for those whose verdict asks for them. */
export async function judgeAll(
  context: Context,
  reach: ListScope,
  subjects: ManagedWorkload[],
  sources: Map<string, Sources>,
  circumstances: () => DecisionContext,
): Promise<Decision[]> {
  const judgeOne = (subject: ManagedWorkload, given: DecisionContext, history?: History): Decision | undefined => {
    try {
      const evidence = { sources: sources.get(subject.workload.namespace)!, history };
      const decision = judge(subject, evidence.sources, given, history);
      return decision && (context.courier?.review(decision, given, evidence) ?? decision);
    } catch (error) {
      const reason = `it could not be judged: ${messageOf(error)}`;
      return { subject, verdict: { outcome: "failed", cause: "internal", reason, changed: [] } };
    }
  };

  const before = circumstances();
  const quick = await mapInSlices(subjects, (subject) => judgeOne(subject, before));
  const doubtful = subjects.filter((_, index) => !quick[index]).map(({ workload }) => workload);
  if (doubtful.length > 0) context.progress("reading pods");
  const histories = await readHistories(context, reach, doubtful);

  const after = circumstances();
  return mapInSlices(
    subjects,
    (subject, index) => quick[index] ?? judgeOne(subject, after, histories.get(subject.workload.uid))!,
  );
}

/** Judging a large fleet in one go would keep the Lease from being renewed, and probes from being answered. */
async function mapInSlices<T, R>(items: T[], step: (item: T, index: number) => R): Promise<R[]> {
  const results: R[] = [];
  for (const [index, item] of items.entries()) {
    if (index > 0 && index % judgedAtOnce === 0) await nextTurn();
    results.push(step(item, index));
  }
  return results;
}
