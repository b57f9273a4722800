import { beforeAll, describe, expect, inject } from "vitest";
import { parse } from "yaml";
import { operatorRights, optionalRights, standardRights, stateRights, toRule } from "../../../src/core/model/rights.ts";
import { test } from "../../support/client.ts";
import { Api } from "../../support/control-plane/api.ts";
import { eventually } from "../../support/eventually.ts";
import { configMap, podTemplate, secret } from "../../support/objects.ts";
import { readBy } from "../../support/pins.ts";
import { answer, to } from "../../support/proxy.ts";
import { passArgs, reconcile, spawnRestamp } from "../../support/restamp.ts";
import { app, appKinds, auto, rollouts } from "../../support/scenario.ts";
import {
  adoptPinned,
  command,
  consumer,
  deletePods,
  installPolicy,
  pinned,
  untilServing,
  valuesIn,
  versionsKept,
} from "./pinned.ts";

beforeAll(installPolicy, 120_000);

const held = { annotations: { ...auto, "restamp.io/hold": "true" } };
const canary = ["--canary", "1", "--soak", "10m"];
const reasons = async (ns) => (await ns.list("Event")).map(({ reason }) => reason);

describe("a new pod of a workload that waits", () => {
  test.for(appKinds)("gets the last good version, in a %s, through every form of reference", async (kind, { ns }) => {
    const name = { name: "app" };
    const container = {
      envFrom: [{ configMapRef: name }, { secretRef: name }],
      env: ["configMapKeyRef", "secretKeyRef"].map((ref) => ({
        name: ref,
        valueFrom: { [ref]: { ...name, key: "value" } },
      })),
    };
    const volumes = [
      { name: "a", configMap: name },
      { name: "b", secret: { secretName: "app" } },
      { name: "c", projected: { sources: [{ configMap: name }, { secret: name }] } },
    ];
    const pod = { volumes, initContainers: [{ name: "init", image: "app:1", ...container }] };
    const credential = (value) => secret("app", { value }, { annotations: { "restamp.io/pin": "true" } });
    await ns.apply(secret("restamp-key", {}));
    await adoptPinned(
      ns,
      [app("A"), credential("a"), consumer("web", { ...held, container, pod }, kind)],
      "--pin-secrets",
    );

    await ns.apply(app("B"), credential("b"));
    await deletePods(ns, "web");
    await untilServing(ns, "web", ["A"]);
    expect(await valuesIn(ns, "web", "Secret/app")).toEqual(["a"]);
    const { spec } = (await ns.pods("web"))[0]!;
    expect(JSON.stringify(spec).match(/"app-restamp-[0-9a-f]{10}"/g)).toHaveLength(12);
    expect((await pinned(ns, "--pin-secrets")).row("web")).toMatchObject({ outcome: "deferred" });
    expect(await rollouts(ns, "web", kind)).toBe(1);
  });

  test("of a CronJob gets a proven version", async ({ ns }) => {
    const template = podTemplate("report", { envFrom: ["ConfigMap/app"], pod: { restartPolicy: "Never" } });
    const spec = { schedule: "0 0 1 1 *", jobTemplate: { spec: { template } } };
    await ns.apply(app("A"), {
      apiVersion: "batch/v1",
      kind: "CronJob",
      metadata: { name: "report", annotations: auto },
      spec,
    });
    await adoptPinned(ns, [consumer("web")]);
    const run = async (name) => {
      await ns.kubectl(["create", "job", name, "--from=cronjob/report"]);
      return eventually(async () => {
        const [pod] = await ns.list("Pod", `job-name=${name}`);
        return (await ns.podStartedWith(pod, readBy(pod)))!.value;
      });
    };

    await ns.apply(app("B"));
    await pinned(ns, "--canary", "1", "--soak", "3s");
    expect(await run("report-1")).toBe("A");
    await pinned(ns, "--canary", "1", "--soak", "3s", "--wait");
    await pinned(ns);
    expect(await run("report-2")).toBe("B");
  });
});

