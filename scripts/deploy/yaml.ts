import { Document, isScalar, isSeq, type Node, visit } from "yaml";
import type { Files } from "../files.ts";

export const generatedNotice = "Generated from scripts/deploy by `npm run generate`.";

// Kubernetes reads YAML 1.1, where a bare `on` or `no` is a boolean.
const options = { aliasDuplicateObjects: false, compat: "yaml-1.1" };

/** The value, with a comment above it in the file. */
export function noted(note: string, value: unknown): Node {
  return Object.assign(new Document(null, options).createNode(value, options), { commentBefore: comment(note) });
}

export function toYaml(value: unknown): string {
  const document = new Document(value, options);
  visit(document, {
    Pair(_, { key, value }) {
      const isRuleField = isScalar(key) && /^(apiGroups|resources|resourceNames|verbs)$/.test(String(key.value));
      if (isRuleField && isSeq(value)) value.flow = true;
    },
  });
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}

export function yamlFile(about: string, ...documents: unknown[]): string {
  const header = `${generatedNotice}\n${about}`.trim().replace(/^/gm, "# ");
  return `${header}\n${documents.map(toYaml).join("---\n")}`;
}

/** These files and a kustomization of them: kustomize reaches outside its own folder only for other kustomizations. */
export function kustomization(folder: string, files: Files): Files {
  const index = { apiVersion: "kustomize.config.k8s.io/v1beta1", kind: "Kustomization", resources: Object.keys(files) };
  const all = { ...files, "kustomization.yaml": yamlFile("", index) };
  return Object.fromEntries(Object.entries(all).map(([name, text]) => [`${folder}/${name}`, text]));
}

function comment(text: string): string {
  return text.replace(/^/gm, " ");
}
