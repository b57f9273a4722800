import pMap from "p-map";
import type { DecisionContext } from "../core/model/policy.ts";
import { pace } from "../core/pacing/pace.ts";
import { abandon, type Decision, stampToWrite, uidOf } from "../core/verdict/decision.ts";
import type { ListScope } from "../snapshot/reader.ts";
import { readSources } from "../snapshot/sources.ts";
import { rereadWorkload } from "../snapshot/workloads.ts";
import type { Delivery } from "../strategies/courier.ts";
import { followUp, needsFollowUp } from "../strategies/follow-ups.ts";
import { write } from "../strategies/write.ts";
import { messageOf } from "../util/errors.ts";
import type { Context } from "./context.ts";
import { judgeAll } from "./judge-all.ts";

const parallelWrites = 16;
/** A rollout's status changes often, and every change is a conflict. */
const mostConflicts = 8;

interface Job {
  context: Context;
  reach: ListScope;
  circumstances: () => DecisionContext;
  isOurs: (decision: Decision) => boolean;
  stopped: () => string | undefined;
}

/**
 * Paces the plan and writes it, in rounds. Restarts go first: one that fails or has to be decided again frees its
 * place in the budget, and the next round gives that place to another.
 */
export async function carryOut(decisions: Decision[], job: Job): Promise<Decision[]> {
  const plan = new Map(decisions.map((decision) => [uidOf(decision), decision]));
  const conflicts = new Map<string, number>();
  const deliver = job.context.courier?.startPass();

  for (;;) {
    const paced = pace([...plan.values()], job.circumstances());
    const ours = paced.filter(job.isOurs);
    const restarts = ours.filter(({ restart }) => restart);
    const round = restarts.length > 0 ? restarts : ours.filter((decision) => stampToWrite(decision));
    if (round.length === 0) return followUpAll(paced, job);

    const results = await writeAll(round, job, deliver);
    const outdated = round.filter((decision, index) => {
      const [uid, result] = [uidOf(decision), results[index]];
      conflicts.set(uid, (conflicts.get(uid) ?? 0) + 1);
      const final = result ?? (conflicts.get(uid)! < mostConflicts ? undefined : tooBusy(decision));
      if (final) plan.set(uid, final);
      else plan.delete(uid);
      return !final;
    });
    for (const decision of await decideAgain(outdated, job)) plan.set(uidOf(decision), decision);
  }
}

async function writeAll(round: Decision[], job: Job, deliver?: Delivery): Promise<(Decision | undefined)[]> {
  const { context, stopped } = job;
  const verb = round[0]?.restart ? "restarting" : "stamping";
  const delivered = stopped() ? undefined : await deliver?.(round, job.circumstances());
  const writeOne = async (decision: Decision, index: number): Promise<Decision | undefined> => {
    context.progress(`${verb} ${index + 1} of ${round.length}`);
    if (!decision.restart && !stampToWrite(decision)) return decision;
    // What has been sent is recorded even so, or the next pass would send it again.
    const isSent = delivered && ["committed", "notified"].includes(decision.verdict.outcome);
    const why = isSent ? undefined : stopped();
    if (why) return abandon(decision, "deferred", "interrupted", `left to the next pass: ${why}`);
    return write(context.api, decision);
  };
  return pMap(delivered ?? round, writeOne, { concurrency: parallelWrites });
}

/** Reads the workloads and then their sources afresh. One that is gone or has opted out gets no decision. */
async function decideAgain(outdated: Decision[], { context, reach, circumstances }: Job): Promise<Decision[]> {
  const failed: Decision[] = [];
  const reread = (decision: Decision): Promise<Decision["subject"] | undefined> =>
    rereadWorkload(context, decision.subject.workload).catch((error: unknown) => {
      failed.push(abandon(decision, "failed", "read", messageOf(error)));
      return undefined;
    });
  const subjects = (await pMap(outdated, reread, { concurrency: parallelWrites })).filter((each) => each !== undefined);
  const sources = await readSources(context, reach, subjects);
  return [...failed, ...(await judgeAll(context, reach, subjects, sources, circumstances))];
}

async function followUpAll(plan: Decision[], { context, isOurs, stopped }: Job): Promise<Decision[]> {
  const due = plan.filter((decision) => needsFollowUp(decision) && isOurs(decision));
  const step = async (each: Decision): Promise<Decision> => (stopped() ? each : followUp(context.api, each));
  const results = await pMap(due, step, { concurrency: parallelWrites });
  const after = new Map(due.map((decision, index) => [decision, results[index]!]));
  return plan.map((decision) => after.get(decision) ?? decision);
}

function tooBusy(decision: Decision): Decision {
  return abandon(decision, "failed", "conflict", `it changed under this pass ${mostConflicts} times in a row`);
}
