import { isQueued, type PassOutcome, type PassResult } from "../../pass/result.ts";
import { exitCodeOf } from "../../report/exit-code.ts";
import { describeOutcome, outcomeJson, outcomeTable, summaryLine } from "../../report/outcomes.ts";
import { hookFilter, hookName } from "../../runner/hook-scope.ts";
import { passUntilDone, type Run } from "../../runner/wait.ts";
import type { Metrics } from "../../telemetry/metrics.ts";
import { counted } from "../../util/text.ts";
import type { Invocation } from "../command.ts";
import { layoutOf, isInPod } from "../io.ts";
import type { ReconcileOptions } from "../options/groups.ts";
import { withMetrics, withNotifier } from "../telemetry.ts";
import { modeOf, warnOfNamespaces, withCluster } from "../with-cluster.ts";

export async function reconcile(invocation: Invocation<ReconcileOptions>): Promise<number> {
  const { options, io, log, progress } = invocation;
  const dryRun = options.dryRun || options.check;
  const hook = hookName(options);
  const run = await withMetrics(invocation, { dryRun, hook }, (metrics) => passes(invocation, dryRun, metrics));
  progress(undefined);

  const { outcomes, errors } = run;
  if (hook && outcomes.length === 0 && errors.length === 0) {
    log.warn(`no workload that opted in belongs to ${hook} or uses its config; check the name`);
  }
  for (const outcome of outcomes.filter(({ cause }) => cause === "flapping")) log.warn(describeOutcome(outcome));
  if (options.output === "json") {
    io.stdout.write(outcomeJson(outcomes, errors.length > 0 ? { errors } : {}));
  } else if (outcomes.length > 0 || errors.length === 0) {
    const note = dryRun ? " (dry run: nothing was written)" : "";
    io.stdout.write(`${outcomeTable(outcomes, layoutOf(io, options))}${summaryLine(outcomes)}${note}\n`);
    if (!dryRun && !options.wait) io.stdout.write(whatStillWaits(outcomes));
  }
  for (const error of errors) log.error(error);
  const failed = outcomes.filter(({ outcome }) => outcome === "failed");
  if (failed[0]) log.error(describeOutcome(failed[0]) + (failed.length > 1 ? ` (and ${failed.length - 1} more)` : ""));
  return exitCodeOf(run, options);
}

function passes(invocation: Invocation<ReconcileOptions>, dryRun: boolean, metrics?: Metrics): Promise<Run> {
  const { options } = invocation;

  // A hook has a scope of its own, and a run from a shell is an install only if it names a state namespace.
  const runner = hookName(options)
    ? undefined
    : isInPod(invocation.io)
      ? ("job" as const)
      : options.stateNamespace
        ? ("shell" as const)
        : undefined;
  const use = { mode: modeOf({ dryRun }), runner, lockTimeout: options.lockTimeout, onRequest: metrics?.requested };
  return withCluster(invocation, use, (context) =>
    withNotifier(invocation, context, { longRunning: false, isSilent: dryRun }, async (notifier) => {
      const filter = hookName(options) ? await hookFilter(options, context) : undefined;
      const onPass = (result: PassResult): void => {
        metrics?.passed(result);
        notifier?.notify(result);
      };
      const timeout = options.wait ? options.timeout : undefined;

      const run = await passUntilDone({ ...context, filter }, { timeout, isSingle: dryRun, onPass });
      if (run.errors.length === 0) await warnOfNamespaces(context, run.outcomes);
      return run;
    }),
  );
}

/** A plain pass starts one wave, and nothing starts the next unless an install is running or the user comes back. */
function whatStillWaits(outcomes: PassOutcome[]): string {
  const waiting = outcomes.filter(isQueued).length;
  if (waiting === 0) return "";
  return `${counted(waiting, "restart")} still to come, in waves. Each pass starts the wave that is due; to see it through, add --wait\n`;
}
