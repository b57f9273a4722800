import { parseNamespace } from "../../core/model/namespaces.ts";
import { choice, type Option, optional, toggle } from "./option.ts";

/** May be repeated. Unlike `list` it leaves commas alone, which paths and other programs' flags may hold. */
export function repeated(placeholder: string, help: string): Option<string[]> {
  return { help: `${help}. May be repeated`, placeholder, parse: (texts) => texts.filter(Boolean) };
}

export const manifests = {
  title: "Manifests",
  options: {
    namespace: optional("NAME", parseNamespace, "For objects that have none, instead of default", { short: "n" }),
    kustomizeArg: repeated("ARG", "Passed to kustomize, such as --kustomize-arg=--enable-helm"),
    offline: toggle(
      "Fetch nothing. diff takes charts and remote bases from its cache alone, and stamp leaves them unbuilt",
    ),
  },
};

export const findings = {
  title: "Report",
  options: {
    output: choice(["table", "json", "markdown", "wide"], "The report's format. wide wraps nothing", { short: "o" }),
    strict: toggle("Exit 1 if a workload is invalid or blocked"),
  },
};
