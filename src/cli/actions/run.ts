import { once } from "node:events";
import { schedule } from "node-cron";
import { passUntilDone } from "../../pass/repeat.ts";
import { summaryLine } from "../../report/outcomes.ts";
import type { Invocation } from "../command.ts";
import type { RunOptions } from "../commands/run.ts";
import { withCluster } from "../with-cluster.ts";

export function run(invocation: Invocation<RunOptions>): Promise<number> {
  const { options, io, log } = invocation;
  return withCluster(invocation, { dryRun: false, lockTimeout: options.lockTimeout }, async (context) => {
    const onePass = async (): Promise<void> => log.info(summaryLine((await passUntilDone(context)).outcomes));
    await onePass();
    const task = schedule(options.schedule, onePass, { noOverlap: true });
    if (!io.signal.aborted) await once(io.signal, "abort");
    await task.destroy();
    return 0;
  });
}