describe("a bad edit", () => {
  test.for([
    ["Deployment", {}],
    ["Recreate Deployment", { spec: { strategy: { type: "Recreate" } } }],
    ["StatefulSet", {}],
    ["DaemonSet", {}],
  ] as const)("heals by itself in a %s, and stays halted until it is corrected", async ([kind, options], { ns }) => {
    await adoptPinned(ns, [app("A"), consumer("a", options, kind.split(" ").at(-1)), consumer("b", held)]);
    const [before] = await ns.pods("a");
    await ns.apply(app("crash"));

    const bad = await pinned(ns, ...canary, "--wait");
    expect(bad.code).toBe(1);
    await untilServing(ns, "a", ["A"], () => pinned(ns, ...canary));
    if (kind === "Deployment") expect((await ns.pods("a"))[0]!.metadata.uid).toBe(before!.metadata.uid);
    expect(await reasons(ns)).toContain("RolledBack");
    const after = await pinned(ns, ...canary, "--strict");
    expect(after).toMatchObject({ code: 1, outcomes: { a: "blocked" } });
    expect(after.row("a").reason).toMatch(/halted until ConfigMap\/app is corrected.*it was rolled back/);
    expect((await command(ns, "status", "--pin")).stdout).toMatch(
      /^ConfigMap\/app in \S+: HALTED \w+ ago, roll(ed|ing) back\n {2}key value, written by [^]*Next: correct.*\n.*restamp versions/,
    );
    await deletePods(ns, "a");
    await untilServing(ns, "a", ["A"]);

    await ns.apply(app("B"));
    expect((await pinned(ns, "--wait")).outcomes.a).toBe("restarted");
    await untilServing(ns, "a", ["B"]);
  });

  test("takes back every consumer that got it, and a revert then restarts nothing", async ({ ns }) => {
    const fragile = { envFrom: ["ConfigMap/app"] };
    const sturdy = {
      envFrom: [],
      container: { env: [{ name: "X", valueFrom: { configMapKeyRef: { name: "app", key: "other" } } }] },
    };
    await adoptPinned(ns, [
      configMap("app", { value: "A", other: "1" }),
      consumer("a", fragile),
      consumer("b", sturdy),
    ]);
    await ns.apply(configMap("app", { value: "crash-after-2s", other: "2" }));
    await pinned(ns, "--soak", "10m", "--wait");
    for (const name of "ab") await untilServing(ns, name, ["A"], () => pinned(ns, "--soak", "10m"));

    await ns.apply(configMap("app", { value: "A", other: "1" }));
    expect(await pinned(ns, "--wait", "--strict")).toMatchObject({ code: 0, summary: { restamped: 2 } });
  });

  test("is only halted with --rollback-on-failure=false, and a Secret always is", async ({ ns }) => {
    const credential = (value) => secret("db", { value }, { annotations: { "restamp.io/pin": "true" } });
    const args = ["--pin-secrets", "--soak", "10m", "--wait"];
    await ns.apply(secret("restamp-key", {}));
    await adoptPinned(
      ns,
      [app("A"), credential("a"), consumer("a"), consumer("b", { envFrom: ["Secret/db"] })],
      "--pin-secrets",
    );
    await ns.apply(credential("crash"));
    expect((await pinned(ns, ...args)).code).toBe(1);
    await ns.apply(app("crash"));
    expect((await pinned(ns, ...args, "--rollback-on-failure=false")).code).toBe(1);
    expect(await reasons(ns)).not.toContain("RolledBack");
  });

  test("that an unpinned pod crashes on has the pod replaced by a pinned one", async ({ ns }) => {
    await adoptPinned(ns, [app("A"), consumer("a"), consumer("b", held)]);
    await ns.apply(app("crash"));
    await pinned(ns, ...canary, "--wait");
    await ns.kubelet.restartInPlace((await ns.pods("b"))[0]!);
    await untilServing(ns, "b", ["A"], () => pinned(ns, ...canary));
    expect(await rollouts(ns, "b")).toBe(1);
  });

  test("is in the history as failed, and its correction is still validated", async ({ ns }) => {
    const config = (value, json) => configMap("app", { value, "app.json": json });
    await ns.apply(configMap("restamp-state", {}), configMap("restamp-history", {}));
    await adoptPinned(ns, [config("A", "{}"), consumer("a")]);
    await ns.apply(config("crash", "{}"));
    await pinned(ns, ...canary, "--wait");
    expect((await command(ns, "history")).stdout).toMatch(/restarted +ConfigMap\/app changed.*; failed/);
    await ns.apply(config("B", "{"));
    expect((await pinned(ns, ...canary)).row("a").reason).toContain("no longer parses");
  });

  test("does not fail a deploy that comes after it", async ({ ns }) => {
    await adoptPinned(ns, [app("A"), consumer("a"), consumer("b")]);
    await ns.apply(app("crash"));
    await pinned(ns, ...canary, "--wait");
    await ns.apply(consumer("b", { image: "app:2" }));
    await eventually(async () => {
      await pinned(ns, ...canary);
      expect((await ns.pods("b")).map(({ spec }) => spec.containers[0].image)).toEqual(["app:2"]);
    });
    await untilServing(ns, "b", ["A"]);
  });
});

