import { describe, expect } from "vitest";
import { writeKubeconfig } from "../../support/control-plane/kubeconfig.ts";
import { configMap, deployment, podTemplate, secret, workload } from "../../support/objects.ts";
import { isReady } from "../../support/rollout.ts";
import { eventually, type Sandbox, test } from "../../support/sandbox.ts";

const waitingReasons = async (ns: Sandbox, name: string) =>
  (await ns.pods(name)).map((pod) => pod.status.containerStatuses?.[0].state.waiting?.reason);

const job = (name: string, envFrom: string[] = []) => ({
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name },
  spec: { backoffLimit: 0, template: podTemplate(name, { envFrom, pod: { restartPolicy: "Never" } }) },
});

describe("the simulated kubelet", () => {
  test.for(["Deployment", "StatefulSet", "DaemonSet"] as const)(
    "rolls a %s, and records the config that each pod started with",
    async (kind, { ns }) => {
      await ns.apply(configMap("settings", { mode: "a" }), secret("login", { password: "sésame" }));
      await ns.apply(workload(kind, "web", { envFrom: ["ConfigMap/settings"] }));
      await ns.rolledOut(kind, "web");
      await ns.apply(configMap("settings", { mode: "b" }));
      expect(await ns.startedWith("web", "ConfigMap/settings")).toEqual([{ mode: "a" }]);
      expect(await ns.startedWith("web", "Secret/login")).toEqual([{ password: "sésame" }]);
      expect(await ns.startedWith("web", "Secret/absent")).toEqual([undefined]);

      await ns.apply(workload(kind, "web", { envFrom: ["ConfigMap/settings"], image: "app:2" }));
      await ns.rolledOut(kind, "web");
      expect(await ns.startedWith("web", "ConfigMap/settings")).toEqual([{ mode: "b" }]);
      expect(await ns.revisions(kind, "web")).toHaveLength(2);
      expect(await ns.list("Pod")).toMatchObject([
        {
          status: {
            phase: "Running",
            startTime: expect.any(String),
            containerStatuses: [{ image: "app:2", ready: true, state: { running: { startedAt: expect.any(String) } } }],
          },
        },
      ]);
    },
  );

  test("keeps a pod Pending until the source and the key that it requires exist", async ({ ns }) => {
    const env = [{ name: "PASSWORD", valueFrom: { secretKeyRef: { name: "login", key: "password" } } }];
    const message = async () => (await ns.pods("web"))[0]!.status.containerStatuses[0].state.waiting.message;
    await ns.apply(deployment("web", { container: { env } }));
    await eventually(async () => expect(await message()).toBe("Secret/login not found"));
    await ns.apply(secret("login", { user: "me" }));
    await eventually(async () => expect(await message()).toBe("couldn't find key password in Secret/login"));
    const [waiting] = await ns.pods("web");
    expect(waiting!.status.phase).toBe("Pending");

    await ns.nextSecond();
    await ns.apply(secret("login", { password: "late" }));
    await ns.rolledOut("Deployment", "web");
    const [{ metadata, status }] = (await ns.pods("web")) as any;
    expect(metadata.uid).toBe(waiting!.metadata.uid);
    expect(Date.parse(status.containerStatuses[0].state.running.startedAt)).toBeGreaterThan(
      Date.parse(metadata.creationTimestamp),
    );
    expect(await ns.startedWith("web", "Secret/login")).toEqual([{ password: "late" }]);
  });

  test("freezes a rollout midway, in one namespace only", async ({ ns }) => {
    const other = await ns.sibling();
    await ns.apply(deployment("web"));
    await ns.rolledOut("Deployment", "web");
    await ns.kubelet.holdStarts();
    await ns.apply(deployment("web", { image: "app:2" }));
    await other.apply(deployment("web"));
    await other.rolledOut("Deployment", "web");
    await eventually(async () => expect(await waitingReasons(ns, "web")).toContain("ContainerCreating"));
    expect((await ns.pods("web")).map(isReady).sort()).toEqual([false, true]);

    await ns.kubelet.release();
    await ns.rolledOut("Deployment", "web");
    expect(await ns.pods("web")).toMatchObject([{ spec: { containers: [{ image: "app:2" }] } }]);
  });

  test("freezes a Recreate rollout between the old pods and the new", async ({ ns }) => {
    const spec = { strategy: { type: "Recreate" } };
    await ns.apply(deployment("web", { spec }));
    await ns.rolledOut("Deployment", "web");
    await ns.kubelet.holdTerminations();
    await ns.apply(deployment("web", { spec, image: "app:2" }));
    await eventually(async () => expect(await ns.pods("web")).toEqual([]));
    await ns.nextSecond();
    expect(await ns.list("Pod")).toMatchObject([{ metadata: { deletionTimestamp: expect.any(String) } }]);
    expect(await ns.revisions("Deployment", "web")).toHaveLength(1);

    await ns.kubelet.release();
    await ns.rolledOut("Deployment", "web");
    expect(await ns.revisions("Deployment", "web")).toHaveLength(2);
  });

  test("completes a Job once it is released, and lets a running one be deleted", async ({ ns }) => {
    await ns.kubelet.holdJobs();
    await ns.apply(job("kept"), job("dropped"));
    await eventually(async () => expect((await ns.list("Pod")).map(isReady)).toEqual([true, true]));
    await ns.delete("Job", "dropped");
    await eventually(async () => expect(await ns.list("Pod")).toMatchObject([{ status: { phase: "Running" } }]));

    await ns.kubelet.release("jobs");
    await eventually(async () => expect((await ns.get("Job", "kept")).status.succeeded).toBe(1));
    expect(await ns.pods("kept")).toEqual([]);
  });

  test('crashes the pods that take the value "crash"', async ({ ns }) => {
    const envFrom = ["ConfigMap/settings"];
    await ns.kubelet.holdBackOffs();
    await ns.apply(configMap("settings", { mode: "crash" }));
    await ns.apply(deployment("web", { envFrom }), job("task", envFrom), deployment("bystander"));
    await eventually(async () => expect(await waitingReasons(ns, "web")).toEqual(["CrashLoopBackOff"]));
    const [pod] = await ns.pods("web");
    expect(pod!.status).toMatchObject({ phase: "Running", containerStatuses: [{ ready: false, restartCount: 1 }] });
    expect(isReady(pod!)).toBe(false);
    await eventually(async () => expect((await ns.get("Job", "task")).status.failed).toBe(1));
    await ns.rolledOut("Deployment", "bystander");
  });
});

