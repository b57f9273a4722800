import { createHash, randomUUID } from "node:crypto";
import { isConflict, isForbidden, isNotFound } from "../kube/errors.ts";
import type { Context } from "../reconcile/context.ts";
import { messageOf } from "../util/errors.ts";
import { isoTime, oneLine } from "../util/text.ts";
import { situationOf } from "./news.ts";
import type { Notice } from "./notices.ts";

/** `known` means that some pass has written this very Event before. */
export type Receipt = "written" | "known" | "forbidden" | "failed";

const events = { apiVersion: "v1", plural: "events" };
const component = "restamp";

export async function writeEvent({ api, identity, log }: Context, notice: Notice): Promise<Receipt> {
  try {
    await api.create(events, notice.outcome.namespace, toEvent(notice, identity, api.now()));
    return "written";
  } catch (error) {
    if (isConflict(error)) return error.afterLostReply ? "written" : "known";
    log.debug(`an Event was not written: ${messageOf(error)}`);
    // A namespace that is being deleted forbids every create. Nobody is left there to tell.
    if (isNotFound(error) || (isForbidden(error) && error.message.includes("being terminated"))) return "known";
    return isForbidden(error) ? "forbidden" : "failed";
  }
}

function toEvent({ type, title, outcome }: Notice, identity: string, now: number): object {
  const { apiVersion, kind, namespace, name, uid } = outcome;
  // A warning is named after its situation, so the API server refuses a repeat, whichever process sends it.
  const occasion = type === "Warning" ? situationOf(outcome) : randomUUID();
  const suffix = createHash("sha256").update(occasion).digest("hex").slice(0, 16);
  return {
    metadata: { name: `${name.slice(0, 200).replace(/[-.]+$/, "")}.${suffix}` },
    involvedObject: { apiVersion, kind, namespace, name, uid },
    type,
    reason: title,
    message: oneLine(`${outcome.outcome}: ${outcome.reason}`),
    source: { component },
    reportingComponent: component,
    reportingInstance: identity,
    firstTimestamp: isoTime(now),
    lastTimestamp: isoTime(now),
    count: 1,
  };
}
