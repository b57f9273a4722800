import type { Node, ObjectRef } from "./graph.ts";

// Decides from a build's unrendered text whether its output could matter to a change. Every test errs towards yes.

/** An object whose users must be found because it changed, or whose provider must be because something needs it. */
export interface Search extends ObjectRef {
  for: "users" | "provider";
}

export interface ReachOptions {
  /** Annotations that select sources without naming them, by a pattern or a label. */
  selectingKeys: string[];
  /** Annotations by which a workload depends on sources in other namespaces. */
  sharingKeys: string[];
  /** Whether a file of some local chart changed. */
  chartChanged: boolean;
}

/** Whether the output may hold Flux Kustomizations or Applications, without which the graph is not known. */
export function mayDeployMore(node: Node, { chartChanged }: ReachOptions): boolean {
  const { deploysMore, installsLocalChart, hasValuesFiles } = traitsOf(node);
  return deploysMore || (installsLocalChart && (chartChanged || hasValuesFiles));
}

export function matchesSearch(node: Node, search: Search, { selectingKeys, sharingKeys }: ReachOptions): boolean {
  const { plan, build } = node;
  const { text, hasCharts, composesNames, renames } = traitsOf(node);
  const isSource = search.kind.endsWith("Repository") || search.kind === "HelmChart" || search.kind === "Bucket";
  if (isSource) {
    const definition = new RegExp(`^kind: *["']?${search.kind.replace(/\W/g, "")}\\b`, "m");
    return search.for === "users" ? mentions(text, search.name) : definition.test(text);
  }
  if (search.for === "users" && sharingKeys.some((key) => text.includes(key))) return true;
  const hasNamespace =
    // Templates and settings are full of the word `default`, so it counts only as the value of a namespace.
    (search.namespace === "default"
      ? /namespace[^\n]{0,40}[:=] *\[?["']?default\b|- ["']?default\b/i.test(text)
      : mentions(text, search.namespace)) ||
    (!plan.setsNamespace && (build.namespace === search.namespace || (plan.isRemote && plan.tool === "kustomize"))) ||
    // Charts put objects there whatever their own namespace is.
    (hasCharts && search.namespace === "kube-system");
  if (!hasNamespace) return false;
  if (hasCharts || plan.isRemote || composesNames || mentions(text, search.name)) return true;
  return search.for === "provider" ? renames : selectingKeys.some((key) => text.includes(key));
}

interface Traits {
  text: string;
  deploysMore: boolean;
  /** A chart can make up any name. */
  hasCharts: boolean;
  installsLocalChart: boolean;
  hasValuesFiles: boolean;
  composesNames: boolean;
  /** A prefix or a suffix renames the build's own objects, but not its references to others. */
  renames: boolean;
}

const traits = new WeakMap<Node["plan"], Traits>();

export function traitsOf({ plan }: Node): Traits {
  if (!traits.has(plan)) {
    // A JSON patch and Helm's --set each escape an annotation's key in their own way, and JSON escapes line ends.
    const text = plan.text().replaceAll("~1", "/").replace(/\\+\./g, ".").replaceAll("\\n", "\n");
    const hasRelease = text.includes("helm.toolkit.fluxcd.io/v");
    traits.set(plan, {
      text,
      deploysMore: /kustomize\.toolkit\.fluxcd\.io\/v\d|\brepoURL\b|\bkind"?: *"?Application/.test(text),
      hasCharts: plan.tool === "helm" || hasRelease,
      installsLocalChart: hasRelease && /\b(GitRepository|HelmChart|Bucket)\b/.test(text),
      hasValuesFiles: /\bvaluesFiles\b|\bHelmChart\b/.test(text),
      composesNames: /\b(replacements|vars)"?:/.test(text),
      renames: /\bname(Prefix|Suffix)"?:|(Prefix|Suffix)Transformer/.test(text),
    });
  }
  return traits.get(plan)!;
}

function mentions(text: string, name: string): boolean {
  const isPartOfName = (at: number): boolean => /[a-z0-9-]/.test(text[at] ?? "");
  for (let at = text.indexOf(name); at >= 0 && name !== ""; at = text.indexOf(name, at + 1)) {
    if (!isPartOfName(at - 1) && !isPartOfName(at + name.length)) return true;
  }
  return false;
}