test("a deploy that brings image and config together gets that config, in one rollout", async ({ ns }) => {
  await adoptPinned(ns, [app("A"), consumer("web")]);
  await ns.apply(app("B"));
  await pinned(ns, "--wait");
  await ns.nextSecond();
  await ns.apply(app("C"));
  await ns.nextSecond();
  await ns.apply(consumer("web", { image: "app:2" }));
  await untilServing(ns, "web", ["C"]);
  expect((await pinned(ns, "--wait")).outcomes.web).toBe("restamped");
  await deletePods(ns, "web");
  await untilServing(ns, "web", ["C"]);
  expect(await rollouts(ns)).toBe(3);
});

test("kubectl rollout undo restores the config, which stays until the source changes again", async ({ ns }) => {
  await adoptPinned(ns, [app("A"), consumer("web")]);
  await ns.apply(app("B"));
  await pinned(ns, "--wait");
  await ns.kubectl(["rollout", "undo", "deployment/web"]);
  await untilServing(ns, "web", ["A"]);
  await ns.rolledOut("Deployment", "web");
  await pinned(ns);
  for (let passes = 0; passes < 2; passes++) expect((await pinned(ns)).row("web").reason).toContain("rollout restart");
  await untilServing(ns, "web", ["A"]);

  await ns.apply(app("C"));
  await pinned(ns, "--wait");
  await untilServing(ns, "web", ["C"]);
});

test("an operator lists the versions and rolls back a value that is Ready and wrong", async ({ ns }) => {
  await ns.apply(configMap("restamp-state", {}), configMap("restamp-history", {}));
  await adoptPinned(ns, [app("on"), consumer("a"), consumer("b")]);
  await ns.applyAs("careless", app("wrong"));
  await pinned(ns, "--wait");
  const operator = {
    name: ns.name,
    kubeconfig: await ns.kubeconfigFor([...operatorRights.cluster, ...operatorRights.state].map(toRule)),
  };
  const asOperator = (...args) => command(operator, ...args, "--pin", "--state-namespace", ns.name);

  const { versions } = JSON.parse((await asOperator("versions", "cm/app", "--output=json")).stdout);
  expect(versions).toMatchObject([
    { present: true, changed: ["value"], writer: "careless", runBy: ["Deployment/a", "Deployment/b"] },
    { present: false, verdict: "good", runBy: [] },
  ]);
  expect((await asOperator("versions", "cm/app", "--print", versions[1].name)).stderr).toContain("RBAC does not grant");
  expect((await asOperator("rollback", "cm/app", "--to", "nothing")).stderr).toContain('there is no version "nothing"');
  expect((await asOperator("rollback", "cm/app", "--dry-run")).stdout).toMatch(
    /Would halt.*\n.*Deployment\/a, Deployment\/b/,
  );
  expect((await pinned(ns)).summary).toEqual({ current: 2 });

  expect(await asOperator("rollback", "cm/app")).toMatchObject({ code: 0, stderr: "" });
  await pinned(ns, ...canary);
  for (const name of "ab") await untilServing(ns, name, ["on"]);
  expect((await pinned(ns)).row("a").reason).toContain("a person rolled it back");
  await eventually(async () => {
    await pinned(ns);
    expect((await command(ns, "status", "--pin")).stdout).toMatch(
      /HALTED \w+ ago, rolled back\n.*written by careless.*\n {2}a person rolled[^]*Deployment\/b +1\/1 +previous +rolled back\n/,
    );
  });

  const { stdout } = await command(ns, "versions", "cm/app", "--print", versions[1].name.slice(-10));
  expect(parse(stdout, { version: "1.1" })).toMatchObject({ metadata: { name: "app" }, data: { value: "on" } });
  await ns.kubectl(["apply", "-f", "-"], { input: stdout });
  expect(await pinned(ns, "--wait", "--strict")).toMatchObject({ code: 0, summary: { restamped: 2 } });
});

