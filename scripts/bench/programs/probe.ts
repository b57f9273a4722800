import { writeFileSync } from "node:fs";
import { usageOf } from "../usage.ts";

// Loaded ahead of a program under measurement, to tell what can be known only from inside it.

const tell = (value: object): void => writeFileSync(process.env.BENCH_PROBE!, JSON.stringify(value));

process.on("exit", () => tell(usageOf(process.pid)));
process.on("SIGUSR2", () => {
  gc!();
  const { heapUsed, external } = process.memoryUsage();
  tell({ liveMiB: (heapUsed + external) / 2 ** 20 });
});
