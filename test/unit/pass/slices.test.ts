import { expect, test } from "vitest";
import { diff, select } from "../../../src/core/verdict/drift.ts";
import { diffEach } from "../../../src/pass/plan.ts";
import { policyFrom, Scene } from "../../support/scene.ts";

test.for([
  [10, false],
  [1000, true],
] as const)("judging %i workloads lets other work run, such as the Lease's renewal: %s", async ([count, yields]) => {
  const scene = new Scene();
  const actor = scene.add("web", { annotations: { "reloader.stakater.com/auto": "true" } });
  scene.pass();
  const { workload, sources } = scene.read(actor);
  const context = { policy: policyFrom(), now: scene.now };
  let ran = false;
  setImmediate(() => (ran = true));

  const diffs = await diffEach(Array(count).fill(workload), undefined, (each) =>
    diff(select(each, sources!, context.policy), each.stampText, context),
  );
  expect(ran).toBe(yields);
  expect(diffs.map(({ type }) => type)).toEqual(Array(count).fill("unchanged"));
});
