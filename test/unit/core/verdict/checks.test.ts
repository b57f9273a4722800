import { describe, expect, test } from "vitest";
import type { CheckResult, Reading } from "../../../../src/core/model/check.ts";
import { auto, app } from "../../../support/scenario.ts";
import { Scene } from "../../../support/scene.ts";

const flags = ["--canary", "1", "--soak", "30s"];
const names = ["a", "b", "c", "d"];

/** Four consumers with one check, whose result on the old value and on the new one the test sets. */
class Fleet {
  readonly scene = new Scene();
  readings = new Map<string, Reading>();
  old: CheckResult = "pass";
  new: CheckResult = "pass";
  last: ReturnType<Scene["pass"]> = [];
  writes = 0;

  constructor(settings = "", checked = names) {
    this.scene.rules = `checks:\n  - { name: api, http: { port: 80 }, ${settings} }`;
    this.scene.write(app("1")).tick(5);
    for (const name of names) {
      const annotations = { ...auto, ...(checked.includes(name) && { "restamp.io/checks": "api" }) };
      this.scene.add(name, { annotations, envFrom: ["ConfigMap/app"] });
    }
    this.run(5);
  }

  change(value: string, metadata = {}): this {
    const source = app(value);
    this.scene.write({ ...source, metadata: { ...source.metadata, ...metadata } });
    return this;
  }

  /** A pass each second, after which its readings are taken and its rollouts finish. */
  run(seconds: number): this {
    const { scene } = this;
    for (let left = seconds; left > 0; left--) {
      scene.facts = { readings: this.readings };
      this.last = scene.pass(...flags);
      this.writes += this.last.filter(({ wrote }) => wrote).length;
      for (const { id, workload, peers, dueAt } of scene.probes) {
        const result = workload.template.token ? this.new : this.old;
        const reading = { at: scene.now, result, text: `it says ${result}`, peers: peers.map(() => this.old) };
        if (dueAt <= scene.now) this.readings.set(id, reading);
      }
      scene.tick(1);
      for (const [index, { outcome }] of this.last.entries())
        if (outcome === "restarted") scene.actors[index]!.finishRollout();
    }
    return this;
  }

  get restarted(): string[] {
    return this.scene.actors.filter(({ stamp }) => stamp.count > 0).map(({ object }) => object.metadata.name);
  }

  get halts() {
    return this.scene.state.halts;
  }
}

test("a value that passes its check spreads, and the readings write no stamps", () => {
  const fleet = new Fleet("interval: 1s").change("2").run(1);
  expect(fleet.last.map(({ cause }) => cause)).toEqual(["checking", "canary", "canary", "canary"]);
  const { writes } = fleet.run(5);
  expect(fleet.run(24).restarted).toEqual(["a"]);
  expect(fleet.writes).toBe(writes);
  expect(fleet.run(10).restarted).toEqual(names);
});

test("a value that fails three readings in a row is halted at one workload, and stays so while its pods are Ready", () => {
  const fleet = new Fleet().change("2");
  fleet.new = "fail";
  expect(fleet.run(20).halts).toEqual([]);
  const detail = "the check api failed: it says fail";
  expect(fleet.run(5).halts).toMatchObject([{ workload: "Deployment/a", failure: "check", detail }]);
  expect(fleet.run(900).restarted).toEqual(["a"]);
  expect(fleet.last.map(({ cause }) => cause)).toEqual(["rollout-failed", "halted", "halted", "halted"]);
  expect(fleet.last[0]!.failing!.how).toBe(detail);
  expect(fleet.scene.actors[0]!.stamp.last).toMatchObject({ ended: "failed", detail });
});

test("a pass between failures starts the count again", () => {
  const fleet = new Fleet("soak: 2m").change("2").run(2);
  for (const result of ["fail", "fail", "pass", "fail", "fail", "pass"] as const) {
    fleet.new = result;
    fleet.run(10);
  }
  expect([fleet.halts, fleet.restarted]).toEqual([[], ["a"]]);
  expect(fleet.run(65).restarted).toEqual(names);
});

test("the failures are counted across processes, and no faster for there being several", () => {
  const fleet = new Fleet().change("2").run(2);
  fleet.new = "fail";
  const anotherProcess = () => Object.assign(fleet, { readings: new Map() }).run(2);
  for (let runs = 0; runs < 8; runs++) anotherProcess();
  expect(fleet.halts).toEqual([]);
  for (let runs = 0; runs < 5; runs++) anotherProcess();
  expect(fleet.halts).toHaveLength(1);
});

