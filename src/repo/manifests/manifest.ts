import { relative } from "node:path";
import type { Fields, Path } from "./tree.ts";

/** One Kubernetes object, as a repository defines or renders it. */
export interface Manifest {
  apiVersion: string;
  kind: string;
  /** Empty if it has none, as with `generateName`. */
  name: string;
  /** The namespace that it is deployed to, which a Flux Kustomization or an Argo CD Application may set. */
  namespace: string;
  object: Fields;
  origin: Origin;
  /** The file, kustomization folder or chart folder, as the user would name it. */
  where: string;
  deployer?: Deployer;
  /** Set for a chart that nothing installs, which may go to any namespace. */
  isNamespaceAssumed?: boolean;
  /** The keys of a ConfigMap or Secret that its chart fills at random, so that their values cannot be known. */
  volatileKeys?: string[];
}

/** The Flux or Argo CD object that deploys a manifest. */
export interface Deployer {
  /** The destination that it names, or else the folder from which its cluster is bootstrapped. */
  cluster: string;
  hasDestination: boolean;
  /** Such as `Kustomization/apps`. */
  application: string;
  /** The entry point's folder names, then an id for each controller object from there down to this one. */
  lineage: string[];
}

/** Paths here are absolute, with links resolved. */
export type Origin =
  | { type: "file"; file: string; offset: number; path: Path; line: number; encrypted: boolean }
  | Overlay
  | { type: "rendered"; folder: string };

export interface Overlay {
  type: "overlay";
  folder: string;
  /** Its kustomization. */
  file: string;
}

/** Something that may hold objects, and whose objects are unknown. */
export interface Unread {
  where: string;
  /** A `broken` file does not parse, a `failed` folder does not build, and one that is `left` was not tried. */
  state: "broken" | "failed" | "left";
  reason: string;
}

/** A file that holds no object. */
export interface Skipped {
  where: string;
  reason: string;
  text: string;
}

/** What one file or one build holds. */
export interface Output {
  objects: Manifest[];
  unread?: Unread[];
  skipped?: Skipped[];
  /** Flux's variables that have neither a value nor a default, each with an object that uses it. */
  unset?: Map<string, Manifest>;
}

export interface Manifests {
  objects: Manifest[];
  unread: Unread[];
  skipped: Skipped[];
  /** The controller objects, such as HelmReleases, whose output is in `objects` as far as it matters. */
  rendered: Set<Fields>;
}

export function isKind(
  { apiVersion, kind }: Pick<Manifest, "apiVersion" | "kind">,
  group: string,
  name: string,
): boolean {
  return kind === name && groupOf(apiVersion) === group;
}

export type ObjectRef = Pick<Manifest, "kind" | "namespace" | "name">;

export function keyOf({ kind, namespace, name }: ObjectRef): string {
  return `${kind} ${namespace}/${name}`;
}

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

export function isHelmRelease(manifest: Manifest): boolean {
  return isKind(manifest, "helm.toolkit.fluxcd.io", "HelmRelease");
}

export function isApplication(manifest: Manifest): boolean {
  return isKind(manifest, "argoproj.io", "Application");
}

/** Which files to read or write. */
export interface Scope {
  /** Files and folders: absolute, with links resolved. */
  paths: readonly string[];
  /** The top of the repository, from which Flux's and Argo CD's paths start. */
  root?: string;
  /** Messages name files from here. */
  base: string;
}

export function nameIn({ base }: Scope, path: string): string {
  return relative(base, path) || ".";
}
