import { expect } from "vitest";
import { eventually } from "../../support/sandbox.ts";
import { rollouts } from "../../support/scenario.ts";
import type { Install } from "../install.ts";
import type { States } from "./state.ts";
import { expectOneRollout } from "./steps.ts";

const canary = (soak: string) => ["--canary=1", `--soak=${soak}`];

/** Lets the wave in flight start and soak, and checks that the workloads that remain then restart together. */
async function expectLastWave(install: Install, earlier: string[], last: string[]): Promise<void> {
  await install.ns.kubelet.release();
  for (const name of earlier) await install.ns.rolledOut("Deployment", name);
  const restarted = await eventually(async () => {
    const names = (await install.pass()).workloads.filter((row) => row.outcome === "restarted").map((row) => row.name);
    expect(names).not.toEqual([]);
    return names;
  });
  expect(restarted).toEqual(last);
  await expectOneRollout(install, [...earlier, ...last]);
}

/** A change to the ConfigMap `app` that is part of the way through its consumers. The canary is `a`. */
export const waves: States = {
  "a canary proven, and the second wave rolling": {
    flags: canary("1s"),
    outcomes: { a: "current", b: "current", c: "current", d: "current", e: "deferred", f: "deferred" },
    carryOn: (install) => expectLastWave(install, [..."abcd"], [..."ef"]),
  },
  "a canary whose soak ends during the upgrade": {
    flags: canary("1s"),
    // The canary's own soak is 30 seconds.
    downtime: 31_000,
    prepare: ({ ns }) => ns.kubelet.holdStarts(),
    outcomes: { a: "current", b: "restarted", c: "restarted", d: "restarted", e: "deferred" },
    isDue: true,
    carryOn: (install) => expectLastWave(install, [..."abcd"], ["e"]),
  },
  "a canary soaking": {
    flags: canary("1h"),
    outcomes: { a: "current", b: "deferred", c: "deferred" },
    async carryOn({ ns }) {
      expect(await Promise.all([..."abc"].map((name) => rollouts(ns, name)))).toEqual([2, 1, 1]);
    },
  },
};
