import { expect, test } from "vitest";
import { restamp } from "../../support/restamp.ts";

const withoutGit = (...args: string[]) => restamp([...args, "--git-repo", "fleet.git"], { env: { PATH: "/nowhere" } });

test.for(["reconcile", "run"])("%s refuses write-back without git, before it looks for a cluster", async (command) => {
  expect(await withoutGit(command)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/--git-repo needs git.*tag ends in -git/),
  });
});

test.for(["status", "reconcile --dry-run"])("%s never reaches the repository, so it needs no git", async (line) => {
  expect((await withoutGit(...line.split(" "))).stderr).toContain("no cluster to talk to");
});
