import { describe, expect, test } from "vitest";
import { onCycles } from "../../../../src/util/cycles.ts";
import { configMap, secret } from "../../../support/objects.ts";
import { Scene, start } from "../../../support/scene.ts";

const pausePeriod = "deployment.reloader.stakater.com/pause-period";
const urgent = { "restamp.io/urgent": "true" };
const [restarted, deferred, blocked, current, stale] = ["restarted", "deferred", "blocked", "current", "stale"];

/** Stamped workloads, each using the ConfigMap `app` of its namespace. `change` writes every copy of it. */
function fleet(workloads: Record<string, Record<string, string>>) {
  const scene = new Scene();
  const namespaces = new Set(Object.keys(workloads).map((path) => (path.includes("/") ? path.split("/")[0] : "ns")));
  const change = (value: string, annotations = {}) =>
    scene.write(...[...namespaces].map((namespace) => configMap("app", { value }, { namespace, annotations } as any)));
  change("A").tick(1);
  const actors = Object.entries(workloads).map(([path, own]) =>
    scene.add(path, { annotations: { "reloader.stakater.com/auto": "true", ...own }, envFrom: ["ConfigMap/app"] }),
  );
  scene.pass();
  return { scene, change, actors };
}

describe("the budget", () => {
  test("counts rollouts in flight, and frees a place when one ends or times out", () => {
    const { scene, change, actors } = fleet({ a: {}, b: {}, c: {} });
    const args = ["--max-rollouts", "1"];
    expect(change("B").outcomes(...args)).toEqual([restarted, deferred, deferred]);
    expect(scene.tick(600).pass(...args)).toMatchObject([
      {},
      { reason: expect.stringMatching(/--max-rollouts 1/), wrote: false },
      {},
    ]);
    expect(scene.tick(1).outcomes(...args)).toEqual([stale, restarted, deferred]);
    actors[1]!.finishRollout();
    expect(scene.outcomes(...args)).toEqual([stale, current, restarted]);
  });

  test("looks at its queue less often while that stands still, and every second again once it moves", () => {
    const { scene, change, actors } = fleet({ a: {}, b: {}, c: {} });
    const waitAfter = (seconds: number) => scene.tick(seconds).pass("--max-rollouts", "1")[2]!.requeueAt! - scene.now;
    change("B");
    expect([0, 2, 6, 4, 60].map(waitAfter)).toEqual([1000, 1000, 2000, 3000, 5000]);
    actors[0]!.finishRollout();
    expect(waitAfter(5)).toBe(1000);
  });

  test("is 20 by default, and unlimited at 0", () => {
    const many = Object.fromEntries(Array.from({ length: 25 }, (_, index) => [`app-${index}`, {}]));
    const count = (...args: string[]) =>
      fleet(many)
        .change("B")
        .outcomes(...args)
        .filter((each) => each === restarted).length;
    expect([count(), count("--max-rollouts", "0")]).toEqual([20, 25]);
  });

  test("goes round-robin by namespace, within a pass and across passes", () => {
    const workloads = { "big/a": {}, "big/b": {}, "big/c": {}, "small/a": {} };
    expect(fleet(workloads).change("B").outcomes("--max-rollouts", "2")).toEqual([
      restarted,
      deferred,
      deferred,
      restarted,
    ]);

    const { scene, change, actors } = fleet(workloads);
    change("B").pass("--max-rollouts", "1");
    actors[0]!.finishRollout();
    expect(scene.outcomes("--max-rollouts", "1")).toEqual([current, deferred, deferred, restarted]);
  });

  test("can be set for each namespace", () => {
    const { change } = fleet({ "x/a": {}, "x/b": {}, "y/a": {} });
    expect(change("B").outcomes("--max-rollouts-per-namespace", "1")).toEqual([restarted, deferred, restarted]);
  });

  test("counts no namespace for more than its own limit", () => {
    const { scene, change, actors } = fleet({ "x/a": {}, "x/b": {}, "y/a": { "restamp.io/hold": "true" } });
    change("B").pass();
    actors[2]!.annotate({ "restamp.io/hold": undefined });
    expect(scene.outcomes("--max-rollouts", "2", "--max-rollouts-per-namespace", "1")[2]).toBe(restarted);
  });

  test("gives no place to a paused workload, which halts nobody either", () => {
    const { scene, change, actors } = fleet({ a: {}, b: {}, c: {} });
    actors[0]!.object.spec.paused = true;
    expect(change("B").outcomes("--max-rollouts", "1")).toEqual([restarted, restarted, deferred]);
    actors[0]!.crash();
    actors[1]!.finishRollout();
    expect(scene.outcomes("--max-rollouts", "1")).toEqual([stale, current, restarted]);
  });
});

