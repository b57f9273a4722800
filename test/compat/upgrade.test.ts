import { writeFile } from "node:fs/promises";
import { afterAll, describe, expect } from "vitest";
import type { Sandbox } from "../support/namespace.ts";
import { firstRelease } from "./first-release.ts";
import { describeWrite, testWithInstall } from "./fixture.ts";
import { states } from "./states.ts";

const test = testWithInstall();

describe("after an upgrade from the first release, a pass writes nothing, and a change gives one restart", () => {
  test.for(Object.keys(states))("%s", async (name, { install, git }) => {
    const { arrange, outcomes, carryOn } = states[name]!;
    install.program = firstRelease;
    await arrange(install, git);
    if (process.env.RECORD_STAMPS) await record(name, install.ns);

    install.program = undefined;
    if (outcomes) {
      const report = await install.watchedPass();
      expect(report.writes.map(describeWrite)).toEqual([]);
      expect(report.outcomes, report.stdout).toEqual(outcomes);
    }
    await carryOn?.(install, git);
  });
});

// With RECORD_STAMPS=1, a run of this whole file writes the release's stamps to fixtures/stamps.json.
const recorded: Record<string, string> = {};

async function record(state: string, ns: Sandbox): Promise<void> {
  for (const kind of ["Deployment", "StatefulSet", "CronJob", "Job", "Rollout", "DeploymentConfig"]) {
    for (const { metadata } of await ns.list(kind)) {
      const stamp = metadata.annotations?.["restamp.io/stamp"];
      if (stamp) recorded[`${state}: ${kind}/${metadata.name}`] = stamp;
    }
  }
}

afterAll(async () => {
  if (!process.env.RECORD_STAMPS) return;
  const sorted = Object.fromEntries(Object.entries(recorded).sort());
  await writeFile(new URL("fixtures/stamps.json", import.meta.url), `${JSON.stringify(sorted, null, 2)}\n`);
});
