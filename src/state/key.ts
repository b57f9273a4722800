import { randomBytes } from "node:crypto";
import { keySecretName } from "../core/model/names.ts";
import type { SourceObject } from "../core/model/objects.ts";
import { sourceKinds } from "../core/model/source.ts";
import type { Api } from "../kube/api.ts";
import { isConflict, isForbidden, isNotFound } from "../kube/errors.ts";

/**
 * Restamp's own key, from the state namespace. With `mayWrite` it fills an empty Secret or creates one.
 * `undefined` where that is out of reach: without a key everything else works.
 */
export async function readKey(api: Api, namespace: string, mayWrite: boolean): Promise<Uint8Array | undefined> {
  const address = { resource: sourceKinds.Secret, namespace, name: keySecretName };
  const keyIn = (secret: SourceObject | undefined): Uint8Array | undefined =>
    secret?.data?.key ? Buffer.from(secret.data.key, "base64") : undefined;

  try {
    const secret = await api.get<SourceObject>(address);
    if (keyIn(secret) || !mayWrite) return keyIn(secret);

    const data = { key: Buffer.from(randomBytes(32).toString("hex")).toString("base64") };
    const { resourceVersion } = secret?.metadata ?? {};
    const write = secret
      ? api.patch<SourceObject>(address, { metadata: { resourceVersion }, data })
      : api.create<SourceObject>(address.resource, namespace, { metadata: { name: keySecretName }, data });
    return keyIn(
      await write.catch((error: unknown) => {
        if (isConflict(error)) return api.get<SourceObject>(address);
        throw error;
      }),
    );
  } catch (error) {
    if (isForbidden(error) || isNotFound(error)) return undefined;
    throw error;
  }
}
