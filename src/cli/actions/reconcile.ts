import { flapping } from "../../pacing/not-before.ts";
import { passUntilDone } from "../../pass/repeat.ts";
import { exitCodeOf } from "../../report/exit-code.ts";
import { describeOutcome, outcomeJson, outcomeTable, summaryLine } from "../../report/outcomes.ts";
import type { Invocation } from "../command.ts";
import type { ReconcileOptions } from "../commands/reconcile.ts";
import { isColoured } from "../io.ts";
import { withCluster } from "../with-cluster.ts";

export async function reconcile(invocation: Invocation<ReconcileOptions>): Promise<number> {
  const { options, io, log, progress } = invocation;
  const dryRun = options.dryRun || options.check;
  const run = await withCluster(invocation, { dryRun, lockTimeout: options.lockTimeout }, (context) =>
    passUntilDone(context, { timeout: options.wait ? options.timeout : undefined }),
  );
  progress(undefined);

  const { outcomes, errors } = run;
  for (const outcome of outcomes.filter(({ cause }) => cause === flapping)) log.warn(describeOutcome(outcome));
  if (options.output === "json") {
    io.stdout.write(outcomeJson(outcomes, errors.length > 0 ? { errors } : {}));
  } else if (outcomes.length > 0 || errors.length === 0) {
    const note = dryRun ? " (dry run: nothing was written)" : "";
    io.stdout.write(`${outcomeTable(outcomes, isColoured(io))}${summaryLine(outcomes)}${note}\n`);
  }
  for (const error of errors) log.error(error);
  const failed = outcomes.filter(({ outcome }) => outcome === "failed");
  if (failed[0]) log.error(describeOutcome(failed[0]) + (failed.length > 1 ? ` (and ${failed.length - 1} more)` : ""));
  return exitCodeOf(run, options);
}
