import { describe, expect } from "vitest";
import type { KubeObject } from "../../../support/objects.ts";
import { answer, before, type FaultProxy, startProxy, to } from "../../../support/proxy.ts";
import { reconcile } from "../../../support/restamp.ts";
import { eventually, type Sandbox } from "../../../support/sandbox.ts";
import { adopt, app, auto, deploy, rollouts, running, stampOf, tokenOf, web } from "../../../support/scenario.ts";
import { anyWorkload, csiVolume, mounting, mountReport, providerClass, templateIn, tokenIn } from "./builders.ts";
import { octopusFlag, testWithCrds } from "./crds.ts";

// The CRDs have no controllers here. Where one matters, the test writes what it would.
const test = testWithCrds();

function custom(kind: string, options: Parameters<typeof anyWorkload>[2] = {}): KubeObject {
  return anyWorkload(kind, "web", { annotations: auto, envFrom: ["ConfigMap/app"], ...options });
}

async function proxied(ns: Sandbox, work: (proxy: FaultProxy, args: string[]) => Promise<void>): Promise<void> {
  const proxy = await startProxy(ns.cluster, ns.kubeconfig);
  await work(proxy, ["--kubeconfig", proxy.kubeconfig]).finally(() => proxy.close());
}

function ownedBy({ apiVersion, kind, metadata: { name, uid } }: KubeObject): object[] {
  return [{ apiVersion, kind, name, uid, controller: true }];
}

