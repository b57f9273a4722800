import type { ObjectRef } from "../manifests/manifest.ts";
import { unknownPart } from "./flux/references.ts";
import type { Node } from "./graph.ts";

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
  if (/Repository$|^(HelmChart|Bucket|ExternalArtifact|ArtifactGenerator)$/.test(search.kind)) {
    const kind = search.kind === "ExternalArtifact" ? "ArtifactGenerator" : search.kind.replace(/\W/g, "");
    if (search.for === "provider") return new RegExp(`^kind: *["']?${kind}\\b`, "m").test(text);
    // The artifacts of a generator have names of their own.
    return mentions(text, search.kind === "ArtifactGenerator" ? "ExternalArtifact" : search.name);
  }
  if (search.for === "users" && sharingKeys.some((key) => text.includes(key))) return true;
  // A folder that nothing deploys may go to any namespace, and what it holds is then only assumed to be in `default`.
  const mayBeElsewhere = search.namespace === "default" || (!node.deployer && !plan.setsNamespace);
  if (search.for === "users" && mayBeElsewhere && mentions(text, search.name)) return true;
  const hasNamespace =
    unknownNamespace.test(text) ||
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

const [unknownName, unknownNamespace] = ["[nN]ame", "namespace"].map(
  (field) => new RegExp(`${field}"?: *["']?[\\w.-]{0,63}?(${unknownPart.source})`),
) as [RegExp, RegExp];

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
      deploysMore: /kustomize\.toolkit\.fluxcd\.io\/v\d|\brepoURL\b|\bkind"?: *"?(Application|ResourceSet\b)/.test(
        text,
      ),
      hasCharts: plan.tool === "helm" || hasRelease,
      installsLocalChart: hasRelease && /\b(GitRepository|HelmChart|Bucket|ExternalArtifact)\b/.test(text),
      hasValuesFiles: /\b(valuesFiles|HelmChart|ExternalArtifact)\b/.test(text),
      composesNames: /\b(replacements|vars)"?:/.test(text) || unknownName.test(text),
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
