import { describe, expect, test } from "vitest";
import { rollout } from "../../../../src/core/kinds/argo.ts";
import { parseCustomKind } from "../../../../src/core/kinds/custom.ts";
import { deploymentConfig } from "../../../../src/core/kinds/openshift.ts";
import { copyNameOf, originalOf } from "../../../../src/strategies/job-manifests.ts";
import { restamp } from "../../../support/restamp.ts";

const metadata = { name: "web", generation: 2 };

describe("the command line", () => {
  test.for([
    ["--custom-kind=Widget", "is not a kind such as"],
    ["--custom-kind=example.com/v1/Widget", "is not a kind such as"],
    ["--custom-kind=example.com/v1/Widget:spec/../template", "is not a kind such as"],
    ["--custom-kind=example.com/v1/Widget:metadata.template", "is not a kind such as"],
    ["--custom-kind=apps/v1beta1/Deployment:spec.template", "already looks after Deployment.apps"],
    ["--ignored-workload-types=pods", '"pods" is not one of Deployment'],
  ])("refuses %s in one line", async ([flag, words]) => {
    const { code, stderr } = await restamp(["stamp", "-", flag!]);
    expect([code, stderr.trim().split("\n")]).toEqual([2, [expect.stringContaining(words!)]]);
  });

  test("stamps a custom kind in a manifest, with no cluster", async () => {
    const stdin = `
apiVersion: v1
kind: ConfigMap
metadata: { name: app }
data: { value: A }
---
apiVersion: example.com/v1
kind: Widget
metadata:
  name: web
  annotations: { configmap.reloader.stakater.com/reload: app }
spec:
  pod:
    spec:
      containers: [{ name: app }]
`;
    const declared = await restamp(["stamp", "-", "--custom-kind=example.com/v1/Widget:spec.pod"], { stdin });
    expect(declared.stdout).toMatch(/\n {4}metadata:\n {6}annotations:\n {8}restamp.io\/git-hash/);
  });
});

describe("progress", () => {
  const steps = { canary: { steps: [{ pause: { duration: "1m" } }, { pause: {} }] } };

  test.for<[object, object, string, string?]>([
    [{}, { observedGeneration: "1", phase: "Healthy" }, "rolling"],
    [{}, { phase: "Healthy" }, "done"],
    [{}, { phase: "Degraded" }, "failed"],
    [{ restartAt: "2030-01-01T00:00:00Z" }, { phase: "Healthy" }, "rolling"],
    [{ restartAt: "2030-01-02T00:00:00Z" }, { phase: "Degraded", abortedAt: "2030-01-01T00:00:00Z" }, "rolling"],
    [{ restartAt: "2030-01-02T00:00:00Z" }, { phase: "Degraded", abortedAt: "2030-01-03T00:00:00Z" }, "failed"],
    [{ strategy: steps }, { phase: "Paused", currentStepIndex: 0 }, "rolling"],
    [{ strategy: steps }, { phase: "Paused", currentStepIndex: 1 }, "rolling", "it waits to be promoted"],
    [{ strategy: { blueGreen: { autoPromotionSeconds: 60 } } }, { phase: "Paused" }, "rolling"],
    [
      { strategy: { blueGreen: { autoPromotionSeconds: 60, autoPromotionEnabled: false } } },
      { phase: "Paused" },
      "rolling",
      "it waits to be promoted",
    ],
    [
      { strategy: steps },
      { phase: "Paused", currentStepIndex: 0, pauseConditions: [{ reason: "InconclusiveAnalysisRun" }] },
      "rolling",
      "its analysis was inconclusive, and it waits to be promoted",
    ],
  ])("of a Rollout with %j and %j is %s", ([spec, status, state, held]) => {
    const progress = rollout.progress({ metadata, spec, status: { observedGeneration: "2", ...status } });
    expect(progress).toMatchObject({ state, held });
  });

  test.for<[object, string]>([
    [{}, "done"],
    [{ replicas: 2 }, "rolling"],
    [{ conditions: [{ type: "Progressing", status: "False", reason: "RolloutCancelled" }] }, "failed"],
  ])("of a DeploymentConfig with %j is %s", ([more, state]) => {
    const status = { observedGeneration: 2, replicas: 1, updatedReplicas: 1, availableReplicas: 1, ...more };
    expect(deploymentConfig.progress({ metadata, spec: {}, status }).state).toBe(state);
  });

  test.for<[object, number, string?]>([
    [{ triggers: [] }, 1],
    [{ triggers: [] }, 0, "it has never been rolled out"],
    [{ triggers: [], paused: true }, 1, "it is paused"],
    [{ paused: true }, 1],
  ])("of a DeploymentConfig with %j at version %i says whether a restart can begin", ([spec, latestVersion, why]) => {
    expect(deploymentConfig.progress({ metadata, spec, status: { latestVersion } }).closed).toBe(why);
  });

  test.for<[object, string]>([
    [{}, "done"],
    [{ observedGeneration: "not a number", readyReplicas: 2 }, "done"],
    [{ observedGeneration: 1 }, "rolling"],
    [{ updatedReplicas: 1 }, "rolling"],
    [{ replicas: 3, updatedReplicas: 2, readyReplicas: 3 }, "rolling"],
    [{ readyReplicas: 1 }, "rolling"],
  ])("of a custom kind with %j is %s", ([status, state]) => {
    const object = { metadata, spec: { replicas: 2 }, status };
    expect(parseCustomKind("example.com/v1/Widget:spec.template").progress(object).state).toBe(state);
  });
});

describe("an OpenKruise kind", () => {
  test.for<[string, object, string?, string?]>([
    ["v1alpha1/CloneSet", { type: "ReCreate", partition: 0 }],
    ["v1alpha1/CloneSet", { type: "InPlaceIfPossible", paused: true }, "env-vars", "it is paused"],
    ["v1alpha1/CloneSet", { partition: "20%" }, undefined, "its partition keeps some pods as they are"],
    [
      "v1beta1/StatefulSet",
      { type: "RollingUpdate", rollingUpdate: { podUpdatePolicy: "InPlaceIfPossible" } },
      "env-vars",
    ],
    ["v1alpha1/DaemonSet", { rollingUpdate: { rollingUpdateType: "InPlaceIfPossible" } }, "env-vars"],
    ["v1beta1/DaemonSet", { rollingUpdate: { rollingUpdateType: "Standard" } }],
  ])("%s with %j restarts by %s", ([name, updateStrategy, strategy, held]) => {
    const [kind, object] = [
      parseCustomKind(`apps.kruise.io/${name}:spec.template`),
      { metadata, spec: { updateStrategy } },
    ];
    expect([kind.ownStrategy!(object), kind.progress(object).held]).toEqual([strategy, held]);
  });
});

describe("the copy of a Job", () => {
  test("has a valid name, however long the Job's is", () => {
    const name = `${"a".repeat(35)}.${"b".repeat(27)}`;
    expect(copyNameOf({ name, uid: "0123abcd-ef", suspend: false })).toBe(`${"a".repeat(35)}-restamp-0123abcd`);
  });

  test.for(["{", '{"name":"other","uid":"0123abcd","suspend":false}'])("is not told by the note %s", (note) => {
    const job = { metadata: { name: "task", annotations: { "restamp.io/recreates": note } }, spec: { template: {} } };
    expect(() => originalOf(job)).toThrow("restamp.io/recreates is not as Restamp writes it");
  });
});