describe("an Argo Rollout", () => {
  const argo = "--is-argo-rollouts";
  const byRestartAt = { "reloader.stakater.com/rollout-strategy": "restart" };
  const byWorkloadRef = {
    template: undefined,
    workloadRef: { apiVersion: "apps/v1", kind: "Deployment", name: "base" },
  };
  const base = (annotations = {}) =>
    anyWorkload("Deployment", "base", { replicas: 0, envFrom: ["ConfigMap/app"], annotations });

  async function report(ns: Sandbox, status: object, name = "web"): Promise<void> {
    const observedGeneration = String((await ns.get("Rollout", name)).metadata.generation);
    await ns.patch("Rollout", name, { status: { observedGeneration, ...status } }, { subresource: "status" });
  }

  /** Gives the present template a ReplicaSet with a ready pod, in place of the earlier ones unless they are kept. */
  async function promote(ns: Sandbox, hash: string, { name = "web", keep = false } = {}): Promise<void> {
    if (!keep) for (const { metadata } of await ns.list("ReplicaSet")) await ns.delete("ReplicaSet", metadata.name);
    const rollout = await ns.get("Rollout", name);
    const metadata = { name: `${name}-${hash}`, labels: { app: name }, ownerReferences: ownedBy(rollout) };
    const { selector, template } = rollout.spec;
    await ns.apply({ apiVersion: "apps/v1", kind: "ReplicaSet", metadata, spec: { selector, template } });
    await eventually(async () => {
      const pods = (await ns.pods(name)).filter((pod) => !keep || pod.metadata.name.startsWith(metadata.name));
      expect(pods).toMatchObject([{ metadata: { generateName: `${metadata.name}-` }, status: { phase: "Running" } }]);
    });
    await report(ns, { phase: "Healthy", currentPodHash: hash, availableReplicas: 1 }, name);
  }

  test("gets the token, and is stale while it waits to be promoted", async ({ ns }) => {
    await ns.apply(app("A"), custom("Rollout"));
    await promote(ns, "one");
    expect((await reconcile(ns)).outcomes).toEqual({});
    expect((await reconcile(ns, argo)).outcomes).toEqual({ web: "adopted" });

    await ns.apply(app("B"));
    expect((await reconcile(ns, argo)).outcomes).toEqual({ web: "restarted" });
    expect(await tokenOf(ns, "web", "Rollout")).toMatch(/-1$/);
    expect((await reconcile(ns, argo)).row("web").reason).toBe("its pods are being replaced");

    await report(ns, { phase: "Paused", currentPodHash: "two" });
    expect((await reconcile(ns, argo)).row("web")).toMatchObject({
      outcome: "stale",
      reason: "1 pod still on the old ConfigMap/app: it waits to be promoted",
    });
    await promote(ns, "two");
    expect((await reconcile(ns, argo)).row("web").reason).toBe("nothing changed");
    expect(await running(ns)).toEqual(["B"]);
  });

  test("with rollout-strategy: restart gets a restartAt later than every old pod", async ({ ns }) => {
    await ns.apply(app("A"), custom("Rollout", { annotations: { ...auto, ...byRestartAt } }));
    await promote(ns, "one");
    await reconcile(ns, argo);
    await ns.apply(app("B"));
    const { outcomes, stderr } = await reconcile(ns, argo);
    expect(outcomes).toEqual({ web: "restarted" });
    expect(stderr).not.toContain("unknown annotation");

    const [{ spec }, [pod]] = [await ns.get("Rollout", "web"), await ns.pods("web")];
    expect(spec.template).toEqual(custom("Rollout").spec.template);
    expect(Date.parse(spec.restartAt)).toBeGreaterThan(Date.parse(pod!.metadata.creationTimestamp));

    await report(ns, { phase: "Progressing" });
    expect((await reconcile(ns, argo)).row("web").reason).toBe("its pods are being replaced");
    await promote(ns, "again");
    await report(ns, { restartedAt: spec.restartAt });
    expect((await reconcile(ns, argo)).row("web").reason).toBe("nothing changed");
    expect((await ns.get("Rollout", "web")).spec.restartAt).toBe(spec.restartAt);
  });

  async function restartFirstOfTwo(ns: Sandbox, annotations: Record<string, string>, status: object, flags: string[]) {
    await ns.apply(app("A"));
    for (const name of ["a", "b"]) {
      await ns.apply(anyWorkload("Rollout", name, { annotations, envFrom: ["ConfigMap/app"] }));
      await promote(ns, "one", { name, keep: true });
      await report(ns, status, name);
    }
    await reconcile(ns, argo);
    await ns.apply(app("B"));
    const first = await reconcile(ns, ...flags);
    expect(first.outcomes).toEqual({ a: "restarted", b: "deferred" });
    return first;
  }

  // The statuses in the next three tests are those that Argo's controller wrote in the same situations.
  test("that is paused takes a place in the budget for restartAt, since Argo evicts all the same", async ({ ns }) => {
    const paused = { phase: "Paused", message: "CanaryPauseStep", pauseConditions: [{ reason: "CanaryPauseStep" }] };
    const flags = [argo, "--max-rollouts=1"];
    const first = await restartFirstOfTwo(ns, { ...auto, ...byRestartAt }, paused, flags);
    expect(first.row("a").reason).toBe("ConfigMap/app changed");
    await report(ns, paused, "a");
    expect((await reconcile(ns, ...flags)).outcomes).toEqual({ a: "current", b: "deferred" });

    await ns.delete("ReplicaSet", "a-one");
    await eventually(async () => expect(await ns.pods("a")).toEqual([]));
    await promote(ns, "again", { name: "a", keep: true });
    await report(ns, paused, "a");
    expect((await reconcile(ns, ...flags)).outcomes).toEqual({ a: "current", b: "restarted" });
  });

  test("that an analysis aborted names the metric, and halts the rest", async ({ ns }) => {
    const flags = [argo, "--max-rollouts=1"];
    await restartFirstOfTwo(ns, auto, {}, flags);
    const why =
      "Rollout aborted update to revision 2: Step-based analysis phase error/failed: " +
      'Metric "smoke" assessed Failed due to failed (1) > failureLimit (0)';
    await report(ns, { phase: "Degraded", abort: true, currentPodHash: "two", message: `RolloutAborted: ${why}` }, "a");
    const after = await reconcile(ns, ...flags);
    expect(after.outcomes).toEqual({ a: "stale", b: "blocked" });
    expect(after.row("a").reason).toContain(why);
  });

  test("is not stale while its old pods wait to be scaled down, and is if they serve again", async ({ ns }) => {
    await ns.apply(app("A"), custom("Rollout"));
    await promote(ns, "one");
    await reconcile(ns, argo);
    await ns.apply(app("B"));
    await reconcile(ns, argo);
    await promote(ns, "two", { keep: true });
    expect(await reconcile(ns, argo, "--strict")).toMatchObject({ code: 0, outcomes: { web: "current" } });
    expect((await stampOf(ns, "web", "Rollout")).rollout).toBeUndefined();

    await ns.patch("Rollout", "web", { spec: { template: { metadata: { annotations: null } } } });
    await report(ns, { currentPodHash: "one" });
    expect((await reconcile(ns, argo)).row("web").reason).toContain("its pod template was put back");
  });

  test.for([
    ["the Rollout", auto, {}],
    ["the Deployment", {}, auto],
    ["both", auto, auto],
  ] as const)(
    "with workloadRef has the token put on the Deployment, when %s opted in",
    async ([, onRollout, onDeployment], { ns }) => {
      await adopt(
        ns,
        [app("A"), base(onDeployment), custom("Rollout", { annotations: onRollout, spec: byWorkloadRef })],
        argo,
      );
      await ns.apply(app("B"));
      expect((await reconcile(ns, argo)).outcomes).toEqual({ web: "restarted" });
      expect(await tokenOf(ns, "base")).toBe(`${(await stampOf(ns, "web", "Rollout")).hash}-1`);
      expect((await ns.get("Rollout", "web")).spec.template).toBeUndefined();

      // When another tool removes the token, Restamp does not write it again.
      await ns.patch("Deployment", "base", { spec: { template: { metadata: { annotations: null } } } });
      expect((await reconcile(ns, argo)).outcomes).toEqual({ web: "current" });
      expect(await tokenOf(ns, "base")).toBeUndefined();
    },
  );

  test("with workloadRef is never taken on the word of a mark, nor is the Deployment that it leaves behind", async ({
    ns,
  }) => {
    const marked = async () => (await reconcile(ns, argo, "--watch")).outcomes;
    await adopt(ns, [app("A"), base(auto)], argo);
    await ns.apply(custom("Rollout", { spec: byWorkloadRef }), app("B"));
    await marked();
    expect(await marked()).toEqual({ web: "current" });
    await ns.patch("Deployment", "base", { metadata: { annotations: { "restamp.io/cooldown": "soon" } } });
    expect(await marked()).toEqual({ web: "invalid" });
    await ns.delete("Rollout", "web");
    expect(await marked()).toEqual({ base: "invalid" });
  });

  test("with workloadRef and restartAt leaves the Deployment alone", async ({ ns }) => {
    await adopt(ns, [app("A"), base(auto), custom("Rollout", { annotations: byRestartAt, spec: byWorkloadRef })], argo);
    await ns.apply(app("B"));
    expect((await reconcile(ns, argo)).outcomes).toEqual({ web: "restarted" });
    expect((await ns.get("Rollout", "web")).spec.restartAt).toBeDefined();
    expect(await tokenOf(ns, "base")).toBeUndefined();
  });

  test("with workloadRef is finished by the next pass when the Deployment could not be written", async ({ ns }) => {
    await adopt(ns, [app("A"), base(), custom("Rollout", { spec: byWorkloadRef })], argo);
    await ns.apply(app("B"));
    await proxied(ns, async (proxy, args) => {
      proxy.intercept(to("PATCH", "/deployments/base"), answer(400));
      expect((await reconcile(ns, argo, ...args)).outcomes).toEqual({ web: "failed" });
    });
    expect((await reconcile(ns, argo, "--workload=rollout/web")).outcomes).toEqual({ web: "restarted" });
    expect(await tokenOf(ns, "base")).toMatch(/-1$/);
  });

  test("is invalid when its workloadRef names a missing Deployment", async ({ ns }) => {
    await ns.apply(custom("Rollout", { spec: byWorkloadRef }));
    expect((await reconcile(ns, argo)).row("web")).toMatchObject({
      outcome: "invalid",
      reason: expect.stringContaining('"base", which does not exist'),
    });
  });
});

