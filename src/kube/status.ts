import { STATUS_CODES } from "node:http";
import * as v from "valibot";
import { oneLine } from "../util/text.ts";
import { type Call, describe, isWrite } from "./call.ts";
import { ApiError } from "./errors.ts";

const text = v.nullish(v.string());
const statusSchema = v.object({
  kind: v.literal("Status"),
  code: v.nullish(v.number()),
  reason: text,
  message: text,
  details: v.nullish(v.object({ name: text, kind: text, causes: v.nullish(v.array(v.object({ reason: text }))) })),
});

/** How the API server itself explains a refusal. Whatever stands in front of it answers in other ways. */
export type Status = v.InferOutput<typeof statusSchema>;

export function asStatus(body: unknown): Status | undefined {
  const result = v.safeParse(statusSchema, body);
  return result.success ? result.output : undefined;
}

export function isDisruptionBudget(status: Status | undefined): boolean {
  return status?.details?.causes?.some(({ reason }) => reason === "DisruptionBudget") ?? false;
}

export function refusal(call: Call, code: number, status: Status | undefined, afterLostReply = false): ApiError {
  const { kind, name } = status?.details ?? {};
  return new ApiError(oneLine(`cannot ${describe(call)}: ${explain(call, code, status)}`), {
    status: code,
    reason: status?.reason ?? undefined,
    subject: kind && name ? { plural: kind, name } : undefined,
    afterLostReply,
  });
}

function explain(call: Call, code: number, status: Status | undefined): string {
  const bare = `HTTP ${code} ${STATUS_CODES[code] ?? ""}`.trim();
  if (code === 401) return `the server refused the credentials (${bare})`;
  if (!status?.message) return bare;

  const [, user, verb, resource] = /User (".*?") cannot (\w+) resource "([^"]+)"/.exec(status.message) ?? [];
  if (code === 403 && user) return `RBAC does not grant "${verb}" on "${resource}" to ${user}`;

  // Validation, admission and storage errors can all quote the object.
  const mayQuoteSecret = call.resource.plural === "secrets" && (isWrite(call) || code >= 500);
  return mayQuoteSecret ? `${bare} (the server's words are withheld, as they may quote the Secret)` : status.message;
}