describe("the halt", () => {
  const one = ["--max-rollouts", "1"];
  const pastDeadline = (actor) => {
    actor.pods.push(actor.newPod({ ready: false, failsProbes: true }));
    actor.object.status.conditions = [{ reason: "ProgressDeadlineExceeded" }];
  };

  test.for([
    ["crash-loops", (actor) => actor.crash()],
    ["passes its deadline", pastDeadline],
  ] as const)("blocks those waiting on a source when a rollout for it %s", ([, fail]) => {
    const { scene, change, actors } = fleet({ a: { "restamp.io/cooldown": "1h" }, b: {} });
    change("bad").pass(...one);
    fail(actors[0]!);
    expect(scene.pass(...one)[1]).toMatchObject({
      outcome: blocked,
      reason: expect.stringMatching(/ConfigMap\/app.*ns\/Deployment\/a/),
    });
    expect(change("good").outcomes(...one)).toEqual([restarted, deferred]);
  });

  test("can be turned off, and then the failure only frees its place", () => {
    const { scene, change, actors } = fleet({ a: {}, b: {} });
    change("bad").pass(...one);
    actors[0]!.crash();
    expect(scene.outcomes(...one, "--halt-on-failure=false")).toEqual([stale, restarted]);
  });

  test("is lifted by a deploy that brings the corrected source, while that deploy is still rolling", () => {
    const { scene, change, actors } = fleet({ a: {}, b: {}, c: {} });
    change("bad").pass(...one);
    actors[0]!.crash();
    scene.pass(...one);
    change("good").tick(1);
    actors[0]!.pods = [actors[0]!.newPod({ ready: false })];
    expect(scene.outcomes(...one)).toEqual(["restamped", restarted, deferred]);
    expect(scene.outcomes(...one)).toEqual([current, current, deferred]);
  });

  test("is not set off by a later deploy that crashes", () => {
    const { scene, change, actors } = fleet({ a: {}, b: {} });
    change("B").pass(...one);
    scene.tick(10);
    actors[0]!.finishRollout();
    actors[0]!.object.spec.template.spec.containers[0].image = "app:broken";
    actors[0]!.crash();
    expect(scene.outcomes(...one)).toEqual([current, restarted]);
  });

  test("outlasts a rollback of the workload that failed", () => {
    const { scene, change, actors } = fleet({ a: {}, b: {} });
    change("bad").pass(...one);
    actors[0]!.crash();
    scene.pass(...one);
    actors[0]!.pods.pop();
    actors[0]!.object.status.updatedReplicas = 1;
    expect(scene.outcomes(...one)).toEqual([stale, blocked]);
  });

  test("is not set off by a workload that was crashing before", () => {
    const { scene, change, actors } = fleet({ a: {}, b: { "restamp.io/hold": "true" } });
    actors[0]!.crash();
    change("B").pass();
    actors[0]!.crash();
    actors[1]!.annotate({ "restamp.io/hold": undefined });
    expect(scene.outcomes()).toEqual([current, restarted]);
  });

  test("reaches copies with the same content once two namespaces have failed", () => {
    const { scene, change, actors } = fleet({ "a/web": {}, "b/web": {}, "c/web": {}, "d/web": {} });
    change("bad")
      .write(configMap("app", { value: "other" }, { namespace: "d" } as any))
      .pass(...one);
    actors[0]!.crash();
    expect(scene.outcomes(...one)).toEqual([stale, restarted, deferred, deferred]);
    actors[1]!.crash();
    expect(scene.outcomes(...one)).toEqual([stale, stale, blocked, restarted]);
  });
});