describe("a DeploymentConfig", () => {
  // A CRD cannot have this subresource, so the proxy answers for it.
  const instantiate = to("POST", "/deploymentconfigs/web/instantiate");

  test.for([
    [0, undefined],
    [0, [{ type: "ConfigChange" }]],
    [1, [{ type: "ImageChange" }]],
    [1, []],
  ] as const)("is instantiated %i times with the triggers %j", async ([times, triggers], { ns }) => {
    await adopt(ns, [app("A"), custom("DeploymentConfig", { spec: { triggers } })]);
    await ns.apply(app("B"));
    await proxied(ns, async (proxy, args) => {
      proxy.intercept(instantiate, answer(201, { body: {} }), Infinity);
      expect((await reconcile(ns, ...args)).outcomes).toEqual({ web: "restarted" });
      expect((await reconcile(ns, ...args)).outcomes).toEqual({ web: "current" });
      expect(proxy.requests.filter(instantiate).map(({ body }) => JSON.parse(body))).toMatchObject(
        Array(times).fill({ kind: "DeploymentRequest", name: "web", force: true, latest: false }),
      );
    });
    expect(await tokenOf(ns, "web", "DeploymentConfig")).toMatch(/-1$/);
  });

  test("is not instantiated again when the request of an earlier pass took effect", async ({ ns }) => {
    await adopt(ns, [app("A"), custom("DeploymentConfig", { spec: { triggers: [] } })]);
    await ns.apply(app("B"));
    await proxied(ns, async (proxy, args) => {
      proxy.intercept(instantiate, answer(400), Infinity);
      expect((await reconcile(ns, ...args)).outcomes).toEqual({ web: "failed" });

      const config = await ns.patch(
        "DeploymentConfig",
        "web",
        { status: { latestVersion: 1 } },
        { subresource: "status" },
      );
      const metadata = { name: "web-1", ownerReferences: ownedBy(config) };
      await ns.apply({
        apiVersion: "v1",
        kind: "ReplicationController",
        metadata,
        spec: { template: config.spec.template },
      });
      expect((await reconcile(ns, ...args)).outcomes).toEqual({ web: "restarted" });
      expect(proxy.requests.filter(instantiate)).toHaveLength(1);
    });
  });
});

