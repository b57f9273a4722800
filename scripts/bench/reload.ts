// `npm run bench:reload`. It needs a real kubelet, so it runs on the node of the end-to-end tests.
import { setTimeout as sleep } from "node:timers/promises";
import { currentTarget } from "../../test/e2e/harness/target.ts";
import { prepareRace, raceArgs } from "../../test/e2e/support/reload-race.ts";
import { scratchDirectory } from "../../test/support/control-plane/scratch.ts";
import { Sandbox } from "../../test/support/namespace.ts";
import { spawnRestamp } from "../../test/support/restamp.ts";
import { buildPrograms, median } from "./measure.ts";
import { Report } from "./report.ts";

/** A kubelet looks at each pod every 60 to 90 seconds, so the edits are spread evenly over the mean of that. */
const period = 75_000;
const edits = 15;

const programs = await buildPrograms(scratchDirectory("restamp-bench-").path);
const ns = await Sandbox.create(currentTarget().cluster);
const loop = spawnRestamp(programs.restamp, [...raceArgs, "-n", ns.name, "--metrics-addr=127.0.0.1:0"], {
  env: { KUBECONFIG: ns.kubeconfig },
});
try {
  const races = await Promise.all(Array.from({ length: edits }, (_, index) => prepareRace(ns, `app-${index}`)));
  const times = await Promise.all(races.map((race, index) => sleep((period * (index + 0.5)) / edits).then(race)));

  const report = new Report();
  const summarize = (label: string, seconds: number[]): number => {
    const [middle, least, most] = [median(seconds), Math.min(...seconds), Math.max(...seconds)];
    report.line(label, `${middle.toFixed(2)} s, from ${least.toFixed(2)} to ${most.toFixed(2)}`);
    return middle;
  };
  report.heading(`reload: from an edit until the process has the new file, the median of ${edits}`);
  const unprompted = summarize(
    "Left to the kubelet",
    times.map((each) => each.unprompted),
  );
  const reloaded = summarize(
    "Reloaded by Restamp",
    times.map((each) => each.reloaded),
  );
  report.target("Reloaded against unprompted", reloaded / unprompted, 0.1, " times");
  if (report.missed.length > 0) process.exitCode = 3;
} finally {
  loop.child.kill();
}
