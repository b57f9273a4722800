import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { eventually } from "../../support/eventually.ts";
import { configMap, deployment, secret, workload } from "../../support/objects.ts";
import { answer, to } from "../../support/proxy.ts";
import { reconcile, reportOf, restamp } from "../../support/restamp.ts";
import { test } from "../../support/client.ts";
import { adopt, app, auto, rollouts, running, web } from "../../support/scenario.ts";

const consumer = (name, options = {}) =>
  deployment(name, { annotations: auto, envFrom: ["ConfigMap/app"], ...options });
const canary = ["--canary", "1", "--soak", "1s"];
/** The soak is long enough that no load on the machine lets the crash come after it. */
const untilCrash = ["--canary", "1", "--soak", "10m", "--wait"];
const command = (ns, ...args) => restamp([...args, "--kubeconfig", ns.kubeconfig, "-n", ns.name]);
const status = async (ns, ...args) => reportOf(await command(ns, "status", "--strict", "--output", "json", ...args));

/** `a` is the canary, and has crashed. */
async function halted(ns, ...others) {
  await adopt(ns, [app("A"), consumer("a"), consumer("b"), ...others]);
  await ns.nextSecond();
  await ns.apply(app("crash-after-1s"));
  expect(await reconcile(ns, ...untilCrash)).toMatchObject({ code: 1, outcomes: { a: "restarted", b: "blocked" } });
}

test("a value that crashes late breaks one workload of eight, and its correction reaches all eight once", async ({
  ns,
}) => {
  const names = [..."abcdefgh"];
  const values = async () => (await Promise.all(names.map((name) => running(ns, name)))).flat();
  await adopt(ns, [app("A"), ...names.map((name) => consumer(name))]);
  await ns.nextSecond();
  await ns.apply(app("crash-after-1s"));

  const bad = await reconcile(ns, ...untilCrash);
  expect(bad).toMatchObject({ code: 1, summary: { restarted: 1, blocked: 7 } });
  expect(bad.row("h").reason).toMatch(
    /ConfigMap\/app \(key value\).*Deployment\/a failed.*exited with code 1.*restamp resume ConfigMap\/app -n test-/,
  );
  expect((await values()).filter((value) => value === "crash-after-1s")).toHaveLength(1);
  expect((await ns.list("Event")).filter(({ reason }) => reason === "Halted")).toHaveLength(7);

  await ns.apply(app("B"));
  expect(await reconcile(ns, ...canary, "--wait")).toMatchObject({ code: 0, summary: { restarted: 8 } });
  expect(await values()).toEqual(names.map(() => "B"));
  expect(await rollouts(ns, "h")).toBe(2);
  expect((await status(ns)).code).toBe(0);
});

