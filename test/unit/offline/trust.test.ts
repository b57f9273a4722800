import { expect, test } from "vitest";
import { stringify } from "yaml";
import { fetchGuards, repositoryOf } from "../../../src/repo/gitops/trust.ts";

const flux = "source.toolkit.fluxcd.io/v1";
const files = {
  "kustomization.yaml": {
    resources: ["https://git.test/group/team/app/-/raw/main/x.yaml"],
    helmCharts: [{ repo: "https://charts.test", valuesInline: { hosts: ["http://search.test:9200"] } }],
  },
  "source.yaml": { apiVersion: flux, spec: { url: "https://flux.test" } },
  "release.yaml": { spec: { chartRef: { apiVersion: flux }, values: { url: "http://vault.test:8200" } } },
};
const { head } = fetchGuards(
  {
    root: "",
    names: Object.keys(files),
    textOrEmpty: (name) => stringify(files[name]),
    workspace: { once: (_, make) => make() },
  } as any,
  [],
);

test.for(["https://charts.test", "https://flux.test", repositoryOf("https://git.test/group/team/app/-/raw/v2/x.yaml")])(
  "the change may fetch from %s, which the old revision names as a repository",
  (url) => expect(() => head(url)).not.toThrow(),
);

test.for([
  "http://search.test:9200",
  "http://vault.test:8200",
  repositoryOf("https://git.test/group/team/other/-/raw/main/x.yaml"),
])("the change may not fetch from %s", (url) => expect(() => head(url)).toThrow("only the change names it"));
