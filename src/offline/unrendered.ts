import { isFields, type Strings } from "../core/model/objects.ts";
import type { AnnotationKeys, SelectionPolicy } from "../core/model/policy.ts";
import { byLabelKey } from "../core/selection/keys.ts";
import { valuesOf } from "../core/stamp/source.ts";
import { isApplication, isHelmRelease, type Manifest, type Skipped } from "../repo/manifests/manifest.ts";
import { rulesAdvice } from "../repo/manifests/objects.ts";
import { releaseNamespace, sourcesOf } from "../repo/manifests/syncs.ts";
import { documentIn, isTemplate } from "../repo/manifests/syntax.ts";
import { dig, listAt, stringsIn, textAt } from "../repo/manifests/tree.ts";
import { unique } from "../util/lists.ts";
import { isTrue } from "../util/scalars.ts";
import type { Catalog } from "./catalog.ts";

/** Something that opts workloads in, and that cannot be rendered here: a remote chart's values, a template. */
export interface Unrendered {
  where: string;
  reason: string;
  /** Absent for a file that is not a manifest. */
  manifest?: Manifest;
  /** Where its workloads will run, if that is known. */
  namespace?: string;
  /** The annotations found anywhere in it, as if they were all on one workload. */
  annotations: Strings;
  /** Every value in it that could be a source's name. */
  names: string[];
}

export function unrenderedIn(
  objects: Manifest[],
  skipped: Skipped[],
  catalog: Catalog,
  policy: SelectionPolicy,
): Unrendered[] {
  const ofObjects = objects.flatMap((manifest): Unrendered[] => {
    const { object, where } = manifest;
    const isRelease =
      isHelmRelease(manifest) ||
      (isApplication(manifest) && sourcesOf(manifest).some((source) => dig(source, "chart")));
    // `commonAnnotations` marks Services and all, so an object's own annotations count only if it has pods.
    const hasPods =
      dig(object, "spec", "template", "spec") ??
      dig(object, "spec", "jobTemplate") ??
      dig(object, "spec", "workloadRef");
    const content = [
      dig(object, "spec"),
      hasPods && dig(object, "metadata", "annotations"),
      valuesFrom(manifest, catalog),
    ];
    const hints = hintsIn(content, policy.keys, textAt(object, "spec", "releaseName") ?? manifest.name);
    if (Object.keys(hints.annotations).length === 0 && !(isRelease && (policy.autoReloadAll || policy.central)))
      return [];
    const reason = isRelease
      ? "its chart is not rendered here"
      : "it has Reloader annotations, but Restamp cannot read its workloads";
    return [{ where, reason, manifest, namespace: releaseNamespace(manifest), ...hints }];
  });
  const ofFiles = skipped.flatMap((file) => {
    const { where, reason, text } = file;
    const hints = hintsIn(text, policy.keys);
    if (Object.keys(hints.annotations).length === 0) return [];
    return { where, reason: rulesAdvice(file) ?? `${reason}, but it opts workloads in`, ...hints };
  });
  return [...ofObjects, ...ofFiles];
}

function valuesFrom(release: Manifest, catalog: Catalog): string[] {
  return listAt(release.object, "spec", "valuesFrom")
    .flatMap((from) => catalog.named(release.namespace, `${textAt(from, "kind")}/${textAt(from, "name")}`))
    .flatMap(({ kind, object }) => [...valuesOf(kind, object).values()].map((value) => Buffer.from(value).toString()));
}

function hintsIn(content: unknown, keys: AnnotationKeys, release = ""): Pick<Unrendered, "annotations" | "names"> {
  const typed = Object.values(keys.perKind);
  const flags = [keys.auto, keys.search, ...typed.map(({ auto }) => auto)];
  const lists = typed.map(({ named }) => named);
  const selectors = [byLabelKey, ...typed.flatMap(({ byLabel }) => byLabel ?? [])];
  const all = [...flags, ...lists, ...selectors];

  const leaves = [...leavesOf(content, all)].map(
    ([key, text]) => [key, text.replace(/\{\{-? *\.Release\.Name *-?\}\}/g, release)] as const,
  );
  const annotations = all.flatMap((key): [string, string][] => {
    const values = unique(leaves.flatMap(([name, text]) => (name === key && text !== "" ? text : [])));
    // A value with a template or a variable in it may render to "true".
    if (flags.includes(key)) return values.some((text) => isTrue(text) || /[{$]/.test(text)) ? [[key, "true"]] : [];
    return values.length > 0 ? [[key, values.join(lists.includes(key) ? "," : ";")]] : [];
  });
  const names = unique(leaves.map(([, text]) => text)).filter((text) => /^[a-z0-9${][\w.${}-]{0,252}$/.test(text));
  return { annotations: Object.fromEntries(annotations), names };
}

/** Values often hold more YAML as text, so a string that mentions one of the keys is opened too. */
function* leavesOf(content: unknown, keys: string[]): Generator<[key: string, text: string]> {
  for (const [name, original] of stringsIn(content)) {
    // A JSON patch and Helm's --set each escape the key in their own way.
    const text = original.replaceAll("~1", "/").replaceAll("\\.", ".");
    const mentioned = keys.filter((key) => text.includes(key));
    const inner = mentioned.length > 0 && !isTemplate(original) ? documentIn(original)?.value : undefined;
    if (mentioned.length === 0) yield [name, original];
    else if (isFields(inner) || Array.isArray(inner)) yield* leavesOf(inner, keys);
    else yield* scan(text, mentioned);
  }
}

/** For text that does not parse: each word, and whatever follows a key on its line. */
function* scan(text: string, keys: string[]): Generator<[key: string, text: string]> {
  for (const line of text.split("\n").map((each) => each.replace(/(^|\s)#.*/, ""))) {
    for (const word of line.match(/[\w.-]+/g) ?? []) yield ["", word];
    for (const key of keys.filter((each) => line.includes(each))) {
      const [, rest] = /^["']?(?:\s*[:=]\s*(.*)|\s*$)/.exec(line.slice(line.indexOf(key) + key.length).trimEnd()) ?? [
        null,
        "",
      ];
      yield [key, rest?.replace(/^["']|["']$/g, "") ?? "true"];
    }
  }
}