describe("a halt", () => {
  test("outlasts a rollback, a scale to zero and the deletion of the workload that failed", async ({ ns }) => {
    await halted(ns);
    await ns.kubectl(["rollout", "undo", "deployment/a"]);
    const undone = await reconcile(ns);
    expect(undone.outcomes.b).toBe("blocked");
    expect(undone.row("a").reason).toContain("a rollback does not restore ConfigMap/app");

    await ns.patch("Deployment", "a", { spec: { replicas: 0 } });
    await ns.rolledOut("Deployment", "a");
    expect((await reconcile(ns)).outcomes.b).toBe("blocked");
    await ns.delete("Deployment", "a");
    await ns.apply(configMap("app", { value: "crash-after-1s", unrelated: "1" }));
    expect((await reconcile(ns)).outcomes).toEqual({ b: "blocked" });

    await ns.delete("Deployment", "b");
    const report = await status(ns);
    expect(report.code).toBe(1);
    expect(JSON.parse(report.stdout).halts).toMatchObject([
      { source: "ConfigMap/app", keys: ["value"], workload: "Deployment/a" },
    ]);
    await ns.apply(app("A"));
    expect((await status(ns)).code).toBe(0);
  });

  test("is lifted by a revert, which spares the pods that never left the old value", async ({ ns }) => {
    await halted(ns, consumer("c"));
    await ns.nextSecond();
    await ns.kubelet.restartInPlace((await ns.pods("c"))[0]!);
    expect((await reconcile(ns)).row("c").reason).toContain("read this version all the same");

    await ns.apply(app("A"));
    expect(await reconcile(ns, ...canary, "--wait")).toMatchObject({
      code: 0,
      outcomes: { a: "restarted", b: "restamped", c: "restarted" },
    });
    expect(await rollouts(ns, "b")).toBe(1);
  });

  test("is lifted by the command in its message, and by no command that misses the install", async ({ ns }) => {
    await halted(ns);
    const [, named] = /restamp (resume .*)$/.exec((await reconcile(ns)).row("b").reason)!;
    const elsewhere = await ns.sibling();
    expect(await command(ns, "resume", "cm/app", "--state-namespace", elsewhere.name)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("--state-namespace"),
    });

    const lifted = await restamp([...named!.split(" "), "--kubeconfig", elsewhere.kubeconfig]);
    expect(lifted).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Lifted the halt on ConfigMap/app (key value)"),
    });
    expect((await reconcile(ns)).outcomes.b).toBe("restarted");
  });

  test("holds for a copy of a Secret in a pass over another namespace, and stores no value", async ({ ns }) => {
    const other = await ns.sibling();
    const state = ["--state-namespace", ns.name];
    for (const each of [ns, other]) {
      await adopt(each, [secret("db", { password: "first" }), web({ envFrom: ["Secret/db"] })], ...state);
      await each.apply(secret("db", { password: "crash" }));
    }
    expect((await reconcile(ns, ...untilCrash)).code).toBe(1);
    await ns.delete("Deployment", "web");

    const report = await reconcile(other, ...state);
    expect(report.outcomes).toEqual({ web: "blocked" });
    expect(report.row("web").reason).not.toContain(`${ns.name}/Deployment`);
    expect((await ns.get("ConfigMap", "restamp-state")).data.halts).not.toMatch(/"crash"|Y3Jhc2g/);
  });

  test("that only keeps a copy waiting shows in every report of the copy's namespace, with its end", async ({ ns }) => {
    const other = await ns.sibling();
    const state = ["--state-namespace", ns.name];
    for (const each of [ns, other]) {
      await adopt(each, [app("A"), web()], ...state);
      await each.apply(app("crash"));
    }
    expect((await reconcile(ns, ...untilCrash)).code).toBe(1);
    await ns.apply(app("B"));
    await reconcile(ns);
    const metrics = join(ns.cluster.directory, `${other.name}.prom`);
    expect((await reconcile(other, ...state, "--metrics-file", metrics)).outcomes).toEqual({ web: "blocked" });

    expect(await readFile(metrics, "utf8")).toMatch(new RegExp(`^restamp_halts\\{namespace="${other.name}".* 1$`, "m"));
    for (const args of [["status"], ["explain", "deployment/web"], ["doctor"]]) {
      const { stdout } = await command(other, ...args, ...state);
      expect(stdout, args[0]).toMatch(/halt.*(until|ends( by itself)? at) \d{4}-/i);
    }
    expect((await command(other, "history", ...state)).stdout).toMatch(/halted +ConfigMap\/app/);
  });

  test("is not reported as lifted when the state has no room to say so", async ({ ns }) => {
    await halted(ns);
    const stored = JSON.parse((await ns.get("ConfigMap", "restamp-state")).data.halts);
    const value = Array.from({ length: 1500 }, (_, index) => ({
      ...stored.value[0],
      workload: `Deployment/w${index}`,
    }));
    const halts = JSON.stringify({ ...stored, value });
    await ns.patch("ConfigMap", "restamp-state", { data: { halts } });

    const { code, stdout, stderr } = await command(ns, "resume", "configmap/app");
    expect([code, stdout]).toEqual([1, ""]);
    expect(stderr).toContain("nothing was lifted");
    expect((await ns.get("ConfigMap", "restamp-state")).data.halts).toBe(halts);
  });

  test("holds when a list fails, and when the state that it was once able to read is out of reach", async ({
    ns,
    proxy,
  }) => {
    const via = { name: ns.name, kubeconfig: proxy.kubeconfig };
    await halted(ns, workload("StatefulSet", "z", { annotations: auto, envFrom: ["ConfigMap/app"] }));
    proxy.intercept(to("GET", "/deployments"), answer(403));
    expect((await reconcile(via)).outcomes).toEqual({ z: "blocked" });

    await ns.delete("Deployment", "a");
    proxy.intercept(to("GET", "/restamp-state"), answer(403));
    expect(await reconcile(via)).toMatchObject({ code: 1, summary: { deferred: 2 } });
    await ns.patch("ConfigMap", "restamp-state", { data: { halts: '{"v":3}' } });
    expect(await reconcile(ns)).toMatchObject({ code: 1, summary: { deferred: 2 } });
  });
});

test("a list that fails starts no second canary", async ({ ns, proxy }) => {
  await adopt(ns, [app("A"), consumer("a"), web({}, "StatefulSet")]);
  await ns.kubelet.holdStarts();
  await ns.apply(app("B"));
  expect((await reconcile(ns, ...canary)).outcomes).toEqual({ a: "restarted", web: "deferred" });

  proxy.intercept(to("GET", "/deployments"), answer(403));
  const report = await reconcile({ name: ns.name, kubeconfig: proxy.kubeconfig }, ...canary);
  expect(report.row("web").reason).toContain("waiting until Restamp can read deployments");
});

