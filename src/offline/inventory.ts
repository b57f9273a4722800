import { deployment } from "../core/kinds/apps.ts";
import type { KubeObject, PodTemplate } from "../core/model/objects.ts";
import type { SelectionPolicy } from "../core/model/policy.ts";
import type { Reference } from "../core/model/source.ts";
import { type Kind, pathOf } from "../core/model/workload.ts";
import { type ManagedWorkload, workloadParser, type WorkloadParser } from "../core/selection/managed-workload.ts";
import { referencesOf } from "../core/selection/references.ts";
import { readSourceSettings } from "../core/selection/source-settings.ts";
import type { Producer } from "../repo/gitops/producers.ts";
import {
  groupOf,
  isKind,
  type Manifest,
  type Manifests,
  type Skipped,
  type Unread,
} from "../repo/manifests/manifest.ts";
import { unrenderedTemplate } from "../repo/manifests/objects.ts";
import { ManifestError, toYaml } from "../repo/manifests/syntax.ts";
import { dig, fieldsAt, withValue } from "../repo/manifests/tree.ts";
import { quote } from "../util/errors.ts";
import { groupBy } from "../util/lists.ts";
import { Catalog, type WorkloadLocation } from "./catalog.ts";
import { Copies } from "./nearest.ts";
import { metadataAt, type SourceManifest, sourcesIn, Unfilled, validated } from "./sources.ts";
import { type Unrendered, unrenderedIn } from "./unrendered.ts";

/** A workload in the manifests, whether or not it opted in. */
export interface WorkloadManifest extends WorkloadLocation {
  manifest: Manifest;
  kind: Kind;
  template: PodTemplate;
  /** Where the template is written: in its own manifest, or in the one that a Rollout's `workloadRef` names. */
  templateOwner: TemplateOwner;
  references: Reference[];
  managed?: ManagedWorkload;
}

export interface TemplateOwner {
  manifest: Manifest;
  templatePath: readonly string[];
}

/** Manifests, sorted into workloads, sources and what could not be analysed. */
export interface Inventory {
  workloads: WorkloadManifest[];
  byPath: Map<string, WorkloadManifest[]>;
  sources: SourceManifest[];
  catalog: Catalog;
  unrendered: Unrendered[];
  unread: Unread[];
  skipped: Skipped[];
  warnings: string[];
}

/** The kinds that are read besides workloads and producers. One in the wrong case would be passed over in silence. */
const otherKinds = [
  { name: "ConfigMap", group: "" },
  { name: "Secret", group: "" },
  { name: "Kustomization", group: "kustomize.toolkit.fluxcd.io" },
  { name: "HelmRelease", group: "helm.toolkit.fluxcd.io" },
  { name: "ResourceSet", group: "fluxcd.controlplane.io" },
  { name: "Application", group: "argoproj.io" },
  { name: "ApplicationSet", group: "argoproj.io" },
];

export interface ManifestPolicy extends SelectionPolicy {
  producers: readonly Producer[];
  /** The user's `--namespace`. Without it, `default` is only a guess. */
  namespace?: string;
}

