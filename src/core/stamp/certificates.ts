import { X509Certificate } from "node:crypto";
import type { Source } from "../model/source.ts";
import type { Value } from "./digest.ts";

const header = "-----BEGIN CERTIFICATE-----";

/** When the certificate under each key expires. Absent where the source holds none. */
export function expiriesIn(values: Map<string, Value>): Source["expiries"] {
  let expiries: Map<string, number> | undefined;
  for (const [key, value] of values) {
    const certificate = firstCertificateIn(value);
    // A bundle of authorities often keeps an expired one. A self-signed `tls.crt` may call itself an authority too.
    if (!certificate || (certificate.ca && key !== "tls.crt")) continue;
    const expiresAt = Date.parse(certificate.validTo);
    if (expiresAt > 0) (expiries ??= new Map()).set(key, expiresAt);
  }
  return expiries;
}

/** The first expiry among the keys in use. `undefined` stands for all keys. */
export function expiryOf({ expiries }: Source, inUse: readonly string[] | undefined): number | undefined {
  return expiries && earliest(inUse ? inUse.map((key) => expiries.get(key)) : [...expiries.values()]);
}

export function earliest(times: (number | undefined)[]): number | undefined {
  return times.filter((time) => time !== undefined).sort((a, b) => a - b)[0];
}

/** A chain begins with the certificate that is served. */
function firstCertificateIn(value: Value): X509Certificate | undefined {
  const text = typeof value === "string" ? value : Buffer.from(value.buffer, value.byteOffset, value.length);
  try {
    return text.includes(header) ? new X509Certificate(text) : undefined;
  } catch {
    return undefined;
  }
}
