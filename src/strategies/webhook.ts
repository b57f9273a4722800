import pMap from "p-map";
import { idOf } from "../core/model/workload.ts";
import { abandon, type Decision, restartOf } from "../core/verdict/decision.ts";
import { groupBy } from "../util/lists.ts";
import type { Step, Strategy, WebhookSettings } from "./strategy.ts";

/** Notifies instead of restarting: one POST for each change. A stamp moves only after a 2xx. */
export const webhookStrategy: Strategy = {
  name: "webhook",
  replacedBy: "nobody",
  outcome: "notified",
  steps: ({ webhook }) => ({ beforeWrite: webhook && notifier(webhook) }),
};

const parallelPosts = 4;

function notifier({ url, proxy }: WebhookSettings): Step {
  // A receiver that edits the workload causes a conflict on the stamp, and the workload then comes in a second batch.
  const sent = new Set<string>();
  const dedupeKey = (decision: Decision): string => `${decision.workload.uid} ${restartOf(decision)!.token.hash}`;

  return async (batch) => {
    const { post } = await import("../util/post.ts");
    const errors = new Map<Decision, string>();
    const send = async (some: Decision[]): Promise<void> => {
      const error = await post(url, { contentType: "application/json", body: JSON.stringify(bodyOf(some)) }, proxy);
      for (const decision of some) {
        if (error) errors.set(decision, error);
        else sent.add(dedupeKey(decision));
      }
    };
    const unsent = batch.filter((decision) => restartOf(decision) && !sent.has(dedupeKey(decision)));
    await pMap(groupBy(unsent, changeOf).values(), send, { concurrency: parallelPosts });
    return batch.map((decision) => {
      const error = errors.get(decision);
      return error ? abandon(decision, "failed", { type: "webhook", error }) : decision;
    });
  };
}

function changeOf({ workload, verdict }: Decision): string {
  return `${workload.namespace} ${verdict.changed.toSorted().join(" ")}`;
}

function bodyOf(decisions: Decision[]): object {
  return {
    // This field is all that Reloader sends, and a receiver may be looking for it.
    webhook: "update successful",
    namespace: decisions[0]!.workload.namespace,
    sources: decisions[0]!.verdict.changed,
    workloads: decisions.map(({ workload }) => idOf(workload)),
  };
}
