import { createHash, createHmac } from "node:crypto";
import objectHash from "object-hash";
import { compareText } from "../../util/lists.ts";
import { contentOf, isConfidential, type Source } from "../model/source.ts";

// Everything here ends up in stamps, tokens and Git. Golden vectors pin it: see docs/stamp-format.md.

export type Value = string | Uint8Array;

/** SHA-256 over keys and values in key order. Each has its length in front, so no two maps give the same bytes. */
export function fingerprintOf(entries: Iterable<readonly [string, Value]>): string {
  const hash = createHash("sha256");
  for (const [key, value] of [...entries].sort(([a], [b]) => compareText(a, b))) {
    hash.update(`${Buffer.byteLength(key)}:${key}${Buffer.byteLength(value)}:`).update(value);
  }
  return hash.digest("base64url");
}

/** A Secret's digest is keyed by its UID, so that a reader of the stamp cannot test guesses against it. */
export function digestOf(source: Source, keys: readonly string[] | undefined): string {
  const { fingerprint } = contentOf(source, keys);
  return isConfidential(source.kind) ? keyed(source.uid, fingerprint) : shorten(fingerprint);
}

/** A second digest of a Secret, under Restamp's own key, which survives its being recreated. */
export function stableDigestOf(source: Source, keys: readonly string[] | undefined, key: Uint8Array): string {
  return keyed(key, `${source.namespace}/${source.name}/${contentOf(source, keys).fingerprint}`);
}

/** One digest for many, by source id. */
export function groupDigest(digests: [string, string][]): string {
  return shorten(fingerprintOf(digests));
}

/** The hash in stamps and tokens, over digests by source id. */
export function compositeHash(digests: Record<string, string>): string {
  return objectHash(digests, { algorithm: "sha256", encoding: "hex", respectType: false }).slice(0, 32);
}

export function keyed(key: Value, text: string): string {
  return shorten(createHmac("sha256", key).update(text).digest("base64url"));
}

/** 132 bits. */
function shorten(digest: string): string {
  return digest.slice(0, 22);
}