export function inventoryOf(manifests: Manifests, policy: ManifestPolicy): Inventory {
  const read = workloadParser(policy);
  const [workloads, declared, others]: [WorkloadManifest[], SourceManifest[], Manifest[]] = [[], [], []];
  const [unread, warnings]: [Unread[], string[]] = [[...manifests.unread], []];

  const byPath = groupBy(manifests.objects, pathOf);
  const known = [
    ...otherKinds,
    ...policy.producers.map(({ kind, group }) => ({ name: kind, group })),
    ...policy.kinds.map(({ name, resource }) => ({ name, group: groupOf(resource.apiVersion) })),
  ];
  const spellings = new Map(known.map(({ name, group }) => [`${lettersOf(name)}.${group}`, name]));
  const skipped = [...manifests.skipped];

  for (const manifest of manifests.objects) {
    try {
      const kind = policy.kinds.find(({ name, resource }) => isKind(manifest, groupOf(resource.apiVersion), name));
      const sources = kind ? [] : sourcesIn(manifest, policy.producers);
      const spelling = spellings.get(`${lettersOf(manifest.kind)}.${groupOf(manifest.apiVersion)}`);
      if (spelling && spelling !== manifest.kind)
        warnings.push(
          `${manifest.where}: Kubernetes refuses the kind ${manifest.kind} of ${manifest.name}; write ${spelling}`,
        );
      if ((kind || sources.length > 0) && !isName(manifest))
        warnings.push(
          `${manifest.where}: a ${manifest.kind} has ${manifest.name ? `the invalid name ${quote(manifest.name)}` : "no name"}`,
        );
      for (const source of sources) {
        const { annotations, labels } = source.object.metadata;
        const { mistakes = [] } = readSourceSettings(annotations, policy.keys, labels);
        // The annotations of an operator's resource are meant for that operator too.
        if (source.form === "external") continue;
        warnings.push(...mistakes.map((text) => `${manifest.where}: ${manifest.kind}/${manifest.name}: ${text}`));
      }
      const templateOwner = kind && manifest.name ? templateOwnerOf(manifest, kind, byPath) : undefined;
      if (kind && templateOwner) workloads.push(parseWorkload(manifest, templateOwner, kind, read, warnings));
      else if (sources.length > 0) declared.push(...sources);
      else if (!manifests.rendered.has(manifest.object)) others.push(manifest);
    } catch (error) {
      if (!(error instanceof ManifestError)) throw error;
      const { where, origin, object } = manifest;
      if (error instanceof Unfilled) skipped.push({ where, reason: unrenderedTemplate, text: toYaml(object) });
      else unread.push({ where, state: origin.type === "file" ? "broken" : "failed", reason: error.message });
    }
  }

  const workloadsByPath = groupBy(workloads, ({ manifest }) => pathOf(manifest));
  for (const same of [...workloadsByPath.values()].filter(({ length }) => length > 1)) {
    const copies = new Copies(same.map(({ manifest }) => manifest));
    for (const workload of same) workload.copies = copies;
  }
  const catalog = new Catalog(declared, policy);
  return {
    workloads,
    byPath: workloadsByPath,
    sources: declared,
    catalog,
    unrendered: unrenderedIn(others, skipped, catalog, policy),
    unread,
    skipped,
    warnings,
  };
}

/** The same for a kind in the wrong case, in full-width letters, or with stray punctuation. */
function lettersOf(kind: string): string {
  return kind.normalize("NFKC").replace(/\W/g, "").toLowerCase();
}

/** A name with a variable in it is accepted, since Flux or envsubst fills it in. */
function isName({ name, object }: Manifest): boolean {
  return /^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$|\$/.test(name) || dig(object, "metadata", "generateName") !== undefined;
}

/** A workload with no template is a patch, or has a `workloadRef`. If several Deployments match, the one in its file wins. */
function templateOwnerOf(manifest: Manifest, kind: Kind, byPath: Map<string, Manifest[]>): TemplateOwner | undefined {
  if (dig(manifest.object, ...kind.templatePath)) return { manifest, templatePath: kind.templatePath };
  const target = kind.workloadRef?.targetOf(bareObject(manifest));
  if (target?.resource !== deployment.resource) return undefined;
  const { templatePath, name } = target;
  const named = (byPath.get(pathOf({ kind: deployment.name, namespace: manifest.namespace, name })) ?? []).filter(
    ({ object }) => dig(object, ...templatePath),
  );
  const [found, rival] = named.length > 1 ? named.filter(({ where }) => where === manifest.where) : named;
  return found && !rival ? { manifest: found, templatePath } : undefined;
}

const onlyCopy = new Copies([]);

function parseWorkload(
  manifest: Manifest,
  templateOwner: TemplateOwner,
  kind: Kind,
  read: WorkloadParser,
  warnings: string[],
): WorkloadManifest {
  const template = validated<PodTemplate>(templateOwner.manifest, "template", ...templateOwner.templatePath) ?? {};
  const object =
    kind.workloadRef && templateOwner.manifest !== manifest
      ? kind.workloadRef.withTemplate(bareObject(manifest), template, bareObject(templateOwner.manifest))
      : (withValue(bareObject(manifest), kind.templatePath, template) as KubeObject);
  const reading = read(kind, object);
  warnings.push(
    ...reading.warnings.map((warning) => `${manifest.where}: ${manifest.kind}/${manifest.name}: ${warning}`),
  );
  const { managed } = reading;
  const references = managed?.references ?? referencesOf(template.spec);
  return { manifest, copies: onlyCopy, kind, template, templateOwner, references, managed };
}

function bareObject(manifest: Manifest): KubeObject & { spec: object } {
  return { metadata: metadataAt(manifest, "metadata"), spec: fieldsAt(manifest.object, "spec") };
}
