import { hash } from "node:crypto";

/** A short digest for text that is only compared for equality, such as a rule or a key name. */
export function shortHash(text: string, length = 8): string {
  return hash("sha256", text, "base64url").slice(0, length);
}
