import { expect, test } from "vitest";
import { judgeAll } from "../../../src/reconcile/judge-all.ts";
import { policyFrom, Scene } from "../../support/scene.ts";

test.for([
  [10, false],
  [1000, true],
] as const)("judging %i workloads lets other work run, such as the Lease's renewal: %s", async ([count, yields]) => {
  const scene = new Scene();
  const actor = scene.add("web", { annotations: { "reloader.stakater.com/auto": "true" } });
  scene.pass();
  const { subject, sources } = scene.read(actor);
  const circumstances = { policy: policyFrom(), now: scene.now };
  let ran = false;
  setImmediate(() => (ran = true));

  const decisions = await judgeAll(
    {} as any,
    {} as any,
    Array(count).fill(subject),
    new Map([["ns", sources!]]),
    () => circumstances,
  );
  expect(ran).toBe(yields);
  expect(decisions.map(({ verdict }) => verdict.outcome)).toEqual(Array(count).fill("current"));
});
