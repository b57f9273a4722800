import project from "../../package.json" with { type: "json" };
import { yamlFile } from "../deploy/yaml.ts";
import { type Files, readProjectFile } from "../files.ts";

const helmPlugin = {
  apiVersion: "v1",
  type: "postrenderer/v1",
  name: project.name,
  version: project.version,
  runtime: "subprocess",
  runtimeConfig: { platformCommand: [{ command: "restamp", args: ["stamp", "-"] }] },
};

/** The files that repeat the version in package.json, apart from the manifests and the chart. */
export function versionedFiles(): Files {
  return {
    "manifests/helm-plugin/plugin.yaml": yamlFile(
      "A post-renderer for Helm 4, which takes only plugins. It runs the `restamp` on PATH.",
      helmPlugin,
    ),
    "README.md": readProjectFile("README.md").replace(/\brestamp:\d[\w.-]*\w/g, `restamp:${project.version}`),
  };
}
