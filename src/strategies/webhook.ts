import pMap from "p-map";
import { idOf } from "../core/model/workload.ts";
import { abandon, type Decision } from "../core/verdict/decision.ts";
import { groupBy } from "../util/lists.ts";
import { post } from "../util/post.ts";
import type { Courier, Delivery } from "./courier.ts";

/** Notifies instead of restarting: one POST for each change. A stamp moves only after a 2xx. */
export function webhookCourier(url: URL, proxy?: URL): Courier {
  return { review, startPass: () => deliveryTo(url, proxy) };
}

function review(decision: Decision): Decision {
  const { restart, stamp, verdict } = decision;
  if (!restart || !stamp) return decision;
  return {
    ...decision,
    verdict: { ...verdict, outcome: "notified" },
    // What becomes of the pods is the receiver's business.
    stamp: { ...stamp, old: undefined, rollout: undefined },
    restart: { ...restart, via: "webhook" },
  };
}

function deliveryTo(url: URL, proxy: URL | undefined): Delivery {
  // After a conflict on the stamp a workload comes round again. A receiver that edits the workload causes one.
  const told = new Set<string>();
  const newsOf = ({ subject, restart }: Decision): string => `${subject.workload.uid} ${restart!.token.hash}`;

  return async (round) => {
    const failures = new Map<Decision, string>();
    const send = async (some: Decision[]): Promise<void> => {
      const failure = await post(url, { contentType: "application/json", body: JSON.stringify(bodyOf(some)) }, proxy);
      for (const decision of some) {
        if (failure) failures.set(decision, `${decision.verdict.reason}, but the webhook failed: ${failure}`);
        else told.add(newsOf(decision));
      }
    };
    const untold = round.filter((decision) => decision.restart && !told.has(newsOf(decision)));
    await pMap(groupBy(untold, changeOf).values(), send, { concurrency: 4 });
    return round.map((each) => (failures.has(each) ? abandon(each, "failed", "webhook", failures.get(each)!) : each));
  };
}

function changeOf({ subject, verdict }: Decision): string {
  return `${subject.workload.namespace} ${verdict.changed.toSorted().join(" ")}`;
}

function bodyOf(decisions: Decision[]): object {
  return {
    // All that Reloader sends, which a receiver may be looking for.
    webhook: "update successful",
    namespace: decisions[0]!.subject.workload.namespace,
    sources: decisions[0]!.verdict.changed,
    workloads: decisions.map(({ subject }) => idOf(subject.workload)),
  };
}
