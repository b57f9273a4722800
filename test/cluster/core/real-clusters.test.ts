import { createServer } from "node:https";
import { describe, expect } from "vitest";
import { authority, leaf } from "../../support/certificates.ts";
import { test } from "../../support/client.ts";
import { eventually } from "../../support/eventually.ts";
import { configMap, deployment, podTemplate, secret } from "../../support/objects.ts";
import { reconcile } from "../../support/restamp.ts";
import { adopt, app, auto, deploy, rollouts, running, web } from "../../support/scenario.ts";

async function edit(ns, ...objects) {
  await ns.nextSecond();
  await ns.apply(...objects);
}
const outcome = async (ns, ...args) => (await reconcile(ns, ...args)).outcomes.web;
const cronJob = (spec = {}) => ({
  apiVersion: "batch/v1",
  kind: "CronJob",
  metadata: { name: "web", annotations: { ...auto, "restamp.io/rerun": "true" } },
  spec: {
    schedule: "0 0 29 2 *",
    jobTemplate: {
      spec: { template: podTemplate("web", { envFrom: ["Secret/db"], pod: { restartPolicy: "Never" } }) },
    },
    ...spec,
  },
});

/** Creates an object again from its backup, and then puts its `managedFields` back, as Velero does. */
async function restore(ns, { metadata: { name, annotations, managedFields }, status, ...object }) {
  await ns.kubectl(["create", "-f", "-"], { input: JSON.stringify({ ...object, metadata: { name, annotations } }) });
  await ns.patch(object.kind, name, { metadata: { managedFields } });
}

describe("a restore from a backup", () => {
  test("restarts the pods that run newer config, whatever its managedFields say", async ({ ns }) => {
    await adopt(ns, [app("good"), web()]);
    const backup = await ns.get("ConfigMap", "app");
    await edit(ns, app("bad"));
    expect(await outcome(ns, "--wait")).toBe("restarted");
    await ns.delete("ConfigMap", "app");
    await restore(ns, backup);
    expect(await outcome(ns, "--wait")).toBe("restarted");
    expect(await running(ns)).toEqual(["good"]);
  });

  test("into another namespace runs no CronJob", async ({ ns }) => {
    await adopt(ns, [secret("db", { value: "A" }), cronJob()]);
    const copy = await ns.sibling();
    await restore(copy, await ns.get("CronJob", "web"));
    await restore(copy, await ns.get("Secret", "db"));
    expect(await outcome(copy, "--state-namespace", ns.name)).toBe("restamped");
    expect(await copy.list("Job")).toEqual([]);
  });
});

test("a resumed CronJob that has already run on the new config is not run again", async ({ ns }) => {
  await adopt(ns, [secret("db", { value: "A" }), cronJob({ suspend: true })]);
  await edit(ns, secret("db", { value: "B" }));
  expect(await outcome(ns)).toBe("deferred");
  await ns.nextSecond();
  await ns.patch("CronJob", "web", { spec: { suspend: false } });
  await ns.kubectl(["create", "job", "caught-up", "--from", "cronjob/web"]);
  expect((await reconcile(ns)).row("web")).toMatchObject({
    outcome: "restamped",
    reason: expect.stringContaining("has run since"),
  });
  expect(await ns.list("Job")).toHaveLength(1);
});

test("a container that restarted in place on a value that came and went is restarted", async ({ ns }) => {
  await adopt(ns, [app("A"), web({ annotations: { ...auto, "restamp.io/hold": "true" } })]);
  await edit(ns, app("B"));
  expect(await outcome(ns)).toBe("deferred");
  await ns.kubelet.restartInPlace((await ns.pods("web"))[0]);
  await edit(ns, app("A"));
  await ns.apply(web());
  expect(await outcome(ns, "--wait")).toBe("restarted");
  expect(await running(ns)).toEqual(["A"]);
});

test("a Secret that is recreated after Restamp's key was replaced restarts nothing", async ({ ns }) => {
  await adopt(ns, [secret("db", { value: "A" }), web({ envFrom: ["Secret/db"] })]);
  await ns.delete("Secret", "restamp-key");
  expect([await outcome(ns), await outcome(ns)]).toEqual(["restamped", "current"]);
  await ns.delete("Secret", "db");
  await edit(ns, secret("db", { value: "A" }));
  expect(await outcome(ns)).toBe("restamped");
});

