import { describe, expect } from "vitest";
import type { Recorded } from "../support/proxy.ts";
import { firstRelease } from "./first-release.ts";
import { describeWrite, testWithInstall } from "./fixture.ts";
import { states } from "./states.ts";

const test = testWithInstall();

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