describe("a custom kind", () => {
  test("is skipped with a warning while the cluster does not serve it", async ({ ns }) => {
    await ns.apply(app("A"), web());
    const report = await reconcile(ns, "--custom-kind=example.com/v1/Squid:spec.template");
    expect([report.code, report.outcomes]).toEqual([0, { web: "adopted" }]);
    expect(report.stderr).toContain("--custom-kind: the cluster serves no namespaced Squid in example.com/v1");
  });

  test("is invalid when the path leads to no template", async ({ ns }) => {
    await ns.apply(custom("Octopus"));
    expect((await reconcile(ns, "--custom-kind=example.com/v1/Octopus:spec.template")).row("web")).toMatchObject({
      outcome: "invalid",
      reason: "it has no pod template at spec.template",
    });
  });

  test("is invalid, and does not fail the pass, when its pod template is malformed", async ({ ns }) => {
    await ns.apply({ ...custom("Octopus"), spec: { arms: { pod: { spec: { containers: 8 } } } } });
    expect(await reconcile(ns, octopusFlag)).toMatchObject({ code: 0, outcomes: { web: "invalid" } });
  });

  test("fails when its schema drops the token, and can still be restarted by a variable", async ({ ns }) => {
    const flag = "--custom-kind=example.com/v1/Sieve:spec.template";
    const sieve = custom("Sieve");
    sieve.spec.template.metadata = {};
    await adopt(ns, [app("A"), sieve], flag);
    await ns.apply(app("B"));
    expect((await reconcile(ns, flag)).row("web")).toMatchObject({
      outcome: "failed",
      reason: expect.stringContaining("dropped the token"),
    });
    expect((await reconcile(ns, flag, "--reload-strategy=env-vars")).outcomes).toEqual({ web: "restarted" });
  });

  test.for([
    ["gained an env", undefined, [{ name: "NEW", value: "1" }]],
    ["lost its env", [{ name: "OLD", value: "1" }], undefined],
  ] as const)(
    "gets the variable, and keeps its other ones, when it %s during the pass",
    async ([, first, second], { ns }) => {
      await adopt(ns, [app("A"), custom("Octopus", { container: { env: first } })], octopusFlag);
      await ns.apply(app("B"));
      await proxied(ns, async (proxy, args) => {
        const edit = before(() => ns.apply(custom("Octopus", { container: { env: second } })));
        proxy.intercept(to("PATCH", "/octopodes/web"), edit);
        const { outcomes } = await reconcile(ns, octopusFlag, "--reload-strategy=env-vars", ...args);
        expect(outcomes).toEqual({ web: "restarted" });
      });
      const octopus = await ns.get("Octopus", "web");
      expect(templateIn(octopus).spec.containers[0].env).toMatchObject([
        ...(second ?? []),
        { name: "RESTAMP_RESTART" },
      ]);
      expect(tokenIn(octopus)).toBeUndefined();
    },
  );
});

