import { createHash } from "node:crypto";

/** Stands in for a text that is only ever compared for equality, such as a rule or a key name. */
export function shortHash(text: string, length = 8): string {
  return createHash("sha256").update(text).digest("base64url").slice(0, length);
}
