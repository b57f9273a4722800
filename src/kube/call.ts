import { fieldManager } from "../core/model/names.ts";
import type { Resource } from "../core/model/objects.ts";
import { quote } from "../util/errors.ts";
import type { Query } from "./api.ts";
import { ApiError } from "./errors.ts";

const methods = {
  get: "GET",
  list: "GET",
  watch: "GET",
  create: "POST",
  update: "PUT",
  patch: "PATCH",
  delete: "DELETE",
} as const;

/** One request, in the terms that RBAC uses. Without `plural` it asks what the group version serves. */
export interface Call {
  verb: keyof typeof methods;
  resource: Pick<Resource, "apiVersion"> & Partial<Resource>;
  namespace?: string;
  name?: string;
  subresource?: string;
  parameters?: Record<string, string | number | undefined>;
  metadataOnly?: boolean;
  body?: object;
  contentType?: string;
  /** Sending it twice would do it twice, so it is not retried once it may have landed. */
  unrepeatable?: boolean;
}

export function collectionCall(verb: "list" | "watch", query: Query, parameters: Call["parameters"]): Call {
  const { resource, namespace, metadataOnly, labelSelector, fieldSelector } = query;
  return { verb, resource, namespace, metadataOnly, parameters: { labelSelector, fieldSelector, ...parameters } };
}

export function methodOf(call: Call): string {
  return methods[call.verb];
}

export function isWrite(call: Call): boolean {
  return methodOf(call) !== "GET";
}

/**
 * Whether an object could have this name. The API server decodes a path before it splits it,
 * so no encoding keeps the others from addressing something else.
 */
export function isPossibleName(name: string): boolean {
  return !/^\.{0,2}$|[/%\p{Cs}]/u.test(name);
}

export function pathOf(call: Call): string {
  const { resource, namespace, name, subresource } = call;
  const slash = resource.apiVersion.indexOf("/");
  const segments = [
    ...(slash < 0 ? ["api"] : ["apis", resource.apiVersion.slice(0, slash)]),
    resource.apiVersion.slice(slash + 1),
    ...(namespace === undefined ? [] : ["namespaces", namespace]),
    ...[resource.plural, name, subresource].filter((segment) => segment !== undefined),
  ];
  const impossible = segments.find((segment) => !isPossibleName(segment));
  if (impossible !== undefined) {
    throw new ApiError(`cannot ${describe(call)}: ${quote(impossible)} is not a valid name`, { status: 400 });
  }

  const query = new URLSearchParams();
  for (const [key, value] of Object.entries(call.parameters ?? {})) if (value) query.set(key, String(value));
  if (call.body && call.verb !== "delete") query.set("fieldManager", fieldManager);
  return `/${segments.map(encodeURIComponent).join("/")}${query.size > 0 ? `?${query.toString()}` : ""}`;
}

export function acceptOf({ verb, metadataOnly }: Call): string {
  if (!metadataOnly) return "application/json";
  const kind = verb === "list" ? "PartialObjectMetadataList" : "PartialObjectMetadata";
  return `application/json;as=${kind};g=meta.k8s.io;v=v1, application/json`;
}

/** For example `patch deployments.apps "web" in namespace "shop"`. */
export function describe({ verb, resource, namespace, name, subresource }: Call): string {
  if (resource.plural === undefined) return `discover the API ${quote(resource.apiVersion)}`;
  const group = resource.apiVersion.includes("/") ? `.${resource.apiVersion.split("/")[0]}` : "";
  return [
    `${verb} ${resource.plural}${group}${subresource ? `/${subresource}` : ""}`,
    ...(name === undefined ? [] : [quote(name)]),
    namespace === undefined ? "cluster-wide" : `in namespace ${quote(namespace)}`,
  ].join(" ");
}
