import { run } from "../../../test/support/control-plane/processes.ts";
import type { Bench } from "../bench.ts";
import { median, repeat } from "../measure.ts";

export async function version({ programs, report, settings }: Bench): Promise<void> {
  const time = async (...args: string[]): Promise<number> => {
    const start = performance.now();
    await run(process.execPath, args, { env: {} });
    return performance.now() - start;
  };
  const pairs = await repeat(settings.runs * 5, async () => ({
    bare: await time("-e", "0"),
    ours: await time(programs.restamp, "--version"),
  }));
  report.heading("version: start-up");
  report.line("node -e 0", `${median(pairs.map(({ bare }) => bare)).toFixed(0)} ms`);
  report.line("restamp --version", `${median(pairs.map(({ ours }) => ours)).toFixed(0)} ms`);
  report.target("Start-up against Node's", median(pairs.map(({ bare, ours }) => ours / bare)), 3, " times");
}
