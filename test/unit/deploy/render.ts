import { readdirSync, realpathSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { inject } from "vitest";
import { parseAllDocuments, stringify } from "yaml";
import { inProject } from "../../../scripts/files.ts";
import type { KubeObject } from "../../support/control-plane/api.ts";
import { run } from "../../support/control-plane/processes.ts";
import { scratchDirectory } from "../../support/control-plane/scratch.ts";

export const chart = inProject("manifests/chart");
export const overlays = readdirSync(inProject("kustomize/overlays"));

export function parseObjects(yaml: string): KubeObject[] {
  return parseAllDocuments(yaml).flatMap((document) => document.toJS() ?? []);
}

export function asYaml(objects: object[]): string {
  return objects.map((object) => stringify(object, { compat: "yaml-1.1" })).join("---\n");
}

/** Builds a folder of the project, from a user's own kustomization with these components and other fields. */
export async function kustomize(folder: string, { components = [], ...fields }: any = {}): Promise<KubeObject[]> {
  const scratch = scratchDirectory("restamp-kustomize-");
  const reach = (path: string) => relative(realpathSync(scratch.path), inProject(path));
  const kustomization = {
    resources: [reach(folder)],
    components: components.map((name) => reach(`kustomize/components/${name}`)),
    ...fields,
  };
  writeFileSync(join(scratch.path, "kustomization.yaml"), stringify(kustomization));
  return parseObjects(await run(inject("binaries").kustomize, ["build", scratch.path]).finally(scratch.remove));
}

export function helmText(values: object = {}, namespace = "tools", ...flags: string[]): Promise<string> {
  const args = ["template", "restamp", chart, "--namespace", namespace, "--values", "-", ...flags];
  return run(inject("binaries").helm, args, { input: JSON.stringify(values), env: {} });
}

export async function helm(...args: Parameters<typeof helmText>): Promise<KubeObject[]> {
  return parseObjects(await helmText(...args));
}

export function find(objects: KubeObject[], kind: string, name?: string): KubeObject {
  const found = objects.find(
    (object) => object.kind === kind && object.metadata.name === (name ?? object.metadata.name),
  );
  if (!found) throw new Error(`There is no ${kind} ${name ?? ""}`);
  return found;
}

export function templateOf({ spec }: KubeObject): any {
  return (spec?.jobTemplate?.spec ?? spec)?.template;
}

export function workloadsIn(objects: KubeObject[]): KubeObject[] {
  return objects.filter(templateOf);
}

export function containerOf(workload: KubeObject): any {
  return templateOf(workload).spec.containers.find(({ name }) => name === "restamp");
}

/** A role's rules as sorted lines, such as `get apps/deployments`. */
export function rightsOf({ rules }: KubeObject): string[] {
  const lines = rules.flatMap(({ apiGroups: [group], resources, verbs, resourceNames = [] }) =>
    resources.flatMap((resource) =>
      verbs.map((verb) => [verb, group ? `${group}/${resource}` : resource, ...resourceNames].join(" ")),
    ),
  );
  return [...new Set<string>(lines)].sort();
}