describe("not before", () => {
  test("a source has been quiet for --settle, or ten periods have passed", () => {
    const { scene, change } = fleet({ web: {} });
    expect(change("B").pass("--settle", "3s")).toMatchObject([{ outcome: deferred, requeueAt: scene.now + 4000 }]);
    expect(scene.tick(4).outcomes("--settle", "3s")).toEqual([restarted]);

    const outcomes = Array.from({ length: 31 }, (_, index) => change(`v${index}`).outcomes("--settle", "3s")[0]);
    expect(outcomes.indexOf(restarted)).toBe(30);
  });

  test("pause-period has passed since the first change was seen, however many follow", () => {
    const { scene, change } = fleet({ web: { [pausePeriod]: "1m" } });
    expect(change("B").outcomes()).toEqual([deferred]);
    expect(change("C").tick(58).outcomes()).toEqual([deferred]);
    expect(scene.tick(1).outcomes()).toEqual([restarted]);
  });

  test("the cooldown has passed since the last restart, and the annotation beats the flag", () => {
    const { scene, change } = fleet({ a: {}, b: { "restamp.io/cooldown": "0" } });
    const args = ["--cooldown", "5m"];
    expect(change("B").outcomes(...args)).toEqual([restarted, restarted]);
    expect(
      change("C")
        .tick(298)
        .outcomes(...args),
    ).toEqual([deferred, restarted]);
    expect(scene.tick(1).outcomes(...args)[0]).toBe(restarted);
  });

  test("ten minutes have passed since the fifth restart back", () => {
    const { scene, change } = fleet({ web: {} });
    const verdicts = Array.from({ length: 6 }, (_, index) => change(`v${index}`).pass()[0]!);
    expect(verdicts.map(({ outcome }) => outcome)).toEqual([...Array(5).fill(restarted), deferred]);
    expect(verdicts[5]!.reason).toContain("flapping");
    expect(scene.tick(594).outcomes()).toEqual([deferred]);
    expect(scene.tick(1).outcomes()).toEqual([restarted]);
  });

  test("the window opens, and the reason says when", () => {
    const { scene, change } = fleet({ a: { "restamp.io/window": "CRON_TZ=Europe/Berlin * 2-4 * * 1-5" }, b: {} });
    expect(change("B").pass("--window", "* 12 * * *")).toMatchObject([
      { outcome: deferred, reason: "ConfigMap/app changed; its window next opens at 2030-01-08T01:00:00Z" },
      { outcome: restarted },
    ]);
    scene.now = start + 13 * 3_600_000;
    expect(scene.outcomes()[0]).toBe(restarted);
  });

  test("an open window that is also past the pause", () => {
    const { change } = fleet({ web: { [pausePeriod]: "2h", "restamp.io/window": "* 12 * * *" } });
    expect(change("B").pass()[0]!.reason).toContain("2030-01-08T12:00:00Z");
  });
});

describe("an urgent source", () => {
  test("goes past window, pause and cooldown, but not past a hold", () => {
    const patient = { [pausePeriod]: "1h", "restamp.io/window": "* 3 * * *", "restamp.io/cooldown": "1h" };
    const { change } = fleet({ a: patient, b: { "restamp.io/hold": "true" } });
    expect(change("B", urgent).outcomes()).toEqual([restarted, deferred]);
    expect(change("C", urgent).outcomes()).toEqual([restarted, deferred]);
  });

  test("is first in its namespace's queue", () => {
    const { scene, change } = fleet({ a: {}, z: { "secret.reloader.stakater.com/reload": "revoked" } });
    change("B").write(secret("revoked", { token: "new" }, { annotations: urgent }));
    expect(scene.outcomes("--max-rollouts", "1")).toEqual([deferred, restarted]);
  });
});

test("a hold reports and waits until it is removed", () => {
  const { scene, change, actors } = fleet({ web: { "restamp.io/hold": "true" } });
  expect(change("B").tick(86_400).pass()).toMatchObject([
    { outcome: deferred, reason: expect.stringContaining("restamp.io/hold") },
  ]);
  actors[0]!.annotate({ "restamp.io/hold": undefined });
  expect(scene.outcomes()).toEqual([restarted]);
});

describe("restamp.io/after", () => {
  const after = (refs: string) => ({ "restamp.io/after": refs });

  test("waits until those have finished their own restart", () => {
    const { scene, change, actors } = fleet({
      web: after("Deployment/api"),
      api: after("deploy/db, sts/none"),
      db: {},
    });
    expect(change("B").outcomes()).toEqual([deferred, deferred, restarted]);
    expect(scene.outcomes()).toEqual([deferred, deferred, current]);
    actors[2]!.finishRollout();
    expect(scene.outcomes()).toEqual([deferred, restarted, current]);
  });

  test("makes the workloads on a cycle invalid, and no others", () => {
    const { change } = fleet({ a: after("deploy/b"), b: after("deploy/a"), self: after("deploy/self"), c: {} });
    expect(change("B").outcomes()).toEqual(["invalid", "invalid", "invalid", restarted]);
  });

  test("finds cycles in a chain of any length", () => {
    const next = (node: number) => (node === 99_999 ? [99_990] : [node + 1]);
    expect([...onCycles([0], next)].sort()).toEqual(Array.from({ length: 10 }, (_, index) => 99_990 + index));
  });
});
