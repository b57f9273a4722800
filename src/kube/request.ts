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

/** One request, in the terms that RBAC uses. Without `plural` it is a discovery request for the group version. */
export interface ApiRequest {
  verb: keyof typeof methods;
  resource: Pick<Resource, "apiVersion"> & Partial<Resource>;
  namespace?: string;
  name?: string;
  subresource?: string;
  parameters?: Record<string, string | number | undefined>;
  metadataOnly?: boolean;
  maxBytes?: number;
  body?: object;
  contentType?: string;
  /** Such a request is not retried once the server may have applied it. */
  nonIdempotent?: boolean;
}

export function collectionRequest(
  verb: "list" | "watch",
  query: Query,
  parameters: ApiRequest["parameters"],
): ApiRequest {
  const { resource, namespace, metadataOnly, labelSelector, fieldSelector } = query;
  return { verb, resource, namespace, metadataOnly, parameters: { labelSelector, fieldSelector, ...parameters } };
}

export function methodOf(request: ApiRequest): string {
  return methods[request.verb];
}

export function isWrite(request: ApiRequest): boolean {
  return methodOf(request) !== "GET";
}

/**
 * The API server decodes a path before it splits it. So a name such as ".." or "a/b" would address another object,
 * however it is encoded.
 */
function isValidPathSegment(name: string): boolean {
  return !/^\.{0,2}$|[/%\p{Cs}]/u.test(name);
}

export function pathOf(request: ApiRequest): string {
  const { resource, namespace, name, subresource } = request;
  const slash = resource.apiVersion.indexOf("/");
  const segments = [
    ...(slash < 0 ? ["api"] : ["apis", resource.apiVersion.slice(0, slash)]),
    resource.apiVersion.slice(slash + 1),
    ...(namespace === undefined ? [] : ["namespaces", namespace]),
    ...[resource.plural, name, subresource].filter((segment) => segment !== undefined),
  ];
  const invalid = segments.find((segment) => !isValidPathSegment(segment));
  if (invalid !== undefined) {
    throw new ApiError(`cannot ${describe(request)}: ${quote(invalid)} is not a valid name`, { status: 400 });
  }

  const query = new URLSearchParams();
  for (const [key, value] of Object.entries(request.parameters ?? {})) if (value) query.set(key, String(value));
  if (request.body && request.verb !== "delete") query.set("fieldManager", fieldManager);
  return `/${segments.map(encodeURIComponent).join("/")}${query.size > 0 ? `?${query.toString()}` : ""}`;
}

export function acceptOf({ verb, metadataOnly }: ApiRequest): string {
  if (!metadataOnly) return "application/json";
  const kind = verb === "list" ? "PartialObjectMetadataList" : "PartialObjectMetadata";
  return `application/json;as=${kind};g=meta.k8s.io;v=v1, application/json`;
}

/** For example `patch deployments.apps "web" in namespace "shop"`. */
export function describe({ verb, resource, namespace, name, subresource }: ApiRequest): string {
  if (resource.plural === undefined) return `discover the API ${quote(resource.apiVersion)}`;
  const group = resource.apiVersion.includes("/") ? `.${resource.apiVersion.split("/")[0]}` : "";
  return [
    `${verb} ${resource.plural}${group}${subresource ? `/${subresource}` : ""}`,
    ...(name === undefined ? [] : [quote(name)]),
    namespace === undefined ? "cluster-wide" : `in namespace ${quote(namespace)}`,
  ].join(" ");
}
