import { describe, expect } from "vitest";
import { configMap, deployment, secret } from "../../support/objects.ts";
import { reconcile } from "../../support/restamp.ts";
import { eventually, test } from "../../support/sandbox.ts";
import {
  adopt,
  app,
  appKinds,
  auto,
  deploy,
  rollouts,
  running,
  stampOf,
  tokenOf,
  web,
} from "../../support/scenario.ts";

describe.for(appKinds)("a %s", (kind) => {
  test("is adopted with no rollout, restarted once for a change, and then current", async ({ ns }) => {
    await adopt(ns, [app("A"), web({}, kind)]);
    expect(await rollouts(ns, "web", kind)).toBe(1);

    await ns.apply(app("B"));
    expect((await reconcile(ns)).workloads).toEqual([
      {
        kind,
        namespace: ns.name,
        name: "web",
        outcome: "restarted",
        reason: "ConfigMap/app changed",
        changed: ["ConfigMap/app"],
      },
    ]);
    expect((await reconcile(ns)).outcomes).toEqual({ web: "current" });
    expect(await rollouts(ns, "web", kind)).toBe(2);
    expect(await running(ns)).toEqual(["B"]);
    expect(await tokenOf(ns, "web", kind)).toBe(`${(await stampOf(ns, "web", kind)).hash}-1`);
  });

  test("rolls once when image and config arrive in one apply", async ({ ns }) => {
    await adopt(ns, [app("A"), web({}, kind)]);
    await deploy(ns, app("B"), web({ image: "app:2" }, kind));

    expect((await reconcile(ns)).outcomes).toEqual({ web: "restamped" });
    expect(await rollouts(ns, "web", kind)).toBe(2);
    expect(await running(ns)).toEqual(["B"]);
  });

  test("is not restarted again after a rollout undo", async ({ ns }) => {
    await adopt(ns, [app("A"), web({}, kind)]);
    await ns.apply(app("B"));
    await reconcile(ns);
    await ns.rolledOut(kind, "web");
    await ns.kubectl(["rollout", "undo", `${kind}/web`]);
    await ns.rolledOut(kind, "web");

    expect((await reconcile(ns)).outcomes).toEqual({ web: kind === "Deployment" ? "restamped" : "current" });
    expect((await reconcile(ns)).outcomes).toEqual({ web: "current" });
    expect(await tokenOf(ns, "web", kind)).toBeUndefined();
    expect(await running(ns)).toEqual(["B"]);
  });
});

describe("a deploy that comes with a config change", () => {
  test("rolls once when a pass lands mid-rollout", async ({ ns }) => {
    await adopt(ns, [app("A"), web({ replicas: 3 })]);
    await ns.kubelet.holdStarts();
    await ns.apply(app("B"), web({ replicas: 3, image: "app:2" }));
    await eventually(async () => expect(await ns.pods("web")).toHaveLength(4));

    expect((await reconcile(ns)).outcomes).toEqual({ web: "restamped" });
    expect((await reconcile(ns)).row("web")).toMatchObject({
      outcome: "current",
      reason: "its pods are being replaced",
    });
    await ns.kubelet.release();
    expect(await rollouts(ns)).toBe(2);
    expect(await running(ns)).toEqual(["B", "B", "B"]);
  });

  test("defers the restart under Recreate, until its first pod exists", async ({ ns }) => {
    const spec = { strategy: { type: "Recreate" } };
    await adopt(ns, [app("A"), web({ spec })]);
    await ns.kubelet.holdTerminations();
    await ns.apply(app("B"), web({ spec, image: "app:2" }));

    expect((await reconcile(ns)).outcomes).toEqual({ web: "deferred" });
    await ns.kubelet.release();
    await ns.rolledOut("Deployment", "web");
    expect((await reconcile(ns)).outcomes).toEqual({ web: "restamped" });
    expect(await rollouts(ns)).toBe(2);
  });

  test("does not hide a later return to the first config", async ({ ns }) => {
    await adopt(ns, [app("A"), web()]);
    await deploy(ns, app("B"), web({ image: "app:2" }));
    await reconcile(ns);
    await ns.apply(app("A"));

    expect((await reconcile(ns)).outcomes).toEqual({ web: "restarted" });
    await ns.rolledOut("Deployment", "web");
    expect(await running(ns)).toEqual(["A"]);
  });

  test("is followed by a restart when a key was removed, since that leaves no write time", async ({ ns }) => {
    await adopt(ns, [configMap("app", { value: "A", gone: "x" }), web()]);
    await ns.patch("ConfigMap", "app", { data: { gone: null } }, { manager: "editor" });
    await ns.nextSecond();
    await deploy(ns, web({ image: "app:2" }));

    expect((await reconcile(ns)).outcomes).toEqual({ web: "restarted" });
  });

  test("is followed by a restart under --trust-pod-age=false", async ({ ns }) => {
    await adopt(ns, [app("A"), web()]);
    await deploy(ns, app("B"), web({ image: "app:2" }));

    expect((await reconcile(ns, "--trust-pod-age=false")).outcomes).toEqual({ web: "restarted" });
  });

  test("is followed by a restart when its pods are older than the config", async ({ ns }) => {
    await adopt(ns, [app("A"), web()]);
    await deploy(ns, web({ image: "app:2" }));
    await ns.applyAs("someone-else", app("B"));

    expect((await reconcile(ns)).outcomes).toEqual({ web: "restarted" });
  });
});

