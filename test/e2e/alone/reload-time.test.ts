import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { test } from "../support/fixtures.ts";
import { prepareRace, raceArgs } from "../support/reload-race.ts";

test("a reload takes at most a tenth of the time that the kubelet takes unprompted", async ({ ns, cli }) => {
  cli.start([...raceArgs, "-n", ns.name, "--metrics-addr=127.0.0.1:0"]);
  const race = await prepareRace(ns, "app");
  // A kubelet looks at a pod several times as it starts, and then not for a minute or more. The benchmark spreads its
  // edits over that period, and this one comes early in it.
  await sleep(5000);
  const { reloaded, unprompted } = await race();
  expect(reloaded).toBeLessThanOrEqual(unprompted / 10);
});