test("a lone worker that crashes is reported as failing, though it is current", async ({ ns }) => {
  await adopt(ns, [app("A"), web({ spec: { strategy: { type: "Recreate" } } })]);
  await ns.apply(app("crash-after-1s"));
  expect((await reconcile(ns, ...untilCrash)).code).toBe(1);

  const report = await status(ns);
  expect(report.code).toBe(1);
  expect(report.row("web")).toMatchObject({
    outcome: "current",
    failing: { sources: [{ source: "ConfigMap/app", keys: ["value"] }], how: expect.stringContaining("crash-loop") },
  });
  expect((await command(ns, "status")).stdout).toMatch(
    /HALTED[^]*Deployment\/web .* failing\n[^]*correct the key value/,
  );
});

test("--timeout counts the time in which nothing moves, which a soak is not", async ({ ns }) => {
  await adopt(ns, [app("A"), web()]);
  await ns.apply(app("B"));
  await reconcile(ns, "--soak", "4s");
  await ns.rolledOut("Deployment", "web");
  expect((await reconcile(ns, "--wait", "--timeout", "1ms")).code).toBe(0);

  await ns.kubelet.holdStarts();
  await ns.apply(app("C"));
  expect((await reconcile(ns, "--wait", "--timeout", "1ms")).stderr).toContain("--timeout 1ms ran out");
});

test("a plain pass with no flags starts the canary, and says how to see the rest through", async ({ ns }) => {
  const names = [..."abcdef"];
  await adopt(ns, [app("A"), ...names.map((name) => consumer(name))]);
  await ns.apply(app("crash"));
  const args = ["reconcile", "--kubeconfig", ns.kubeconfig, "-n", ns.name, "--settle", "0s"];
  const { stdout } = await restamp(args, { env: { RESTAMP_CANARY: undefined, RESTAMP_SOAK: undefined } });
  expect(stdout).toContain("6 workloads: 1 restarted, 5 deferred\n5 restarts still to come");
  expect(stdout).toContain("add --wait");
});

test("a revert keeps the canary's pods that never left the old value", async ({ ns }) => {
  await adopt(ns, [
    app("A"),
    consumer("a", { replicas: 2, container: { readinessProbe: { tcpSocket: { port: 80 } } } }),
  ]);
  const old = (await ns.pods("a")).map(({ metadata }) => metadata.uid).sort();
  await ns.nextSecond();
  await ns.apply(app("crash"));
  expect((await reconcile(ns, ...untilCrash)).code).toBe(1);
  await ns.apply(app("A"));
  expect(await reconcile(ns, ...untilCrash)).toMatchObject({ code: 0, outcomes: { a: "restarted" } });
  await ns.rolledOut("Deployment", "a");
  expect((await ns.pods("a")).map(({ metadata }) => metadata.uid).sort()).toEqual(old);

  await ns.apply(app("B"));
  expect((await reconcile(ns, "--wait")).code).toBe(0);
  expect(await running(ns, "a")).toEqual(["B", "B"]);
});

test("approve passes a halt for one workload, and releases all that are held for a source", async ({ ns }) => {
  const held = (name) => consumer(name, { annotations: { ...auto, "restamp.io/hold": "true" } });
  await halted(ns, consumer("c"), held("x"), held("y"));
  expect((await command(ns, "approve", "deployment/c")).stdout).toContain("in spite of the halt");
  expect((await reconcile(ns, ...canary)).outcomes).toMatchObject({ b: "blocked", c: "restarted", x: "deferred" });

  await ns.apply(app("B"));
  await reconcile(ns, ...canary, "--wait");
  expect((await command(ns, "approve", "configmap/app")).stdout).toContain(
    `${ns.name}/Deployment/x, ${ns.name}/Deployment/y`,
  );
  expect((await reconcile(ns, ...canary)).outcomes).toMatchObject({ x: "restarted", y: "restarted" });
  const { entries } = JSON.parse((await command(ns, "history", "--output", "json")).stdout);
  expect(entries.filter(({ type }) => type === "halt-ended")).toContainEqual(
    expect.objectContaining({ workload: "Deployment/a" }),
  );
});