describe("pins cause no outage", () => {
  test("turning them on or off restarts nothing, and a version is never a source", async ({ ns, proxy }) => {
    const source = configMap("app", { value: "A" }, { labels: { prune: "me" }, annotations: { copy: "me" } });
    await ns.apply(source, consumer("web"));
    await ns.rolledOut("Deployment", "web");
    await reconcile(ns);
    await pinned(ns);
    const [version] = await versionsKept(ns);
    expect(version).toMatchObject({ immutable: true, data: source.data });
    expect([version!.metadata.labels, version!.metadata.annotations]).toEqual([
      { "restamp.io/version": "true" },
      undefined,
    ]);
    await deletePods(ns, "web");
    await untilServing(ns, "web", ["A"]);

    expect((await pinned({ name: ns.name, kubeconfig: proxy.kubeconfig })).summary).toEqual({ current: 1 });
    expect(proxy.requests.filter(({ path }) => /pods|replicasets/.test(path))).toEqual([]);
    expect((await reconcile(ns)).summary).toEqual({ current: 1 });
    await ns.apply(app("B"));
    await reconcile(ns, "--wait");
    await untilServing(ns, "web", ["B"]);
    expect(await rollouts(ns)).toBe(2);
  });

  test("a workload that is deleted and made again gets the live source", async ({ ns }) => {
    await adoptPinned(ns, [app("A"), consumer("web")]);
    await ns.delete("Deployment", "web");
    await eventually(async () => expect(await ns.list("ReplicaSet")).toEqual([]));
    await ns.apply(app("B"), consumer("web"));
    await untilServing(ns, "web", ["B"]);
  });

  test("a version that was deleted by hand is made again, or its pins are dropped", async ({ ns }) => {
    await adoptPinned(ns, [app("A"), consumer("web", held)]);
    const remove = async () => ns.delete("ConfigMap", (await versionsKept(ns))[0]!.metadata.name);
    await remove();
    await pinned(ns);
    expect(await versionsKept(ns)).toHaveLength(1);

    await ns.apply(app("B"));
    await remove();
    await deletePods(ns, "web");
    await untilServing(ns, "web", ["B"], () => pinned(ns));
  });

  test("a version that cannot be made leaves the workload unpinned, and its row says so", async ({ ns, proxy }) => {
    await adoptPinned(ns, [app("A"), consumer("web")]);
    await ns.apply(app("B"));
    proxy.intercept(
      to("POST", "/configmaps"),
      answer(403, { body: { kind: "Status", code: 403, message: "exceeded quota" } }),
    );
    const report = await pinned({ name: ns.name, kubeconfig: proxy.kubeconfig });
    expect(report.row("web")).toMatchObject({
      outcome: "restarted",
      reason: expect.stringMatching(/get the live sources.*quota/),
    });
    await untilServing(ns, "web", ["B"]);
  });

  test("without the policy, versions are kept, and the row and doctor say what is missing", async ({ ns, proxy }) => {
    proxy.intercept(
      to("GET", "/mutatingadmissionpolicybindings/restamp-pins"),
      answer(404, {
        body: {
          kind: "Status",
          code: 404,
          reason: "NotFound",
          details: { kind: "mutatingadmissionpolicybindings", name: "restamp-pins" },
        },
      }),
      Infinity,
    );
    const bare = { name: ns.name, kubeconfig: proxy.kubeconfig };
    await ns.apply(configMap("restamp-state", {}));
    await adoptPinned(ns, [app("A"), consumer("web")]);
    await ns.apply(app("crash"));
    await pinned(bare, ...canary, "--wait");
    expect((await pinned(bare, ...canary)).row("web").reason).toMatch(
      /not rolled back.*is not installed.*restamp versions/,
    );
    expect(await versionsKept(ns)).toHaveLength(2);
    expect((await command(bare, "doctor", "--pin")).stdout).toContain("--pin is on, but no pod is pinned");
    expect((await command(bare, "rollback", "cm/app", "--pin")).stderr).toContain("nothing can be rolled back");
    expect((await command(ns, "doctor", "--pin=false")).stdout).toMatch(
      new RegExp(`still apply, and nothing moves them[^]*kubectl -n ${ns.name} delete pintable restamp`),
    );
    await ns.delete("PinTable", "restamp");
    expect((await command(ns, "doctor", "--pin=false")).stdout).toContain("this cluster can pin pods");
  });

  test("a pass that dies at any write leaves pods able to start", async ({ ns, proxy }) => {
    await adoptPinned(ns, [app("0"), consumer("web")]);
    const writes = [to("POST", "/configmaps"), to("PUT", "/pintables/restamp"), to("PATCH", "/deployments/web")];
    for (const [index, write] of writes.entries()) {
      await ns.apply(app(`${index + 1}`));
      const held = proxy.hold(write);
      const { child, done } = spawnRestamp(inject("bin"), [
        ...passArgs({ name: ns.name, kubeconfig: proxy.kubeconfig }),
        "--pin",
      ]);
      await held.arrived;
      child.kill("SIGKILL");
      await done;
      await ns.delete("Lease", "restamp");
      await deletePods(ns, "web");
      await untilServing(ns, "web", [`${index}`]);
      await pinned(ns, "--wait");
      await untilServing(ns, "web", [`${index + 1}`]);
    }
  });

  test("a Secret, an exempt source and an exempt workload are not copied, and explain says why", async ({ ns }) => {
    const exempt = { "restamp.io/pin": "false" };
    await adoptPinned(
      ns,
      [
        app("A"),
        configMap("live", { value: "A" }, { annotations: exempt }),
        secret("db", { value: "a" }),
        consumer("a", { envFrom: ["ConfigMap/live", "Secret/db"] }),
        consumer("b", { annotations: { ...auto, ...exempt } }),
      ],
      "--pin-secrets",
    );
    expect([await versionsKept(ns), await versionsKept(ns, "Secret")]).toEqual([[], []]);
    const { stdout } = await command(ns, "explain", "deployment/a", "--pin", "--output=json");
    expect(JSON.parse(stdout).sources.map((each) => each.pinned)).toEqual([
      'no: it has restamp.io/pin: "false"',
      expect.stringContaining("an old credential may be dead"),
    ]);
  });

  test("the shipped rights reach only versions, and pins end with them", async ({ ns }) => {
    const rights = [
      ...Object.values(standardRights).flat(),
      ...stateRights,
      ...optionalRights.pin,
      ...optionalRights["pin-secrets"],
    ];
    await ns.apply({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "restamp" } }, secret("mine", {}));
    await ns.grant("restamp", rights.map(toRule));
    const account = { name: ns.name, kubeconfig: await ns.kubeconfigOf("restamp") };
    await ns.apply(app("A"), consumer("web"));
    await ns.rolledOut("Deployment", "web");
    expect((await pinned(account)).row("web").reason).not.toContain("live sources");

    await ns.apply(app("B"));
    await deletePods(ns, "web");
    await untilServing(ns, "web", ["A"]);

    const api = new Api({ ...ns.cluster, token: await ns.tokenOf("restamp") });
    const path = `/api/v1/namespaces/${ns.name}`;
    const metadata = { name: "a-restamp-0123456789", labels: { "restamp.io/version": "true" } };
    const token = { ...metadata, annotations: { "kubernetes.io/service-account.name": "restamp" } };
    const writes = await Promise.allSettled([
      api.delete(`${path}/configmaps/app`),
      api.delete(`${path}/secrets/mine`),
      api.post(`${path}/configmaps`, { metadata: { ...metadata, name: "other" }, immutable: true }),
      api.post(`${path}/configmaps`, { metadata }),
      api.post(`${path}/secrets`, { metadata: token, immutable: true, type: "kubernetes.io/service-account-token" }),
    ]);
    for (const write of writes)
      expect(write).toMatchObject({
        reason: { status: 403, message: expect.stringContaining("only its own versions") },
      });
    await api.delete(`${path}/configmaps/${(await versionsKept(ns))[0]!.metadata.name}`);
    api.close();

    for (const { metadata } of await ns.list("RoleBinding")) await ns.delete("RoleBinding", metadata.name);
    await eventually(async () => {
      await deletePods(ns, "web");
      expect(await eventually(async () => readBy((await ns.pods("web"))[0]!))).toBe("ConfigMap/app");
    });
  });
});
