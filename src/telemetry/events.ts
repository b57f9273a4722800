import { createHash, randomUUID } from "node:crypto";
import { isConflict, isForbidden, isNotFound } from "../kube/errors.ts";
import type { Context } from "../pass/context.ts";
import { outcomeWord } from "../report/outcomes.ts";
import { messageOf } from "../util/errors.ts";
import { isoTime, oneLine } from "../util/text.ts";
import { dedupeKey } from "./dedupe.ts";
import type { Notice } from "./notices.ts";

/** `duplicate` means that an earlier pass, in any process, has written this Event. */
export type EventResult = "written" | "duplicate" | "forbidden" | "failed";

const events = { apiVersion: "v1", plural: "events" };
const component = "restamp";

export async function writeEvent({ api, log }: Context, identity: string, notice: Notice): Promise<EventResult> {
  try {
    await api.create(events, notice.outcome.namespace, toEvent(notice, identity, api.now()));
    return "written";
  } catch (error) {
    if (isConflict(error)) return error.afterLostReply ? "written" : "duplicate";
    log.debug(`an Event was not written: ${messageOf(error)}`);
    // A namespace that is being deleted forbids every create. That is not worth a warning or an alert.
    if (isNotFound(error) || (isForbidden(error) && error.message.includes("being terminated"))) return "duplicate";
    return isForbidden(error) ? "forbidden" : "failed";
  }
}

function toEvent({ type, title, outcome }: Notice, identity: string, now: number): object {
  const { apiVersion, kind, namespace, name, uid } = outcome;
  // A warning's name comes from its dedupe key, so the API server rejects a repeat from any process.
  const key = type === "Warning" ? dedupeKey(outcome) : randomUUID();
  const suffix = createHash("sha256").update(key).digest("hex").slice(0, 16);
  return {
    metadata: { name: `${name.slice(0, 200).replace(/[-.]+$/, "")}.${suffix}` },
    involvedObject: { apiVersion, kind, namespace, name, uid },
    type,
    reason: title,
    message: oneLine(`${outcomeWord(outcome)}: ${outcome.reason}`),
    source: { component },
    reportingComponent: component,
    reportingInstance: identity,
    firstTimestamp: isoTime(now),
    lastTimestamp: isoTime(now),
    count: 1,
  };
}
