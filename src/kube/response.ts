import { STATUS_CODES } from "node:http";
import * as v from "valibot";
import { isFields } from "../core/model/objects.ts";
import { oneLine } from "../util/text.ts";
import { ApiError } from "./errors.ts";
import { type ApiRequest, describe, isWrite } from "./request.ts";

/** Parses a JSON object, or gives `undefined`. The parser's own errors quote their input, which may be a Secret. */
export function parseObject(text: string): object | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isFields(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

const text = v.nullish(v.string());
const statusSchema = v.object({
  kind: v.literal("Status"),
  code: v.nullish(v.number()),
  reason: text,
  message: text,
  details: v.nullish(v.object({ name: text, kind: text, causes: v.nullish(v.array(v.object({ reason: text }))) })),
});

/** The API server's own error body. Proxies and load balancers do not send one. */
export type Status = v.InferOutput<typeof statusSchema>;

export function asStatus(body: unknown): Status | undefined {
  const result = v.safeParse(statusSchema, body);
  return result.success ? result.output : undefined;
}

export function isDisruptionBudget(status: Status | undefined): boolean {
  return status?.details?.causes?.some(({ reason }) => reason === "DisruptionBudget") ?? false;
}

export function statusError(
  request: ApiRequest,
  code: number,
  status: Status | undefined,
  afterLostReply = false,
): ApiError {
  const { kind, name } = status?.details ?? {};
  return new ApiError(oneLine(`cannot ${describe(request)}: ${explain(request, code, status)}`), {
    status: code,
    reason: status?.reason ?? undefined,
    subject: kind && name ? { plural: kind, name } : undefined,
    afterLostReply,
  });
}

function explain(request: ApiRequest, code: number, status: Status | undefined): string {
  const bare = `HTTP ${code} ${STATUS_CODES[code] ?? ""}`.trim();
  if (code === 401) return `the server refused the credentials (${bare})`;
  if (!status?.message) return bare;

  const [, user, verb, resource] = /User (".*?") cannot (\w+) resource "([^"]+)"/.exec(status.message) ?? [];
  if (code === 403 && user) return `RBAC does not grant "${verb}" on "${resource}" to ${user}`;

  // Validation, admission and storage errors can all quote the object.
  const mayQuoteSecret = request.resource.plural === "secrets" && (isWrite(request) || code >= 500);
  return mayQuoteSecret ? `${bare} (the server's message is withheld, as it may quote the Secret)` : status.message;
}
