import { deployment } from "../core/kinds/apps.ts";
import type { KubeObject, PodTemplate } from "../core/model/objects.ts";
import type { SelectionPolicy } from "../core/model/policy.ts";
import { sourceId } from "../core/model/source.ts";
import { type Kind, pathOf } from "../core/model/workload.ts";
import { type ManagedWorkload, type WorkloadParser, workloadParser } from "../core/selection/managed-workload.ts";
import {
  groupOf,
  isKind,
  type Manifest,
  type Manifests,
  type Skipped,
  type Unread,
} from "../repo/manifests/manifest.ts";
import { ManifestError } from "../repo/manifests/syntax.ts";
import { dig, fieldsAt, withValue } from "../repo/manifests/tree.ts";
import { quote } from "../util/errors.ts";
import { groupBy } from "../util/lists.ts";
import { Catalog, type WorkloadLocation } from "./catalog.ts";
import { metadataAt, sourceIn, type SourceManifest, validated } from "./sources.ts";
import { type Unrendered, unrenderedIn } from "./unrendered.ts";

/** A workload in the manifests, whether or not it opted in. */
export interface WorkloadManifest extends WorkloadLocation {
  manifest: Manifest;
  kind: Kind;
  template: PodTemplate;
  /** Where the template is written: in its own manifest, or in the one that a Rollout's `workloadRef` names. */
  templateOwner: TemplateOwner;
  managed?: ManagedWorkload;
}

export interface TemplateOwner {
  manifest: Manifest;
  templatePath: readonly string[];
}

/** Manifests, sorted into workloads, sources and what could not be analysed. */
export interface Inventory {
  workloads: WorkloadManifest[];
  catalog: Catalog;
  unrendered: Unrendered[];
  unread: Unread[];
  skipped: Skipped[];
  warnings: string[];
}

export function inventoryOf(manifests: Manifests, policy: SelectionPolicy): Inventory {
  const read = workloadParser(policy);
  const [workloads, declared, others]: [WorkloadManifest[], SourceManifest[], Manifest[]] = [[], [], []];
  const [unread, warnings]: [Unread[], string[]] = [[...manifests.unread], []];

  const byPath = groupBy(manifests.objects, pathOf);

  for (const manifest of manifests.objects) {
    try {
      const kind = policy.kinds.find(({ name, resource }) => isKind(manifest, groupOf(resource.apiVersion), name));
      const source = kind ? undefined : sourceIn(manifest);
      if ((kind || source) && !isName(manifest))
        warnings.push(
          `${manifest.where}: a ${manifest.kind} has ${manifest.name ? `the invalid name ${quote(manifest.name)}` : "no name"}`,
        );
      const templateOwner = kind && manifest.name ? templateOwnerOf(manifest, kind, byPath) : undefined;
      if (kind && templateOwner) workloads.push(parseWorkload(manifest, templateOwner, kind, read, warnings));
      else if (source) declared.push(source);
      else if (!manifests.rendered.has(manifest.object)) others.push(manifest);
    } catch (error) {
      if (!(error instanceof ManifestError)) throw error;
      const state = manifest.origin.type === "file" ? "broken" : "failed";
      unread.push({ where: manifest.where, state, reason: error.message });
    }
  }

  for (const same of groupBy(workloads, ({ manifest }) => pathOf(manifest)).values()) {
    for (const workload of same)
      workload.duplicates = same.filter((other) => other !== workload).map(({ manifest }) => manifest);
  }
  const catalog = new Catalog(declared, policy);
  const { skipped } = manifests;
  if (manifests.objects.length === 0 && unread.length === 0) warnings.push("found no Kubernetes objects");
  warnings.push(...namespaceMismatches(workloads, declared, catalog));
  return { workloads, catalog, unrendered: unrenderedIn(others, skipped, catalog, policy), unread, skipped, warnings };
}

/** Charts often give only some objects a namespace, and the others then seem to be somewhere else. */
function namespaceMismatches(workloads: WorkloadManifest[], declared: SourceManifest[], catalog: Catalog): string[] {
  const byId = groupBy(declared, ({ kind, object }) => sourceId(kind, object.metadata.name));
  const isAssumed = ({ object }: Manifest): boolean => !dig(object, "metadata", "namespace");
  return workloads.flatMap(({ manifest, managed }) =>
    (managed?.references ?? []).flatMap(({ id }) => {
      if (catalog.named(manifest.namespace, id).length > 0) return [];
      const other = byId.get(id)?.find((source) => isAssumed(source.manifest) !== isAssumed(manifest))?.manifest;
      if (!other || other.namespace === manifest.namespace) return [];
      return `${pathOf(manifest)} refers to ${id}, which ${other.where} has in ${other.namespace}; if that is the one, set --namespace`;
    }),
  );
}

/** A name with a variable in it is accepted, since Flux or envsubst fills it in. */
function isName({ name, object }: Manifest): boolean {
  return /^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$|\$/.test(name) || dig(object, "metadata", "generateName") !== undefined;
}

/** A workload with no template is a patch, or has a `workloadRef`. If several Deployments match, the one in its file wins. */
function templateOwnerOf(manifest: Manifest, kind: Kind, byPath: Map<string, Manifest[]>): TemplateOwner | undefined {
  if (dig(manifest.object, ...kind.templatePath)) return { manifest, templatePath: kind.templatePath };
  const lender = kind.borrowing?.lenderOf(bareObject(manifest));
  if (lender?.resource !== deployment.resource) return undefined;
  const { templatePath, name } = lender;
  const named = (byPath.get(pathOf({ kind: deployment.name, namespace: manifest.namespace, name })) ?? []).filter(
    ({ object }) => dig(object, ...templatePath),
  );
  const [found, rival] = named.length > 1 ? named.filter(({ where }) => where === manifest.where) : named;
  return found && !rival ? { manifest: found, templatePath } : undefined;
}

function parseWorkload(
  manifest: Manifest,
  templateOwner: TemplateOwner,
  kind: Kind,
  read: WorkloadParser,
  warnings: string[],
): WorkloadManifest {
  const template = validated<PodTemplate>(templateOwner.manifest, "template", ...templateOwner.templatePath) ?? {};
  const object =
    kind.borrowing && templateOwner.manifest !== manifest
      ? kind.borrowing.withTemplate(bareObject(manifest), template, bareObject(templateOwner.manifest))
      : (withValue(bareObject(manifest), kind.templatePath, template) as KubeObject);
  const reading = read(kind, object);
  warnings.push(
    ...reading.warnings.map((warning) => `${manifest.where}: ${manifest.kind}/${manifest.name}: ${warning}`),
  );
  return { manifest, duplicates: [], kind, template, templateOwner, managed: reading.managed };
}

function bareObject(manifest: Manifest): KubeObject & { spec: object } {
  return { metadata: metadataAt(manifest, "metadata"), spec: fieldsAt(manifest.object, "spec") };
}
