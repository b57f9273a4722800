import fc from "fast-check";
import { expect, test } from "vitest";
import { patience, runs } from "../../support/property-runs.ts";
import { fleetHistories, type FleetHistory } from "./history.ts";
import { playFleet, type Setup } from "./play.ts";

const flags = ["--settle=0s", "--canary=1", "--soak=30s"];

const member = {
  namespace: "east",
  kind: "Deployment",
  replicas: 2,
  optsInBy: "annotation",
  evicts: false,
  sharesBoard: false,
} as const;
const edit = (source, quality) => ({ do: "edit", source, where: ["east"], quality }) as const;

/** Histories that are too rare to leave to chance. */
const corners: FleetHistory[] = [
  // An evicting canary fails on two sources, and only one of them needs a fix.
  {
    members: [{ ...member, evicts: true }],
    steps: [edit("login", "crashes"), edit("app", "good"), { do: "pass" }, { do: "pass" }],
  },
  // Two pods of a StatefulSet crash, and its controller replaces neither while the other is down.
  {
    members: [{ ...member, kind: "StatefulSet", replicas: 3, evicts: true }],
    steps: [edit("app", "crashes later"), { do: "pass" }, { do: "pass" }],
  },
  // The canary's status says that it is done, while a lagging watch still shows its old pods.
  {
    members: [member, member],
    steps: [
      { do: "restart Restamp" },
      { do: "disturb the watches", fault: "stall or recover" },
      edit("app", "good"),
      { do: "pass" },
      { do: "pass" },
    ],
  },
];

async function check(setup: Setup, count: number, options = {}): Promise<Record<string, number>> {
  const seen: Record<string, number> = {};
  const property = fc.asyncProperty(fc.noBias(fleetHistories(30)), async (history) => {
    const oracle = await playFleet(history, setup);
    for (const [what, times] of Object.entries(oracle.seen)) seen[what] = (seen[what] ?? 0) + times;
  });
  await fc.assert(property, { ...runs(count), includeErrorInReport: true, ...options });
  return seen;
}

test.for([
  ["live reads", { flags }, 40],
  ["the loop's cache", { flags, cached: true }, 12],
] as const)(
  "with %s, a value reaches no more workloads than the waves allow, and all of them in the end",
  { timeout: patience },
  async ([, setup, count]) => {
    const seen = await check(setup, count, { examples: corners.map((history) => [history]) });
    for (const [what, times] of Object.entries(seen)) expect.soft(times, what).toBeGreaterThan(count / 10);
  },
);

test.for([
  ["a canary of two", { flags: [...flags, "--canary=2"] }, "beyond its wave"],
  ["a soak that is too short", { flags: [...flags, "--soak=2s"] }, "beyond its wave"],
  ["a state that is not stored", { flags, losesHalts: true }, "was given"],
] as const)("the histories catch %s", { timeout: patience }, async ([, setup, breach]) => {
  await expect(check(setup, 2000, { endOnFailure: true })).rejects.toThrow(breach);
});
