import type { Address, Api, Query } from "../../../src/kube/api.ts";
import { ApiError } from "../../../src/kube/errors.ts";
import { namespace, type Store } from "./store.ts";

const kinds = "ConfigMap Secret Deployment StatefulSet DaemonSet ReplicaSet ControllerRevision Pod Lease".split(" ");
const byPlural = new Map(kinds.map((kind) => [`${kind.toLowerCase()}s`, kind]));

/** The part of the API server that a pass uses. It serves any other kind as an empty list. */
export function apiOver(store: Store): Api {
  const kindAt = ({ resource }: Address | Query) => byPlural.get(resource.plural) ?? "";
  const api = {
    defaultNamespace: namespace,
    now: () => store.now,
    resources: async () => undefined,
    get: async (address: Address) => store.get(kindAt(address), address.name),
    async list(query: Query, reduce: (item: object) => unknown) {
      const wanted = query.labelSelector?.split(",").map((term) => term.split("=")) ?? [];
      return store
        .list(kindAt(query))
        .filter(({ metadata }) => wanted.every(([key, value]) => metadata.labels?.[key!] === value))
        .map((object) => reduce(query.metadataOnly ? { metadata: object.metadata } : object))
        .filter((item) => item !== undefined);
    },
    async post(address: Address, { deleteOptions }: any) {
      if (store.get("Pod", address.name)?.metadata.uid !== deleteOptions.preconditions.uid) {
        throw new ApiError("the pod has been replaced", { status: 409, reason: "Conflict" });
      }
      store.delete("Pod", address.name);
    },
    async patch(address: Address, { metadata: { resourceVersion, ...metadata }, ...rest }: any, _type, options) {
      const [kind, name] = [kindAt(address), address.name];
      if (resourceVersion && resourceVersion !== store.get(kind, name)!.metadata.resourceVersion) {
        throw new ApiError("the object has been modified", { status: 409, reason: "Conflict" });
      }
      if (!options?.dryRun) store.patch("restamp", kind, name, { metadata, ...rest });
      return store.get(kind, name);
    },
  };
  return api as unknown as Api;
}
