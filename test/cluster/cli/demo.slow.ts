import { expect, test } from "vitest";
import { inProject } from "../../../scripts/files.ts";
import { run } from "../../support/control-plane/processes.ts";

test("the demo ends with every service on the good value, while the source is still bad", async () => {
  const env = { ...process.env, NO_COLOR: "1" };
  const output = await run(process.execPath, ["--import=tsx", "scripts/demo/main.ts"], { cwd: inProject("."), env });

  const ending = output.slice(output.indexOf("The ConfigMap still has mode=crash-after-12s"));
  const rollouts = [...ending.matchAll(/is ready with mode=good; rollouts: (\d+)/g)].map(([, count]) => Number(count));
  // The canary rolled out the bad value and then the good one. No other service was touched.
  expect(rollouts).toEqual([2, 0, 0, 0, 0, 0, 0, 0]);
}, 600_000);
