import pMap from "p-map";
import { groupBy } from "../model/lists.ts";
import { idOf } from "../model/workload.ts";
import { abandon, type Decision } from "../plan/decision.ts";
import type { Courier } from "./courier.ts";

const deadline = 10_000;

/** Notifies instead of restarting: one POST for each change. A stamp moves only after a 2xx. */
export function webhookCourier(url: URL): Courier {
  return {
    review(decision) {
      const { restart, stamp, verdict } = decision;
      if (!restart || !stamp) return decision;
      return {
        ...decision,
        verdict: { ...verdict, outcome: "notified" },
        // What becomes of the pods is the receiver's business.
        stamp: { ...stamp, old: undefined, rollout: undefined },
        restart: { ...restart, via: "webhook" },
      };
    },

    async deliver(round) {
      const changes = groupBy(
        round.filter(({ restart }) => restart),
        changeOf,
      );
      const send = async ([change, some]: [string, Decision[]]): Promise<[string, string | undefined]> => [
        change,
        await post(url, some),
      ];
      const failures = new Map(await pMap(changes, send, { concurrency: 4 }));
      return round.map((decision) => {
        const failure = decision.restart && failures.get(changeOf(decision));
        return failure ? abandon(decision, "failed", "webhook", failure) : decision;
      });
    },
  };
}

function changeOf({ subject, verdict }: Decision): string {
  return `${subject.workload.namespace} ${verdict.changed.join(" ")}`;
}

/** Why it failed, if it did. The URL is a credential, so no message quotes it. */
async function post(url: URL, decisions: Decision[]): Promise<string | undefined> {
  const body = {
    webhook: "update successful",
    namespace: decisions[0]!.subject.workload.namespace,
    sources: decisions[0]!.verdict.changed,
    workloads: decisions.map(({ subject }) => idOf(subject.workload)),
  };
  try {
    const response = await fetch(url, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(body),
      redirect: "manual",
      signal: AbortSignal.timeout(deadline),
    });
    await response.body?.cancel();
    return response.ok ? undefined : `the webhook answered ${response.status}`;
  } catch {
    return "the webhook could not be reached";
  }
}