describe("the API server", () => {
  test("holds a ServiceAccount to its Role", async ({ ns }) => {
    const kubeconfig = await ns.kubeconfigFor([{ apiGroups: [""], resources: ["configmaps"], verbs: ["list"] }]);
    await ns.apply(configMap("settings", {}));
    expect(await ns.kubectl(["--kubeconfig", kubeconfig, "get", "configmaps", "-oname"])).toBe("configmap/settings\n");
    await expect(ns.kubectl(["--kubeconfig", kubeconfig, "get", "secrets"])).rejects.toThrow("secrets is forbidden");
  });

  test("accepts the client certificate", async ({ ns }) => {
    const { cert, key } = ns.cluster.clientCertificate;
    const user = { "client-certificate-data": btoa(cert), "client-key-data": btoa(key) };
    const kubeconfig = await writeKubeconfig(ns.cluster, user);
    const review = JSON.parse(await ns.kubectl(["--kubeconfig", kubeconfig, "auth", "whoami", "-ojson"]));
    expect(review.status.userInfo.username).toBe("certificate-admin");
    expect(review.status.userInfo.groups).toContain("system:masters");
  });

  test("enforces Pod Security", async ({ ns }) => {
    const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
    await ns.patch("Namespace", ns.name, { metadata: { labels } });
    const pod = { apiVersion: "v1", kind: "Pod", metadata: { generateName: "root-" }, spec: podTemplate("root").spec };
    await eventually(() =>
      expect(ns.api.post(`/api/v1/namespaces/${ns.name}/pods?dryRun=All`, pod)).rejects.toThrow("violates PodSecurity"),
    );
  });

  test("enforces a ValidatingAdmissionPolicy", async ({ ns }) => {
    const policy = { apiVersion: "admissionregistration.k8s.io/v1", metadata: { name: ns.name } };
    const matchConstraints = {
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": ns.name } },
      resourceRules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["*"], resources: ["configmaps"] }],
    };
    const validations = [{ expression: "false", message: "frozen" }];
    await ns.apply(
      { ...policy, kind: "ValidatingAdmissionPolicy", spec: { matchConstraints, validations } },
      {
        ...policy,
        kind: "ValidatingAdmissionPolicyBinding",
        spec: { policyName: ns.name, validationActions: ["Deny"] },
      },
    );
    await eventually(() => expect(ns.apply(configMap("settings", {}))).rejects.toThrow("frozen"));
    await ns.delete("ValidatingAdmissionPolicyBinding", ns.name);
    await ns.delete("ValidatingAdmissionPolicy", ns.name);
  });
});

describe("a sandbox", () => {
  test("applies a CRD and its first resource in one call", async ({ ns }) => {
    const group = "sandbox.example.com";
    const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
    const versions = [{ name: "v1", served: true, storage: true, schema, subresources: { status: {} } }];
    await ns.applyAs(
      "gitops",
      {
        apiVersion: "apiextensions.k8s.io/v1",
        kind: "CustomResourceDefinition",
        metadata: { name: `gizmos.${group}` },
        spec: { group, scope: "Namespaced", names: { kind: "Gizmo", plural: "gizmos" }, versions },
      },
      { apiVersion: `${group}/v1`, kind: "Gizmo", metadata: { name: "one", labels: { size: "s" } }, spec: { a: 1 } },
    );
    await ns.patch("Gizmo", "one", { status: { b: 2 } }, { manager: "operator", subresource: "status" });
    const [gizmo] = await ns.list("Gizmo", "size=s");
    expect(gizmo).toMatchObject({ spec: { a: 1 }, status: { b: 2 } });
    expect(gizmo!.metadata.managedFields.map((entry: any) => entry.manager)).toEqual(["gitops", "operator"]);
    expect(await ns.list("Gizmo", "size=l")).toEqual([]);
    await ns.delete("Gizmo", "one");
    expect(await ns.get("Gizmo", "one")).toBeUndefined();
  });

  test("points kubectl and helm at its namespace", async ({ ns }) => {
    await ns.kubectl(["create", "-f", "-"], { input: JSON.stringify(configMap("settings", { mode: "a" })) });
    expect(await ns.get("ConfigMap", "settings")).toMatchObject({ data: { mode: "a" } });
    expect(await ns.helm(["env", "HELM_NAMESPACE"])).toBe(`${ns.name}\n`);
    expect(JSON.parse(await ns.helm(["list", "-ojson"]))).toEqual([]);
  });

  test("runs alongside the other tests of its file", ({ task }) => {
    expect(task.concurrent).toBe(true);
  });
});
