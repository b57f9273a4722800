import { accessSync, constants } from "node:fs";
import { cpus, loadavg, totalmem } from "node:os";
import { resolve } from "node:path";
import { Argument, Command, InvalidArgumentError } from "commander";
import { scratchDirectory } from "../../test/support/control-plane/scratch.ts";
import { Bench, type Settings } from "./bench.ts";
import { canary } from "./cases/canary.ts";
import { diff } from "./cases/diff.ts";
import { edit } from "./cases/edit.ts";
import { fanOut, queue } from "./cases/fan-out.ts";
import { largeSources } from "./cases/large-sources.ts";
import { livedIn, livedInTenfold } from "./cases/lived-in.ts";
import { loop, loopWithPins } from "./cases/loop.ts";
import { marks } from "./cases/marks.ts";
import { noisy } from "./cases/noisy.ts";
import { few, idle, tenfold } from "./cases/passes.ts";
import { pinCost } from "./cases/pin-cost.ts";
import { pins } from "./cases/pins.ts";
import { stamp } from "./cases/stamp.ts";
import { version } from "./cases/version.ts";
import { buildPrograms } from "./measure.ts";
import { note, Report } from "./report.ts";

/** They run in this order, however they are asked for, since the last four build on one fleet. */
const cases = {
  version,
  stamp,
  diff,
  "fan-out": fanOut,
  queue,
  canary,
  noisy,
  edit,
  pins,
  "pin-cost": pinCost,
  "loop-pins": loopWithPins,
  "large-sources": largeSources,
  marks,
  "lived-in": livedIn,
  "lived-in-tenfold": livedInTenfold,
  few,
  idle,
  loop,
  tenfold,
};

function atLeast(least: number): (text: string) => number {
  return (text) => {
    if (!/^\d+$/.test(text) || Number(text) < least) throw new InvalidArgumentError(`It takes ${least} or more.`);
    return Number(text);
  };
}

function executable(path: string): string {
  // npm runs a script from the project's root, wherever it was typed.
  const absolute = resolve(process.env.INIT_CWD ?? ".", path);
  try {
    accessSync(absolute, constants.X_OK);
    return absolute;
  } catch {
    throw new InvalidArgumentError("There is no such program.");
  }
}

const command = new Command("npm run bench --")
  .description("Measures Restamp on a control plane of its own. Exits with 3 if a target is missed.")
  .addArgument(new Argument("[case...]", "The cases to run, or else all").choices(Object.keys(cases)))
  .option("--workloads <count>", "The size of the reference fleet; the targets are for 5000", atLeast(100), 5000)
  .option("--runs <count>", "Paired runs behind a median; the long cases make three at most", atLeast(1), 5)
  .option("--peer <path>", "A Reloader binary to put through the same cases", executable)
  .parse();
if (process.platform !== "linux") command.error("error: the benchmark reads /proc, so it needs Linux");

const report = new Report();
const bench = new Bench(command.opts<Settings>(), await buildPrograms(scratchDirectory("restamp-bench-").path), report);
console.log(`${cpus().length} x ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`);
for (const [name, run] of Object.entries(cases)) {
  if (command.args.length > 0 && !command.args.includes(name)) continue;
  note(`${name} begins after ${process.uptime().toFixed(0)} s, at a load of ${loadavg()[0]!.toFixed(1)}`);
  await run(bench);
}
await bench.close();

report.heading(report.missed.length > 0 ? `Missed: ${report.missed.join("; ")}` : "No target was missed");
if (report.missed.length > 0) process.exitCode = 3;