test("an unknown check holds the wave, blames nobody, and is reported once the rollout is late", () => {
  const fleet = new Fleet().change("2");
  fleet.old = fleet.new = "unknown";
  const { writes } = fleet.run(10);
  expect(fleet.run(300).last[0]).toMatchObject({
    cause: "soaking",
    reason: expect.stringContaining("the check api is unknown: it says unknown"),
  });
  expect([fleet.restarted, fleet.writes]).toEqual([["a"], writes]);
  expect(fleet.run(400).last[0]).toMatchObject({ cause: "check-unknown", rollout: "timed-out" });
  expect(fleet.halts).toEqual([]);
  fleet.new = "pass";
  expect(fleet.run(50).restarted).toEqual(names);
});

test("a pass early in the soak is no proof", () => {
  const fleet = new Fleet("interval: 10m").change("2").run(10);
  fleet.new = "unknown";
  expect(fleet.run(60).restarted).toEqual(["a"]);
});

test("removing a check from the workload ends its hold", () => {
  const fleet = new Fleet().change("2");
  fleet.new = "unknown";
  fleet.run(60).scene.actors[0]!.annotate({ "restamp.io/checks": undefined });
  expect(fleet.run(3).restarted).toEqual(names);
});

describe("comparing before blaming", () => {
  test("a check that was failing already does not block the change", () => {
    const fleet = new Fleet().change("2");
    fleet.old = fleet.new = "fail";
    expect(fleet.run(5).last[0]!.reason).toContain("api failed before the restart too");
    expect([fleet.run(35).restarted, fleet.halts]).toEqual([names, []]);
  });

  test("a check that also fails on the old value holds the wave until that is over", () => {
    const fleet = new Fleet().change("2").run(2);
    fleet.old = fleet.new = "fail";
    expect(fleet.run(120).last[0]!.reason).toContain("it also fails for consumers on the old value");
    expect([fleet.restarted, fleet.halts]).toEqual([["a"], []]);
    fleet.old = fleet.new = "pass";
    expect(fleet.run(15).restarted).toEqual(names);
  });

  test("a fix does not wait behind a soak that a check holds", () => {
    const fleet = new Fleet().change("2").run(2);
    fleet.old = fleet.new = "fail";
    expect(fleet.run(60).change("3").run(3).scene.actors[0]!.stamp.count).toBe(2);
  });

  test("a second bad value is judged by how the workload was before the first", () => {
    const fleet = new Fleet().change("2");
    fleet.new = "fail";
    fleet.run(60).change("3").run(120);
    expect(fleet.scene.actors[0]!.stamp).toMatchObject({ count: 2, rollout: { type: "failed", failure: "check" } });
    expect(fleet.restarted).toEqual(["a"]);
  });

  test("a fix is not blamed for what a range of time still shows of the failure", () => {
    const fleet = new Fleet("soak: 1m").change("2");
    fleet.new = "fail";
    fleet.run(60).change("3").run(55);
    fleet.new = "pass";
    expect(fleet.run(20).restarted).toEqual(names);
  });

  test("a deploy that brings the value is not blamed, and proves nothing while its check fails", () => {
    const fleet = new Fleet().change("2");
    const [deployed] = fleet.scene.tick(3).actors;
    deployed!.object.spec.template.spec.containers[0].image = "app:2";
    deployed!.finishRollout();
    fleet.old = "fail";
    expect([fleet.run(120).restarted, fleet.halts]).toEqual([[], []]);
  });
});

test("a failure is over once the check has passed for five minutes", () => {
  const fleet = new Fleet().change("2");
  fleet.new = "fail";
  fleet.run(400).new = "pass";
  expect(fleet.run(290).restarted).toEqual(["a"]);
  expect(fleet.run(150).restarted).toEqual(names);
});

test("going back, and an urgent change, wait for no check", () => {
  const fleet = new Fleet().change("2");
  fleet.new = "fail";
  expect(
    fleet
      .run(60)
      .change("1")
      .run(5)
      .last.map(({ cause }) => cause),
  ).toEqual(Array(4).fill("unchanged"));
  expect(fleet.change("3", { annotations: { "restamp.io/urgent": "true" } }).run(8).restarted).toEqual(names);
});

test("a workload that has a check is the canary before those that have none", () => {
  expect(new Fleet("", ["c"]).change("2").run(10).restarted).toEqual(["c"]);
});

test("an unknown name makes the workload invalid", () => {
  const fleet = new Fleet();
  fleet.scene.actors[0]!.annotate({ "restamp.io/checks": "api, apy" });
  expect(fleet.run(1).last[0]).toMatchObject({
    outcome: "invalid",
    reason: 'restamp.io/checks: unknown check "apy"; did you mean api?',
  });
});