describe.for(["Deployment", "StatefulSet"] as const)("an operator that puts a %s back", (kind) => {
  const erase = (ns) =>
    ns.patch(kind, "web", { metadata: { annotations: { "restamp.io/stamp": null } } }, { manager: "shop-operator" });

  test("gets one attempt, and is then named", async ({ ns }) => {
    await adopt(ns, [app("A"), web({}, kind)]);
    await edit(ns, app("B"));
    await ns.kubelet.holdStarts();
    await ns.kubelet.holdTerminations();
    // The partition keeps the StatefulSet's pod for as long as the operator takes.
    const partition = (at) =>
      kind === "StatefulSet" &&
      ns.patch(kind, "web", { spec: { updateStrategy: { rollingUpdate: { partition: at } } } });
    await partition(1);
    expect(await outcome(ns)).toBe("restarted");
    await eventually(async () => expect(await ns.revisions(kind, "web")).toHaveLength(2));
    await ns.patch(
      kind,
      "web",
      { spec: { template: { metadata: { annotations: null } } } },
      { manager: "shop-operator" },
    );
    await partition(0);
    await ns.kubelet.release();
    await ns.applyAs("shop-operator", web({}, kind));

    for (let round = 0; round < 2; round++) {
      await erase(ns);
      await ns.rolledOut(kind, "web");
      expect((await reconcile(ns)).row("web")).toMatchObject({
        outcome: "stale",
        reason: expect.stringMatching(/put back by \S/),
      });
    }
    expect(await running(ns)).toEqual(["A"]);
  });

  test("does not make a write of metadata look like a change", async ({ ns }) => {
    await adopt(ns, [app("A"), web({}, kind)]);
    await ns.rolledOut(kind, "web");
    await ns.nextSecond();
    await erase(ns);
    await edit(ns, configMap("app", { value: "A" }, { labels: { chart: "2" } }));
    await reconcile(ns);
    expect(await rollouts(ns, "web", kind)).toBe(1);
  });
});

test("a workload that is stale under OnDelete has its pods replaced once it opts in to evict", async ({ ns }) => {
  await adopt(ns, [app("A"), web({ spec: { updateStrategy: { type: "OnDelete" } } }, "StatefulSet")]);
  await edit(ns, app("B"));
  expect([await outcome(ns), await outcome(ns)]).toEqual(["restarted", "stale"]);
  await ns.kubectl(["annotate", "statefulset/web", "restamp.io/strategy=evict"]);
  expect(await reconcile(ns, "--wait")).toMatchObject({ code: 0, outcomes: { web: "restarted" } });
  expect(await running(ns)).toEqual(["B"]);
});

test("adoption keeps to the budget where a webhook changes the template on every update", async ({
  ns,
  onTestFinished,
}) => {
  await deploy(
    ns,
    app("A"),
    ...["a", "b"].map((name) => deployment(name, { annotations: auto, envFrom: ["ConfigMap/app"] })),
  );
  const issuer = await authority("test");
  const [{ key, cert }, ca] = [await leaf("webhook", ["127.0.0.1"], { issuer }), issuer.cert];
  const server = createServer({ key, cert }, async (request, response) => {
    const { uid } = JSON.parse(Buffer.concat(await request.toArray()).toString()).request;
    const patch = btoa(JSON.stringify([{ op: "add", path: "/spec/template/metadata/labels/mesh", value: "on" }]));
    response.end(
      JSON.stringify({
        apiVersion: "admission.k8s.io/v1",
        kind: "AdmissionReview",
        response: { uid, allowed: true, patchType: "JSONPatch", patch },
      }),
    );
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  await ns.api.post("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations", {
    metadata: { name: ns.name },
    webhooks: [
      {
        name: "mesh.example.com",
        admissionReviewVersions: ["v1"],
        sideEffects: "None",
        clientConfig: { url: `https://127.0.0.1:${server.address().port}`, caBundle: btoa(ca) },
        namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": ns.name } },
        matchConditions: [{ name: "people", expression: "!request.userInfo.username.contains('controller')" }],
        rules: [{ apiGroups: ["apps"], apiVersions: ["v1"], resources: ["deployments"], operations: ["UPDATE"] }],
      },
    ],
  });
  await eventually(async () =>
    expect(
      JSON.stringify(await ns.api.patch(`/apis/apps/v1/namespaces/${ns.name}/deployments/a?dryRun=All`, {})),
    ).toContain("mesh"),
  );

  await ns.kubelet.holdStarts();
  const first = await reconcile(ns, "--max-rollouts", "1");
  expect(first.outcomes).toEqual({ a: "adopted", b: "deferred" });
  for (const { reason } of first.workloads) expect(reason).toContain("admission webhook");
  expect((await reconcile(ns, "--max-rollouts", "1")).outcomes.b).toBe("deferred");
  await ns.kubelet.release();
  expect((await reconcile(ns, "--max-rollouts", "1", "--wait")).outcomes.b).toBe("adopted");
});

test("a full quota halts nobody, and the row names it", async ({ ns }) => {
  const consumer = (name, pod = {}) => deployment(name, { annotations: auto, envFrom: ["ConfigMap/app"], pod });
  const affinity = {
    podAntiAffinity: {
      preferredDuringSchedulingIgnoredDuringExecution: [
        { weight: 1, podAffinityTerm: { topologyKey: "zone", namespaces: ["other"] } },
      ],
    },
  };
  await adopt(ns, [app("A"), consumer("a", { affinity }), consumer("b")]);
  const hard = { pods: "1" };
  await ns.apply({
    apiVersion: "v1",
    kind: "ResourceQuota",
    metadata: { name: "tight" },
    spec: { hard, scopes: ["CrossNamespacePodAffinity"] },
  });
  await ns.patch("ResourceQuota", "tight", { status: { hard, used: hard } }, { subresource: "status" });
  await edit(ns, app("B"));
  await eventually(async () => {
    const report = await reconcile(ns, "--canary", "1", "--soak", "1s", "--rollout-timeout", "1s");
    expect(report.row("a").reason).toContain("the ResourceQuota tight");
    expect(await running(ns, "b")).toEqual(["B"]);
  });
});