describe("a CloneSet", () => {
  const flag = "--custom-kind=apps.kruise.io/v1alpha1/CloneSet:spec.template";

  async function finish(ns: Sandbox): Promise<void> {
    const observedGeneration = (await ns.get("CloneSet", "web")).metadata.generation;
    const status = { observedGeneration, replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
    await ns.patch("CloneSet", "web", { status }, { subresource: "status" });
  }

  async function startPod(ns: Sandbox, name: string): Promise<void> {
    const owner = await ns.get("CloneSet", "web");
    const metadata = { name, labels: { app: "web" }, ownerReferences: ownedBy(owner) };
    await ns.apply({ apiVersion: "v1", kind: "Pod", metadata, spec: owner.spec.template.spec });
  }

  test("that updates in place gets the variable, for which Kruise replaces its pods", async ({ ns }) => {
    await adopt(ns, [app("A"), custom("CloneSet", { spec: { updateStrategy: { type: "InPlaceIfPossible" } } })], flag);
    await ns.apply(app("B"));
    expect((await reconcile(ns, flag)).outcomes).toEqual({ web: "restarted" });
    const cloneSet = await ns.get("CloneSet", "web");
    expect(templateIn(cloneSet).spec.containers[0].env).toMatchObject([{ name: "RESTAMP_RESTART" }]);
    expect(tokenIn(cloneSet)).toBeUndefined();
  });

  test("is stale when a finished rollout restarted no container, until the pod is replaced", async ({ ns }) => {
    await adopt(ns, [app("A"), custom("CloneSet", { spec: { updateStrategy: { type: "InPlaceOnly" } } })], flag);
    await startPod(ns, "old");
    await ns.nextSecond();
    await ns.apply(app("B"));
    expect((await reconcile(ns, flag)).outcomes).toEqual({ web: "restarted" });
    expect((await reconcile(ns, flag)).row("web").reason).toBe("its pods are being replaced");
    await finish(ns);
    expect((await reconcile(ns, flag)).row("web")).toMatchObject({
      outcome: "stale",
      reason: expect.stringContaining("finished the rollout without restarting their containers"),
    });

    await ns.delete("Pod", "old");
    await startPod(ns, "new");
    expect((await reconcile(ns, flag)).row("web").reason).toBe("nothing changed");
  });
});

describe("a SecretProviderClass", () => {
  const csi = "--enable-csi-integration";
  const mounted = (options = {}) => web({ ...mounting(csiVolume("vault")), envFrom: [], ...options });
  const podNames = async (ns: Sandbox) => (await ns.pods("web")).map(({ metadata }) => metadata.name);
  const outcome = async (ns: Sandbox) => (await reconcile(ns, csi)).outcomes.web;

  /** The pods start after Restamp's first pass and report after they start, and neither is a missed change. */
  async function mountedBy(ns: Sandbox, replicas: number): Promise<string[]> {
    await reconcile(ns);
    await deploy(ns, providerClass("vault"), mounted({ replicas }));
    await ns.nextSecond();
    const pods = await podNames(ns);
    await ns.apply(...pods.map((pod) => mountReport("vault", pod, "1")));
    expect(await outcome(ns)).toBe("adopted");
    return pods;
  }

  test("restarts once while its pods disagree, in whatever order they report and go", async ({ ns }) => {
    const [first, second, third] = (await mountedBy(ns, 3)) as [string, string, string];
    await ns.apply(mountReport("vault", second, "2"));
    expect((await reconcile(ns, csi)).row("web")).toMatchObject({
      outcome: "restarted",
      changed: ["SecretProviderClass/vault"],
    });
    await ns.delete("SecretProviderClassPodStatus", `${second}-vault`);
    expect(await outcome(ns)).toBe("current");
    await ns.apply(mountReport("vault", first, "2"));
    expect(await outcome(ns)).toBe("current");
    for (const pod of [first, third]) await ns.delete("SecretProviderClassPodStatus", `${pod}-vault`);
    expect(await outcome(ns)).toBe("current");
    expect(await rollouts(ns)).toBe(2);
  });

  test("restarts nothing when each new pod reports a version of its own", async ({ ns }) => {
    const pods = await mountedBy(ns, 2);
    for (const pod of pods) {
      const known = await podNames(ns);
      await ns.delete("Pod", pod);
      await ns.delete("SecretProviderClassPodStatus", `${pod}-vault`);
      await eventually(async () =>
        expect((await podNames(ns)).filter((name) => !known.includes(name))).toHaveLength(1),
      );
      const successor = (await podNames(ns)).find((name) => !known.includes(name))!;
      await ns.apply(mountReport("vault", successor, `lease-of-${successor}`));
      expect(["current", "restamped"]).toContain(await outcome(ns));
    }
    expect(await tokenOf(ns)).toBeUndefined();
  });

  test("restarts when an old pod rotates to the version that a newer pod started with", async ({ ns }) => {
    const [pod] = await mountedBy(ns, 1);
    await ns.apply(mountReport("vault", "newer", "2"));
    expect(await outcome(ns)).toBe("current");
    await ns.apply(mountReport("vault", pod!, "2"));
    expect(await outcome(ns)).toBe("restarted");
  });

  test("does not restart pods that started with the new version", async ({ ns }) => {
    const [old] = await mountedBy(ns, 1);
    await deploy(ns, mounted({ image: "app:2" }));
    await ns.delete("SecretProviderClassPodStatus", `${old}-vault`);
    await ns.apply(mountReport("vault", (await podNames(ns))[0]!, "2"));
    expect(await outcome(ns)).toBe("restamped");
    expect(await tokenOf(ns)).toBeUndefined();
  });

  test("blocks the restart while it is missing", async ({ ns }) => {
    const [pod] = await mountedBy(ns, 1);
    await ns.delete("SecretProviderClass", "vault");
    await ns.apply(mountReport("vault", pod!, "2"));
    expect(await outcome(ns)).toBe("blocked");
  });

  test("fails the workload when it cannot be read, and is not treated as missing", async ({ ns }) => {
    await mountedBy(ns, 1);
    await proxied(ns, async (proxy, args) => {
      proxy.intercept(to("GET", "/secretproviderclasspodstatuses"), answer(403));
      expect((await reconcile(ns, csi, ...args)).outcomes).toEqual({ web: "failed" });
    });
  });
});
