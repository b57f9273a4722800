import { writeFile } from "node:fs/promises";
import { afterAll, describe, expect } from "vitest";
import { testWithCrds } from "../cluster/core/kinds/crds.ts";
import { Fleet } from "../cluster/strategies/git/fleet.ts";
import { scratchDirectory } from "../support/control-plane/scratch.ts";
import type { Sandbox } from "../support/namespace.ts";
import { type Recorded, startProxy } from "../support/proxy.ts";
import { firstRelease } from "./first-release.ts";
import { Install } from "./install.ts";
import { states } from "./states.ts";

const test = testWithCrds().extend<{ install: Install; git: Fleet }>({
  install: async ({ ns }, use) => {
    const install = new Install(ns, await startProxy(ns.cluster, ns.kubeconfig));
    await use(install);
    await install.close();
  },
  git: async ({ ns }, use) => {
    const scratch = scratchDirectory("restamp-test-");
    await use(new Fleet(ns, scratch.path));
    scratch.remove();
  },
});

const describeWrite = ({ method, path, body }: Recorded): string => `${method} ${path} ${body}`;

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

describe("after a downgrade to the first release, a pass restarts nothing, and a change gives one restart", () => {
  // The release may write the stamp again, without the optional fields that it does not know.
  const isStampOnly = ({ method, body }: Recorded): boolean =>
    method === "PATCH" && Object.keys(JSON.parse(body)).join() === "metadata";

  // Between them, these write every part of a stamp.
  const sample = [
    "adopted, with every sort of source entry",
    "a rule with one digest for its many members",
    "pending since first sight, and changed again",
    "committed to Git",
    "one of two pods evicted",
    "halted by pods that crash",
    "pods suspected to be stale",
    "a Job deleted, and not yet created again",
    "a SecretProviderClass adopted",
    "an Argo Rollout whose Deployment has the token",
  ];

  test.for(sample)("%s", async (name, { install, git }) => {
    const { arrange, outcomes, carryOn } = states[name]!;
    await arrange(install, git);

    install.program = firstRelease;
    if (outcomes) {
      const report = await install.watchedPass();
      expect(report.writes.filter((write) => !isStampOnly(write)).map(describeWrite)).toEqual([]);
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
