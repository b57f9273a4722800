import { createHash, createHmac } from "node:crypto";
import objectHash from "object-hash";
import { compareText } from "../../util/lists.ts";
import type { Key } from "../model/policy.ts";
import { contentOf, isConfidential, type Source, type SourceKind } from "../model/source.ts";
import type { Digests } from "./schema.ts";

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

/** How a Secret's digests are made. With no key they are under its UID, which more people can see. */
export interface Keying {
  key?: Key;
  /** They were made under the UID, and put under the key afterwards. */
  sealed?: boolean;
}

export function toKey(bytes: Uint8Array): Key {
  return { bytes, id: keyed(bytes, "id").slice(0, 8) };
}

/** A ConfigMap's digests need no key. */
export function keyFor(kind: SourceKind, key: Key | undefined): Key | undefined {
  return isConfidential(kind) ? key : undefined;
}

/** The way to make digests that can be compared with these. `undefined` if they are under another key. */
export function keyingOf(stored: Pick<Digests, "key" | "sealed">, key: Key | undefined): Keying | undefined {
  if (stored.key === undefined) return {};
  return stored.key === key?.id ? { key, sealed: stored.sealed } : undefined;
}

/** Puts a digest under the key where the content behind it is no longer at hand. It keeps its length. */
export function seal(key: Key, digest: string): string {
  return createHmac("sha256", key.bytes).update(digest).digest("hex").slice(0, digest.length);
}

/** Makes a digest with `make`, which gets the key to use, or none for the UID. */
export function under({ key, sealed }: Keying, make: (key: Key | undefined) => string): string {
  return key && sealed ? seal(key, make(undefined)) : make(key);
}

/** A digest of something that a Secret holds. Its place is part of it, so no other Secret's digest tells anything. */
export function secretDigest({ namespace, name, uid }: Source, text: string, key: Key | undefined): string {
  return key ? keyed(key.bytes, `${namespace}/${name}/${text}`) : keyed(uid, text);
}

export function digestOf(source: Source, keys: readonly string[] | undefined, keying: Keying = {}): string {
  const { fingerprint } = contentOf(source, keys);
  return isConfidential(source.kind)
    ? under(keying, (key) => secretDigest(source, fingerprint, key))
    : shorten(fingerprint);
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
