import { generate } from "selfsigned";
import type { KeyPair } from "./control-plane/credentials.ts";

interface Terms {
  /** Self-signed without one. */
  issuer?: KeyPair;
  expired?: boolean;
  validUntil?: number;
  algorithm?: "sha1" | "sha256";
}

const day = 24 * 3600_000;

export function authority(commonName: string, terms: Terms = {}): Promise<KeyPair> {
  return issue(commonName, terms, [
    { name: "basicConstraints", cA: true },
    { name: "keyUsage", keyCertSign: true },
  ]);
}

/** `names` are DNS names and IP addresses. The certificate is for a server unless `usage` says otherwise. */
export function leaf(commonName: string, names: string[], terms: Terms & { usage?: "clientAuth" }): Promise<KeyPair> {
  const altNames = names.map((name) => (/^[\d.]+$|:/.test(name) ? { type: 7, ip: name } : { type: 2, value: name }));
  return issue(commonName, terms, [
    { name: "basicConstraints", cA: false },
    { name: "extKeyUsage", [terms.usage ?? "serverAuth"]: true },
    ...(names.length > 0 ? [{ name: "subjectAltName", altNames }] : []),
  ]);
}

async function issue(
  commonName: string,
  { issuer, expired, validUntil, algorithm }: Terms,
  extensions: any[],
): Promise<KeyPair> {
  const pems = await generate([{ name: "commonName", value: commonName }], {
    keyType: "ec",
    algorithm: algorithm ?? "sha256",
    notBeforeDate: new Date(Date.now() - 2 * day),
    notAfterDate: new Date(validUntil ?? Date.now() + (expired ? -day : day)),
    ca: issuer,
    extensions,
  });
  return { cert: `${pems.cert.trim()}\n`, key: pems.private };
}