test("a workload with no replicas is restamped", async ({ ns }) => {
  await adopt(ns, [app("A"), web({ replicas: 0 })]);
  await ns.apply(app("B"));

  expect((await reconcile(ns)).outcomes).toEqual({ web: "restamped" });
  expect(await tokenOf(ns)).toBeUndefined();
});

test("the token changes when config returns to an earlier state", async ({ ns }) => {
  await adopt(ns, [app("A"), web()]);
  const tokens = [];
  for (const value of ["B", "A", "B"]) {
    await ns.apply(app(value));
    await reconcile(ns);
    await ns.rolledOut("Deployment", "web");
    tokens.push((await tokenOf(ns))!.split("-"));
  }
  expect(tokens.map(([, count]) => count)).toEqual(["1", "2", "3"]);
  expect(tokens[2]![0]).toBe(tokens[0]![0]);
  expect(await running(ns)).toEqual(["B"]);
});

test("a missing required source blocks, and the same bytes coming back restart nothing", async ({ ns }) => {
  const token = secret("token", { token: "hunter2" });
  await adopt(ns, [app("A"), token, web({ envFrom: ["ConfigMap/app", "Secret/token"] })]);
  await ns.delete("Secret", "token");

  const blocked = await reconcile(ns);
  expect(blocked.row("web")).toMatchObject({ outcome: "blocked", reason: expect.stringContaining("Secret/token") });
  expect(blocked.code).toBe(0);
  expect((await reconcile(ns, "--strict")).code).toBe(1);

  await ns.apply(token);
  expect((await reconcile(ns)).outcomes).toEqual({ web: "restamped" });
  expect(await rollouts(ns)).toBe(1);
});

