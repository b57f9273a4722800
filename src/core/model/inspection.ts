// What parsing a source's values has shown. None of it quotes a value, which may be a Secret's.

export type Format = "JSON" | "YAML" | "TOML";

export type Syntax =
  { type: "valid" } | { type: "invalid"; line: number; cause: string } | { type: "unchecked"; why: string };

export const certificateKey = "tls.crt";
export const privateKeyKey = "tls.key";

export interface KeyPair {
  /** When the certificate is valid. Absent when it cannot be read. */
  validity?: { from: number; until: number };
  /** An encrypted key cannot be compared. */
  key?: "matches" | "differs" | "unreadable" | "encrypted";
}

export interface Inspected {
  type: "inspected";
  /** For each key whose name says a format. */
  syntax: Map<string, Syntax>;
  /** For a TLS Secret. */
  pair?: KeyPair;
}

/** A source is read again to be parsed, and may have been `rewritten` by then. */
export type Inspection = Inspected | { type: "rewritten" } | { type: "unreadable"; error: string };

export function formatOf(key: string): Format | undefined {
  const ending = /\.(json|ya?ml|toml)$/i.exec(key)?.[1]!.toUpperCase();
  return ending === "YML" ? "YAML" : (ending as Format | undefined);
}
