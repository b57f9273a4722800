import { parseNamespace } from "../../core/model/namespaces.ts";
import { isPossibleName } from "../../core/model/source.ts";
import type { FluxRef } from "../../runner/hook-scope.ts";
import { ParseError, quote } from "../../util/errors.ts";
import { list } from "./option.ts";

function parseFluxRef(text: string): FluxRef {
  const [namespace = "", name = "", ...rest] = text.split("/");
  if (!isPossibleName(name) || rest.length > 0) {
    throw new ParseError(`${quote(text)} is not NAMESPACE/NAME, such as flux-system/shop`);
  }
  return { namespace: parseNamespace(namespace), name };
}

/** Argo CD calls an Application outside its own namespace `namespace/name`, and tracks it as `namespace_name`. */
function parseApplication(text: string): string {
  const parts = text.split(/[/_]/);
  if (parts.length <= 2 && parts.every(isPossibleName)) return parts.join("_");
  throw new ParseError(`${quote(text)} is not the name of an Application`);
}

export const hooks = {
  title: "Hook scope",
  options: {
    argocdApp: list("NAME", parseApplication, "Only this Application's workloads, and the consumers of its sources"),
    fluxKustomization: list("NAMESPACE/NAME", parseFluxRef, "The same for a Kustomization and its HelmReleases"),
    fluxHelmrelease: list("NAMESPACE/NAME", parseFluxRef, "The same for a HelmRelease"),
  },
};