describe("the first pass over a workload", () => {
  test("restarts for a write that fell between two passes", async ({ ns }) => {
    await reconcile(ns);
    await deploy(ns, app("A"), web());
    await ns.nextSecond();
    await ns.apply(app("B"));

    expect((await reconcile(ns, "--first-sight-window", "0s", "--dry-run")).outcomes).toEqual({ web: "stale" });
    expect((await reconcile(ns)).outcomes).toEqual({ web: "restarted" });
    await ns.rolledOut("Deployment", "web");
    expect(await running(ns)).toEqual(["B"]);
  });

  test("reports pods as suspected stale, and restarts nothing, for a write from before the install", async ({ ns }) => {
    await deploy(ns, app("A"), web());
    await ns.nextSecond();
    await ns.apply(app("B"));

    for (let pass = 0; pass < 2; pass++) {
      expect((await reconcile(ns)).row("web")).toMatchObject({
        outcome: "stale",
        reason: expect.stringMatching(/^suspected/),
      });
    }
    expect(await rollouts(ns)).toBe(1);
    await ns.delete("Pod", (await ns.pods("web"))[0]!.metadata.name);
    expect((await reconcile(ns)).outcomes).toEqual({ web: "current" });
  });

  test("does not restart a canary again for the pods that its partition keeps", async ({ ns }) => {
    const canary = (source: string) =>
      web(
        { envFrom: [source], replicas: 2, spec: { updateStrategy: { rollingUpdate: { partition: 1 } } } },
        "StatefulSet",
      );
    await adopt(ns, [app("A"), canary("ConfigMap/app")]);
    await ns.nextSecond();
    await ns.apply(configMap("renamed", { value: "B" }), canary("ConfigMap/renamed"));
    await eventually(async () => expect((await ns.startedWith("web", "ConfigMap/renamed"))[1]).toBeDefined());

    expect((await reconcile(ns)).outcomes).toEqual({ web: "adopted" });
    expect((await reconcile(ns)).outcomes).toEqual({ web: "stale" });
    expect(await tokenOf(ns, "web", "StatefulSet")).toBeUndefined();
  });

  test("restarts nothing when an operator delivers the Secret after the Deployment", async ({ ns }) => {
    await ns.apply(deployment("web", { annotations: auto, envFrom: ["Secret/late"] }));
    await eventually(async () => expect(await ns.pods("web")).toHaveLength(1));
    expect((await reconcile(ns)).outcomes).toEqual({ web: "blocked" });
    await ns.nextSecond();
    await ns.applyAs("operator", secret("late", { token: "hunter2" }));
    await ns.rolledOut("Deployment", "web");

    expect((await reconcile(ns)).outcomes).toEqual({ web: "adopted" });
  });
});

describe("pods that nothing replaces are stale until they are gone", () => {
  const cases = [
    ["StatefulSet", { updateStrategy: { type: "OnDelete" } }, "OnDelete"],
    ["DaemonSet", { updateStrategy: { type: "OnDelete" } }, "OnDelete"],
    ["StatefulSet", { updateStrategy: { rollingUpdate: { partition: 1 } } }, "partition"],
  ] as const;

  test.for(cases)("%s with %j", async ([kind, spec, why], { ns }) => {
    await adopt(ns, [app("A"), web({ spec }, kind)]);
    await ns.apply(app("B"));
    expect((await reconcile(ns)).row("web")).toMatchObject({
      outcome: "restarted",
      reason: expect.stringContaining(why),
    });
    for (let pass = 0; pass < 2; pass++) {
      expect((await reconcile(ns)).row("web")).toMatchObject({
        outcome: "stale",
        reason: expect.stringContaining(why),
      });
    }

    await ns.delete("Pod", (await ns.pods("web"))[0]!.metadata.name);
    await eventually(async () => expect(await running(ns)).toEqual(["B"]));
    expect((await reconcile(ns)).outcomes).toEqual({ web: "current" });
  });

  test("a paused Deployment", async ({ ns }) => {
    await adopt(ns, [app("A"), web()]);
    await ns.patch("Deployment", "web", { spec: { paused: true } });
    await ns.apply(app("B"));
    await reconcile(ns);
    expect((await reconcile(ns)).row("web")).toMatchObject({
      outcome: "stale",
      reason: expect.stringMatching(/paused/),
    });

    await ns.patch("Deployment", "web", { spec: { paused: false } });
    await ns.rolledOut("Deployment", "web");
    expect((await reconcile(ns)).outcomes).toEqual({ web: "current" });
    expect(await running(ns)).toEqual(["B"]);
  });

  test("a Deployment whose rollout timed out, also after a rollout undo", async ({ ns }) => {
    await adopt(ns, [app("A"), web()]);
    await ns.kubelet.holdStarts();
    await ns.apply(app("B"));
    await reconcile(ns);
    await eventually(async () => expect(await ns.pods("web")).toHaveLength(2));
    await ns.nextSecond();
    const late = await reconcile(ns, "--rollout-timeout", "1ms");
    expect(late.row("web")).toMatchObject({ outcome: "stale", reason: expect.stringMatching(/cannot start/) });

    await ns.kubectl(["rollout", "undo", "deployment/web"]);
    await ns.rolledOut("Deployment", "web");
    expect((await reconcile(ns)).outcomes).toEqual({ web: "restamped" });
    expect((await reconcile(ns)).row("web")).toMatchObject({
      outcome: "stale",
      reason: expect.stringMatching(/put back/),
    });
    expect(await running(ns)).toEqual(["A"]);
  });
});

