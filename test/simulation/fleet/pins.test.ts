import { expect, onTestFinished, test } from "vitest";
import { patience } from "../../support/property-runs.ts";
import { check, flags } from "./check.ts";
import { type FleetHistory, fleetHistories, type Step, tenants } from "./history.ts";
import { PinnedCluster } from "./pinned.ts";
import { isCrashing } from "./rule.ts";

const setup = { flags: [...flags, "--pin"] };

/** Pins matter only when pods are made, so after each edit some workload loses one. */
const histories = fleetHistories(30).map(({ steps, ...rest }) => ({
  ...rest,
  steps: steps.flatMap((step, index) =>
    step.do === "edit" ? [step, { do: "drain" as const, member: index }] : [step],
  ),
}));

test.sequential(
  "with pins, every pod can start, and none of a workload that waits gets an unproven value",
  { timeout: patience },
  async () => {
    for (const [what, times] of Object.entries(await check(histories, setup, 30)))
      expect.soft(times, what).toBeGreaterThan(0);
  },
);

test.sequential.for([
  ["passes that trust a mark", { marked: true }],
  ["the loop's cache", { cached: true }],
] as const)("the same holds for %s", { timeout: patience }, async ([, how]) => {
  for (const [what, times] of Object.entries(await check(histories, { ...setup, ...how }, 8)))
    expect.soft(times, what).toBeGreaterThan(0);
});

test.sequential("the histories catch a policy that pins nothing", { timeout: patience }, async () => {
  PinnedCluster.isPolicyOn = false;
  onTestFinished(() => void (PinnedCluster.isPolicyOn = true));
  await expect(check(histories, setup, 200, { endOnFailure: true })).rejects.toThrow("got the unproven value");
});

/** Only `app` is pinned, and a freeze, a hold or a lack of nodes may rightly keep a workload down. */
const ordinary = ["pass", "wait", "edit", "go back", "revert", "flake", "scale up", "deploy", "drain", "undo"];
const minutes = (count: number): Step[] =>
  Array(count)
    .fill([{ do: "wait", seconds: 61 }, { do: "pass" }])
    .flat();
const leftAlone = ({ members, steps }: FleetHistory): FleetHistory => ({
  members,
  steps: [
    ...minutes(1),
    ...steps
      .filter((step) => ordinary.includes(step.do))
      .map((step) => ("source" in step ? { ...step, source: "app" } : step) as Step),
    ...minutes(12),
  ],
});

/** The canary fails on one value after the next has been written, and that one is halted. */
const stranded: FleetHistory = {
  members: tenants.map((namespace) => ({
    namespace,
    kind: "Deployment",
    replicas: 1,
    optsInBy: "annotation",
    recreates: true,
  })),
  steps: [
    { do: "edit", source: "app", where: [...tenants], quality: "crashes later" },
    { do: "pass" },
    { do: "edit", source: "app", where: [...tenants], quality: "crashes" },
    { do: "pass", only: "west" },
    { do: "pass" },
  ],
};

test.sequential("with pins, every workload serves again with no person", { timeout: patience }, async () => {
  const inspect = (cluster, oracle) => {
    const down = cluster.members.flatMap((_, index) => cluster.pods(index)).find(isCrashing);
    if (down) oracle.fail(`${down.metadata.name} is still down`);
  };
  const seen = await check(fleetHistories(20).map(leftAlone), { ...setup, inspect }, 10, {
    examples: [[leftAlone(stranded)]],
  });
  expect(seen.rollbacks).toBeGreaterThan(1);
});
