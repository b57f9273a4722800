import { type Pin, versionHashLength, versionInfix } from "../model/pins.ts";
import type { Key } from "../model/policy.ts";
import { isConfidential, type Source } from "../model/source.ts";
import { digestOf, keyFor, secretDigest } from "./digest.ts";

/** The name that a version of the source's present content has. A Secret's tells nothing without Restamp's key. */
export function versionNameOf(source: Source, key: Key | undefined): string {
  const { kind, name, whole } = source;
  const digest = isConfidential(kind) ? secretDigest(source, `version ${whole.fingerprint}`, key) : whole.fingerprint;
  return `${name}${versionInfix}${Buffer.from(digest, "base64url").toString("hex").slice(0, versionHashLength)}`;
}

export function pinDigestOf(source: Source, keys: readonly string[] | undefined, ownKey: Key | undefined): string {
  const key = keyFor(source.kind, ownKey);
  return [key?.id ?? [], digestOf(source, keys, { key })].flat().join(" ");
}

/** Whether a pin gives other content than this digest stands for. Digests under different keys do not tell. */
export function isOtherContent({ digest }: Pin, present: string): boolean {
  const keyIdIn = (text: string): string => text.slice(0, text.indexOf(" ") + 1);
  return digest !== present && keyIdIn(digest) === keyIdIn(present);
}
