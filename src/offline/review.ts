import { closest, distance } from "fastest-levenshtein";
import { settingKeys } from "../core/model/names.ts";
import type { SelectionPolicy } from "../core/model/policy.ts";
import type { SourceId } from "../core/model/source.ts";
import { pathOf } from "../core/model/workload.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import type { ObjectRef } from "../repo/manifests/manifest.ts";
import type { SourceView } from "./catalog.ts";
import type { Inventory, WorkloadManifest } from "./inventory.ts";

// Finds the names that a change introduces and that nothing provides. Most are typos.

export interface DanglingName {
  /** A `required` source keeps pods from starting. An `optional` one, or a predecessor in `after`, is passed over. */
  type: "required" | "optional" | "after";
  id: string;
  text: string;
  /** Everything that could provide it was rendered. */
  isCertain: boolean;
}

export interface ReviewContext {
  before: Inventory;
  after: Inventory;
  policy: SelectionPolicy;
  /** Whether something that was not rendered might create the object. */
  mayProvide: (object: ObjectRef) => boolean;
}

/** Kubernetes or a mesh puts these in every namespace. */
const everywhere = /^ConfigMap\/(kube-root-ca\.crt|openshift-service-ca\.crt|istio-ca-root-cert)$/;

export function danglingNames(
  { manifest, copies }: WorkloadManifest,
  managed: ManagedWorkload,
  earlier: WorkloadManifest | undefined,
  view: SourceView,
  context: ReviewContext,
): DanglingName[] {
  const { before, after, policy, mayProvide } = context;
  const { namespace } = manifest;
  const dangling = (type: DanglingName["type"], id: string, subject: string, similar: string[]): DanglingName => {
    const isCertain = !mayProvide(refOf(namespace, id));
    const clause = isCertain ? "which nothing in the repository provides" : "which nothing that was rendered provides";
    return { type, id, isCertain, text: `${subject} ${id}, ${clause}${suggestion(id, similar)}` };
  };

  const known = new Set(earlier ? namedSources(earlier) : []);
  const required = new Set(managed.references.filter(({ required }) => required).map(({ id }) => id));
  const sources = namedSources({ managed, references: managed.references })
    .filter((id) => !known.has(id) && !view.found.has(id) && !everywhere.test(id))
    .filter((id) => policy.sourceKinds.some((kind) => id.startsWith(`${kind}/`) && /^(ConfigMap|Secret)$/.test(kind)))
    .map((id) => {
      const similar = [...known, ...after.catalog.idsIn(namespace)];
      return required.has(id)
        ? dangling("required", id, "its pods require", similar)
        : dangling("optional", id, "it names", similar);
    });

  const exists = ({ byPath }: Inventory, id: string): boolean =>
    (byPath.get(pathOf(refOf(namespace, id))) ?? []).some((other) => copies.mayUse(manifest, other.manifest));
  const predecessors = (managed.settings.after ?? [])
    .filter((id) => !exists(after, id) && (!earlier?.managed?.settings.after?.includes(id) || exists(before, id)))
    .map((id) => {
      const neighbours = after.workloads.filter(
        (other) => other.manifest.namespace === namespace && other.manifest !== manifest,
      );
      return dangling(
        "after",
        id,
        `${settingKeys.after} names`,
        neighbours.map(({ manifest }) => `${manifest.kind}/${manifest.name}`),
      );
    });
  return [...sources, ...predecessors];
}

/** The sources that a pod refers to or that an annotation lists by name. */
export function namedSources({ managed, references }: Pick<WorkloadManifest, "managed" | "references">): SourceId[] {
  const listed = (managed?.rules.all ?? []).flatMap((rule) =>
    rule.type === "name" && rule.pattern.literal ? `${rule.kind}/${rule.pattern.text}` : [],
  );
  return [...new Set([...references.map(({ id }) => id), ...listed])];
}

export function refOf(namespace: string, id: string): ObjectRef {
  const [kind = "", ...name] = id.split("/");
  return { kind, namespace, name: name.join("/") };
}

function suggestion(id: string, similar: string[]): string {
  const others = similar.filter((other) => other !== id);
  const nearest = others.length > 0 ? closest(id, others) : undefined;
  return nearest && distance(id, nearest) <= 2 ? `; did you mean ${nearest}?` : "";
}
