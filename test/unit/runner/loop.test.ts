import { describe, expect, test, vi } from "vitest";
import { parseListenAddress } from "../../../src/cli/options/loop.ts";
import { Health } from "../../../src/runner/health.ts";
import { Triggers } from "../../../src/runner/triggers.ts";
import { followEvery, WorkQueue } from "../../../src/runner/work-queue.ts";
import { outcome, restarted, result } from "../telemetry/outcomes.ts";

const serverNow = 1_000_000;

function queueAfter(...outcomes: ReturnType<typeof outcome>[]): WorkQueue {
  const queue = new WorkQueue();
  queue.take(0);
  queue.record(result(outcomes), 0, serverNow);
  return queue;
}

describe("the work queue", () => {
  const waiting = outcome("a/web", { outcome: "deferred", cause: "window", requeueAt: serverNow + 60_000 });

  test("starts with the whole scope, and then has nothing to do", () => {
    expect(new WorkQueue().dueAt()).toBe(-Infinity);
    expect(new WorkQueue().take(0)).toBeUndefined();
    expect(queueAfter(outcome("a/web")).dueAt()).toBe(Infinity);
  });

  test("comes back for a restart that waits for a time, and leaves it out until then", () => {
    const queue = queueAfter(waiting);
    queue.ask(["b"]);
    expect(queue.take(1)).toEqual(["b"]);
    queue.record(result([], { only: ["b"] }), 2, serverNow + 2);
    expect(queue.dueAt()).toBe(60_000);
    expect(queue.take(60_000)).toEqual(["a"]);
  });

  test("takes every pass to the rollouts that hold a place or halt others", () => {
    const rollouts = (["rolling", "failed", "held"] as const).map((rollout) =>
      restarted(`${rollout}/web`, { rollout }),
    );
    const queue = queueAfter(...rollouts);
    expect(queue.dueAt()).toBe(followEvery);
    queue.ask(["b"]);
    expect(queue.take(1)).toEqual(["b", "rolling", "failed"]);
  });

  test.for([
    [true, ["b"]],
    [false, ["b", "a"]],
  ] as const)("leaves a soak out of other passes only if the state has it: %s", ([arePromotionsKept, covered]) => {
    const consumers = [{ namespace: "a", workload: "Deployment/web", standing: "exposed" as const, since: 0 }];
    const promotions = [{ source: "ConfigMap/app", version: "1", consumers }];
    const queue = queueAfter();
    queue.record(result([restarted("a/web", { rollout: "soaking" })], { promotions, arePromotionsKept }), 7, serverNow);
    expect(queue.dueAt()).toBe(followEvery);
    queue.ask(["b"]);
    expect(queue.take(8)).toEqual(covered);
  });
});

test("a source that is written nonstop gets a pass each second, and delays no other", ({ onTestFinished }) => {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const queue = queueAfter();
  const triggers = new Triggers(
    queue,
    () => undefined,
    () => undefined,
  );
  const passes = { busy: 0, quiet: 0 };
  for (let write = 1; write <= 100; write++) {
    triggers.onSourceChange("busy", "ConfigMap/leader");
    if (write === 55) triggers.onSourceChange("quiet", "ConfigMap/app");
    for (const namespace of queue.take(performance.now())!) passes[namespace]++;
    expect(passes.quiet).toBe(Number(write >= 55));
    vi.advanceTimersByTime(100);
  }
  expect(passes.busy).toBeGreaterThanOrEqual(10);
  expect(passes.busy).toBeLessThanOrEqual(14);
});

test("a loop that has long been silent fails both probes, until it moves again", () => {
  let now = 0;
  const health = new Health(0, () => now);
  health.passed(result([]));
  now = 11 * 60_000;
  expect([health.isLive(), health.isReady()]).toEqual([false, false]);
  health.beat();
  expect([health.isLive(), health.isReady()]).toEqual([true, true]);
});

test("a loop that can list nothing is not ready", () => {
  const health = new Health(0);
  health.passed(result([], { errors: ["forbidden"] }));
  expect([health.isLive(), health.isReady()]).toEqual([true, false]);
});

test("an address is a port, with or without a host", () => {
  expect([":9090", "9090", "localhost:1", "[::1]:80", "0"].map(parseListenAddress)).toEqual([
    { port: 9090 },
    { port: 9090 },
    { host: "localhost", port: 1 },
    { host: "::1", port: 80 },
    undefined,
  ]);
  expect(() => parseListenAddress(":65536")).toThrow("is not an address");
});
