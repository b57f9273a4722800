import type { Address, Api, Query } from "../../../src/kube/api.ts";
import { ApiError } from "../../../src/kube/errors.ts";
import type { KubeObject } from "../../support/objects.ts";
import type { Cluster } from "./store.ts";

const kinds =
  "ConfigMap Secret Deployment StatefulSet DaemonSet ReplicaSet ControllerRevision Pod Lease PinTable".split(" ");
const byPlural = new Map(kinds.map((kind) => [`${kind.toLowerCase()}s`, kind]));

export const kindAt = ({ resource }: Pick<Query, "resource">): string => byPlural.get(resource.plural) ?? "";

export function shown(object: KubeObject, { metadataOnly }: Query): KubeObject {
  return metadataOnly ? ({ metadata: object.metadata } as KubeObject) : object;
}

function matches(term: string, labels: Record<string, string> = {}): boolean {
  const [key, value] = term.replace("!", "").split("=");
  return (value === undefined ? key! in labels : labels[key!] === value) !== term.startsWith("!");
}

/** The part of the API server that a pass uses. It serves any other kind as an empty list. */
export function apiOver(cluster: Cluster): Api {
  const storeAt = ({ namespace }: Address) => cluster.store(namespace!);
  const get = (address: Address) => storeAt(address).get(kindAt(address), address.name);
  const guard = (address: Address, version: string | undefined) => {
    if (!get(address)) throw new ApiError("not found", { status: 404, reason: "NotFound" });
    if (version && version !== get(address)!.metadata.resourceVersion) {
      throw new ApiError("the object has been modified", { status: 409, reason: "Conflict" });
    }
  };
  const api = {
    defaultNamespace: "default",
    now: () => cluster.now,
    resources: async () => undefined,
    latestVersion: async () => String(cluster.version),
    get: async (address: Address) => get(address),
    async list(query: Query, reduce: (item: object) => unknown) {
      const terms = query.labelSelector?.split(",") ?? [];
      query.onVersion?.(String(cluster.version));
      return (query.namespace ? [cluster.store(query.namespace)] : [...cluster.stores.values()])
        .flatMap((store) => store.list(kindAt(query)))
        .filter(({ metadata }) => terms.every((term) => matches(term, metadata.labels)))
        .map((object) => reduce(shown(object, query)))
        .filter((item) => item !== undefined);
    },
    create: async (resource: Query["resource"], namespace: string, body: KubeObject) =>
      cluster.store(namespace).put({ ...body, kind: kindAt({ resource }) }),
    async replace(address: Address, body: KubeObject) {
      guard(address, body.metadata.resourceVersion);
      return storeAt(address).put(body);
    },
    delete: async (address: Address) => storeAt(address).delete(kindAt(address), address.name),
    async post(address: Address, { deleteOptions }: any) {
      if (get(address)?.metadata.uid !== deleteOptions.preconditions.uid) {
        throw new ApiError("the pod has been replaced", { status: 409, reason: "Conflict" });
      }
      storeAt(address).delete("Pod", address.name);
    },
    async patch(address: Address, { metadata: { resourceVersion, ...metadata }, ...rest }: any, _type, options) {
      guard(address, resourceVersion);
      if (!options?.dryRun) storeAt(address).patch("restamp", kindAt(address), address.name, { metadata, ...rest });
      return get(address);
    },
  };
  return api as unknown as Api;
}
