import { expect, test } from "vitest";
import { rollout } from "../../../src/core/kinds/argo.ts";
import { toWorkload } from "../../../src/core/kinds/workload.ts";
import { readManifestIndex } from "../../../src/strategies/git/manifest-index.ts";
import { deployment, podTemplate } from "../../support/objects.ts";
import { env, folder } from "../repo/manifests/folder.ts";

test("a Rollout with a workloadRef is located at the Deployment that it names", async () => {
  const referring = (name: string, kind: string) => ({
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Rollout",
    metadata: { name, namespace: "shop" },
    spec: { workloadRef: { kind, name: "base" } },
  });
  const declared = [referring("web", "Deployment"), referring("odd", "PodTemplate")];
  const root = folder({ "rollouts.yaml": declared, "base.yaml": deployment("base") });
  const index = await readManifestIndex(
    { root, base: root, paths: [root] },
    { namespace: "shop", kustomizeArgs: [], env },
  );

  const live = declared.map((each) => ({ ...each, spec: { ...each.spec, template: podTemplate("web") } }));
  expect(live.map((each) => index(toWorkload(rollout, each as any)))).toEqual([
    expect.objectContaining({ kind: "Deployment", name: "base", where: "base.yaml" }),
    "rollouts.yaml names no Deployment as its workloadRef",
  ]);
});
