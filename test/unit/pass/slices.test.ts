import { expect, test } from "vitest";
import { judgeAll } from "../../../src/pass/judge-all.ts";
import { policyFrom, Scene } from "../../support/scene.ts";

test.for([
  [10, false],
  [1000, true],
] as const)("judging %i workloads lets other work run, such as the Lease's renewal: %s", async ([count, yields]) => {
  const scene = new Scene();
  const actor = scene.add("web", { annotations: { "reloader.stakater.com/auto": "true" } });
  scene.pass();
  const { workload, sources } = scene.read(actor);
  const snapshot = { workloads: Array(count).fill(workload), sources: new Map([["ns", sources!]]) };
  const context = { policy: policyFrom(), now: scene.now };
  let ran = false;
  setImmediate(() => (ran = true));

  const outcomes: string[] = [];
  for await (const decisions of judgeAll(
    snapshot,
    { gather: async () => new Map(), inspect: async () => new Map() } as any,
    () => context,
  )) {
    outcomes.push(...decisions.map(({ verdict }) => verdict.outcome));
  }
  expect(ran).toBe(yields);
  expect(outcomes).toEqual(Array(count).fill("current"));
});
