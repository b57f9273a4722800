import { createPrivateKey, X509Certificate } from "node:crypto";
import pMap from "p-map";
import {
  certificateKey,
  formatOf,
  type Inspected,
  type Inspection,
  type KeyPair,
  privateKeyKey,
} from "../core/model/inspection.ts";
import type { SourceObject } from "../core/model/objects.ts";
import { type Source, sourceKinds } from "../core/model/source.ts";
import { fingerprintOf, type Value } from "../core/stamp/digest.ts";
import { valuesOf } from "../core/stamp/source.ts";
import type { Api } from "../kube/api.ts";
import { messageOf } from "../util/errors.ts";
import { unique } from "../util/lists.ts";
import { parallelGets } from "./reader.ts";
import { syntaxOf } from "./syntax.ts";

/** An answer lasts as long as its source is kept, so a restart that waits in the loop costs no further reads. */
const known = new WeakMap<Source, Inspected>();

/** A pass keeps only digests, so the few sources that have to be parsed are read again. */
export async function inspectSources(api: Api, sources: Source[]): Promise<Map<Source, Inspection>> {
  const read = async (source: Source): Promise<Inspection> => {
    const { kind, namespace, name, whole } = source;
    const object = await api.get<SourceObject>({ resource: sourceKinds[kind], namespace, name });
    const values = object && valuesOf(kind, object);
    if (!values || fingerprintOf(values) !== whole.fingerprint) return { type: "rewritten" };
    known.set(source, inspect(source, values));
    return known.get(source)!;
  };
  const unreadable = (error: unknown): Inspection => ({ type: "unreadable", error: messageOf(error) });
  const entryOf = async (source: Source): Promise<[Source, Inspection]> => [
    source,
    known.get(source) ?? (await read(source).catch(unreadable)),
  ];
  return new Map(await pMap(unique(sources), entryOf, { concurrency: parallelGets }));
}

export function inspect({ isTls }: Source, values: Map<string, Value>): Inspected {
  const syntax = [...values].flatMap(([key, value]) => {
    const format = formatOf(key);
    return format ? [[key, syntaxOf(format, value)] as const] : [];
  });
  const bytesOf = (key: string): Buffer => Buffer.from(values.get(key) ?? "");
  const pair = isTls ? pairOf(bytesOf(certificateKey), bytesOf(privateKeyKey)) : undefined;
  return { type: "inspected", syntax: new Map(syntax), pair };
}

/** As in a TLS handshake, the first certificate of a chain is the one that the key belongs to. */
function pairOf(chain: Buffer, key: Buffer): KeyPair {
  const certificate = unlessRefused(() => new X509Certificate(chain));
  if (!certificate) return {};
  const validity = { from: Date.parse(certificate.validFrom), until: Date.parse(certificate.validTo) };
  if (key.includes("ENCRYPTED")) return { validity, key: "encrypted" };
  const matches = unlessRefused(() => certificate.checkPrivateKey(createPrivateKey(key)));
  return { validity, key: matches === undefined ? "unreadable" : matches ? "matches" : "differs" };
}

function unlessRefused<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
