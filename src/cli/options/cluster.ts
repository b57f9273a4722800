import { parseNamespace } from "../../core/model/namespaces.ts";
import { parseSelector, type Selector } from "../../core/model/selector.ts";
import { parseWorkloadRef } from "../../core/model/workload-ref.ts";
import { parseDuration } from "../../util/duration.ts";
import { list, type Option, optional, toggle, value } from "./option.ts";

/** A selector that may be repeated. Every one must hold. */
export function selector(help: string): Option<Selector | undefined> {
  const parse = (texts: string[]): Selector | undefined =>
    texts.some(Boolean) ? texts.filter(Boolean).flatMap(parseSelector) : undefined;
  return { help, placeholder: "SELECTOR", parse };
}

export const connection = {
  title: "Cluster",
  options: {
    kubeconfig: optional("FILE", String, "Instead of KUBECONFIG, ~/.kube/config or the pod's ServiceAccount"),
    context: optional("NAME", String, "The kubeconfig's context to use"),
    stateNamespace: optional(
      "NAME",
      parseNamespace,
      "Where the Lease, the state, the history and Restamp's key are kept. By default the pod's namespace, or the install's",
    ),
    keyFile: optional("FILE", String, "Restamp's own key, instead of the Secret restamp-key"),
  },
};

export const locking = {
  title: "Cluster",
  options: { lockTimeout: value("DURATION", parseDuration, "2m", "How long a pass waits for another to finish") },
};

export const scope = {
  title: "Scope",
  options: {
    namespaces: list("NAMES", parseNamespace, "Only these namespaces. Needs no cluster-wide rights", {
      short: "n",
      variables: ["KUBERNETES_NAMESPACE"],
    }),
    allNamespaces: toggle("Every namespace, whatever --namespaces says", false, { short: "A" }),
    namespacesToIgnore: list("NAMES", parseNamespace, "Not these namespaces"),
    namespaceSelector: selector("Only namespaces with these labels"),
    workloadSelector: selector("Only workloads with these labels"),
    workload: list(
      "KIND/NAME",
      parseWorkloadRef,
      "Only these workloads, in --namespaces or else the current namespace",
    ),
  },
};

export const install = {
  title: "Cluster",
  options: { installSettings: toggle("Take the options that are not given from the running install", true) },
};
