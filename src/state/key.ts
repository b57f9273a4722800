import { randomBytes } from "node:crypto";
import { keySecretName } from "../core/model/names.ts";
import type { SourceObject } from "../core/model/objects.ts";
import type { DecisionContext, Key } from "../core/model/policy.ts";
import { sourceKinds } from "../core/model/source.ts";
import { toKey } from "../core/stamp/digest.ts";
import type { Address, Api } from "../kube/api.ts";
import { isConflict, isForbidden, isNotFound } from "../kube/errors.ts";

/** With neither field, the install cannot keep a key. */
export type KeyFacts = Pick<DecisionContext, "key" | "keyError">;

/** Restamp's own key, from the state namespace, for a command that writes nothing. */
export async function readKey(api: Api, namespace: string): Promise<KeyFacts> {
  try {
    const key = keyIn(await api.get<SourceObject>(addressIn(namespace)));
    return key
      ? { key }
      : { keyError: `the Secret ${namespace}/${keySecretName} holds none; name the install with --state-namespace` };
  } catch (error) {
    if (isForbidden(error)) return { keyError: error.message };
    throw error;
  }
}

/** The same for a pass that writes, which fills an empty Secret or creates one. */
export async function ensureKey(api: Api, namespace: string): Promise<KeyFacts> {
  const address = addressIn(namespace);
  const secret = await api.get<SourceObject>(address).catch((error: unknown) => {
    if (isForbidden(error)) return error;
    throw error;
  });
  if (secret instanceof Error) return { keyError: secret.message };
  if (keyIn(secret)) return { key: keyIn(secret) };

  const data = { key: Buffer.from(randomBytes(32).toString("hex")).toString("base64") };
  const { resourceVersion } = secret?.metadata ?? {};
  try {
    const written = secret
      ? await api.patch<SourceObject>(address, { metadata: { resourceVersion }, data })
      : await api.create<SourceObject>(address.resource, namespace, { metadata: { name: keySecretName }, data });
    return { key: keyIn(written) };
  } catch (error) {
    if (isConflict(error)) return readKey(api, namespace);
    if (isForbidden(error) || isNotFound(error)) return {};
    throw error;
  }
}

function keyIn(secret: SourceObject | undefined): Key | undefined {
  return secret?.data?.key ? toKey(Buffer.from(secret.data.key, "base64")) : undefined;
}

function addressIn(namespace: string): Address {
  return { resource: sourceKinds.Secret, namespace, name: keySecretName };
}