test.for(["emptied", "deleted"])(
  "a state that is %s freezes the cluster until a person decides",
  async (how, { ns }) => {
    await adopt(ns, [app("A"), web()]);
    await command(ns, "freeze", "--reason", "incident");
    await ns.apply(app("B"));
    expect((await reconcile(ns)).outcomes).toEqual({ web: "deferred" });

    if (how === "deleted") await ns.delete("ConfigMap", "restamp-state");
    else await ns.kubectl(["replace", "-f", "-"], { input: JSON.stringify(configMap("restamp-state", {})) });
    for (const report of [await reconcile(ns), await reconcile(ns)]) {
      expect(report.row("web")).toMatchObject({
        outcome: "deferred",
        reason: expect.stringContaining("was emptied or deleted"),
      });
    }
    await restamp(["unfreeze", "--kubeconfig", ns.kubeconfig]);
    expect((await reconcile(ns)).outcomes).toEqual({ web: "restarted" });
  },
);

test("a StatefulSet whose pod was unready before a rotation gets the new value", async ({ ns }) => {
  await ns.apply(app("crash"), web({}, "StatefulSet"));
  await eventually(async () => expect(JSON.stringify(await ns.pods("web"))).toContain("CrashLoopBackOff"));
  await ns.kubelet.holdBackOffs();
  await reconcile(ns);
  await ns.nextSecond();
  await ns.apply(app("B"));
  expect((await reconcile(ns, ...canary, "--wait")).code).toBe(0);
  expect(await running(ns)).toEqual(["B"]);
});

describe("a database that runs and never turns Ready", () => {
  async function broken(ns) {
    const db = workload("StatefulSet", "db", { annotations: auto, envFrom: ["ConfigMap/app"] });
    await adopt(ns, [app("A"), db, web({ annotations: { ...auto, "restamp.io/after": "StatefulSet/db" } })]);
    await ns.apply(app("never-ready"));
    await reconcile(ns);
    await eventually(async () => expect(await running(ns, "db")).toEqual(["never-ready"]));
    const report = await reconcile(ns, "--wait", "--rollout-timeout", "1s");
    expect(report).toMatchObject({ code: 1, outcomes: { web: "blocked" } });
    expect(report.row("web").reason).toContain("the pod db-0 runs, but did not turn Ready");
    await ns.apply(app("B"));
  }

  test("fails and halts, and gets the correction although its controller waits for that pod", async ({ ns }) => {
    await broken(ns);
    expect(await reconcile(ns, "--wait")).toMatchObject({ code: 0, summary: { restarted: 2 } });
    expect(await running(ns, "db")).toEqual(["B"]);
  });

  test("is stale, with the command that frees it, where Restamp may not evict", async ({ ns, proxy }) => {
    await broken(ns);
    proxy.intercept(to("POST", "/eviction"), answer(403), Infinity);
    const report = await reconcile({ name: ns.name, kubeconfig: proxy.kubeconfig }, "--wait");
    expect(report).toMatchObject({ code: 1, outcomes: { db: "stale" } });
    expect(report.row("db").reason).toContain(`kubectl -n ${ns.name} delete pod db-0`);
  });
});

test("an eviction stops between two pods at a hold, and for good at a replacement that crashes", async ({ ns }) => {
  const annotations = { ...auto, "restamp.io/strategy": "evict" };
  const hold = (value) => ns.patch("StatefulSet", "web", { metadata: { annotations: { "restamp.io/hold": value } } });
  await adopt(ns, [
    app("A"),
    web({ annotations, replicas: 3, spec: { updateStrategy: { type: "OnDelete" } } }, "StatefulSet"),
  ]);
  await ns.apply(app("B"));
  await reconcile(ns);
  await hold("true");
  await eventually(async () => expect((await reconcile(ns)).row("web").reason).toContain("on hold"));
  expect(await running(ns)).toEqual(["A", "A", "B"]);

  await ns.nextSecond();
  await ns.apply(app("crash"));
  await hold(null);
  expect((await reconcile(ns, ...untilCrash)).code).toBe(1);
  await reconcile(ns);
  expect(await running(ns)).toEqual(["A", "A", "crash"]);
});

test("with no canary or soak, a pass over an unrelated namespace does not forget a stage", async ({ ns }) => {
  const [later, unrelated] = [await ns.sibling(), await ns.sibling()];
  const staged = (stage: string) =>
    consumer("web", { annotations: { ...auto, "restamp.io/stage": stage, "restamp.io/soak": "10m" } });
  const state = ["--state-namespace", ns.name];
  await adopt(ns, [app("A"), staged("0")], ...state);
  await adopt(later, [app("A"), staged("1")], ...state);
  await adopt(unrelated, [app("other"), web()], ...state);
  await ns.nextSecond();
  for (const each of [ns, later]) await each.apply(app("B"));

  expect((await reconcile(ns, ...state)).outcomes).toEqual({ web: "restarted" });
  await reconcile(unrelated, ...state);
  expect((await reconcile(later, ...state)).row("web").reason).toContain("stage 0");
});