describe("when the stamp is lost", () => {
  const wipe = { metadata: { annotations: { "restamp.io/stamp": null } } };

  test("a Deployment gets it back from its ReplicaSets, so a change made meanwhile is not missed", async ({ ns }) => {
    await adopt(ns, [configMap("app", { value: "A", gone: "x" }), web()]);
    await eventually(async () => {
      expect((await ns.revisions("Deployment", "web"))[0]!.metadata.annotations).toHaveProperty(["restamp.io/stamp"]);
    });
    await ns.patch("Deployment", "web", wipe);
    await ns.patch("ConfigMap", "app", { data: { gone: null } });

    expect((await reconcile(ns)).outcomes).toEqual({ web: "restarted" });
  });

  test("the token in a StatefulSet's revisions prevents a second restart", async ({ ns }) => {
    await adopt(ns, [app("A"), web({}, "StatefulSet")]);
    await ns.apply(app("B"));
    await reconcile(ns);
    await ns.rolledOut("StatefulSet", "web");
    await ns.patch("StatefulSet", "web", wipe);

    expect((await reconcile(ns)).row("web")).toMatchObject({
      outcome: "restamped",
      reason: expect.stringMatching(/already restarted/),
    });
    expect((await stampOf(ns, "web", "StatefulSet")).count).toBe(1);
  });

  test("to a rollout undo, a return to the config in the older stamp still restarts", async ({ ns }) => {
    await adopt(ns, [app("A"), web()]);
    await eventually(async () => {
      expect((await ns.revisions("Deployment", "web"))[0]!.metadata.annotations).toHaveProperty(["restamp.io/stamp"]);
    });
    await ns.apply(app("B"));
    await reconcile(ns);
    await ns.rolledOut("Deployment", "web");
    await ns.kubectl(["rollout", "undo", "deployment/web"]);
    await ns.rolledOut("Deployment", "web");
    await ns.apply(app("A"));

    expect((await reconcile(ns)).outcomes).toEqual({ web: "restarted" });
  });
});

test("a source chosen by label restarts the app as it is created, edited, unlabelled, labelled and deleted", async ({
  ns,
}) => {
  const labels = { plugins: "web" };
  await ns.apply(configMap("unrelated", { a: "1" }));
  await adopt(ns, [deployment("web", { annotations: { "reloader.stakater.com/search-by-label": "plugins=web" } })]);
  const steps = [
    [() => ns.apply(secret("plugin", { a: "1" }, { labels })), "joined its label rule"],
    [() => ns.apply(secret("plugin", { a: "2" }, { labels })), "changed"],
    [() => ns.patch("Secret", "plugin", { metadata: { labels: { plugins: null } } }), "left its label rule"],
    [() => ns.patch("Secret", "plugin", { metadata: { labels } }), "joined its label rule"],
    [() => ns.delete("Secret", "plugin"), "left its label rule"],
  ] as const;

  for (const [step, how] of steps) {
    await step();
    expect((await reconcile(ns)).row("web")).toMatchObject({ outcome: "restarted", reason: `Secret/plugin ${how}` });
    await ns.rolledOut("Deployment", "web");
  }
  await ns.apply(configMap("unrelated", { a: "2" }));
  expect((await reconcile(ns)).outcomes).toEqual({ web: "current" });
  expect(await rollouts(ns)).toBe(6);
});
