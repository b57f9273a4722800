import { Health } from "../../runner/health.ts";
import { type LoopObserver, runLoop } from "../../runner/loop.ts";
import { createPassLogger } from "../../runner/pass-log.ts";
import { checkSchedule } from "../../runner/schedule.ts";
import { serve } from "../../runner/server.ts";
import { exitCodes } from "../../report/exit-code.ts";
import { Metrics } from "../../telemetry/metrics.ts";
import { UsageError } from "../../util/errors.ts";
import type { Invocation } from "../command.ts";
import type { RunOptions } from "../options/groups.ts";
import { rulesReloader } from "../rules-file.ts";
import { withNotifier } from "../telemetry.ts";
import { withCluster } from "../with-cluster.ts";

export async function run(invocation: Invocation<RunOptions>): Promise<number> {
  const { options, log } = invocation;
  const { schedule, watch, dryRun, shadow, lockTimeout, metricsAddr } = options;
  checkSchedule(schedule);
  if (shadow && (dryRun || options.gitRepo || options.webhookUrl)) {
    throw new UsageError(
      "--shadow restarts nothing, and writes its history; leave out --dry-run, --git-repo and --webhook-url",
    );
  }
  const metrics = new Metrics({ countByNamespace: options.metricsCountByNamespace, dryRun: dryRun || shadow });
  const health = new Health(lockTimeout);
  const report = createPassLogger(log, dryRun ? "dry run" : shadow ? "shadow" : undefined);

  await withCluster(invocation, { dryRun, lockTimeout, runner: "loop", onRequest: metrics.requested }, (context) =>
    withNotifier(invocation, context, { longRunning: true }, async (notifier) => {
      const observer: LoopObserver = {
        passed(result, queueDepth) {
          report(result);
          metrics.passed(result);
          metrics.queued(queueDepth);
          metrics.restarted(result.outcomes, () => context.api.now());
          if (!shadow) notifier.notify(result);
        },
        failed: () => metrics.failed(),
        repaired: (resource, count) => metrics.repaired(resource, count),
        steppedDown: () => metrics.forget(),
      };
      const stopServing = metricsAddr && (await serve(metricsAddr, health, metrics, log));
      const { config } = options;
      const policyNow =
        config === undefined
          ? undefined
          : rulesReloader(context.policy, config, invocation.io.cwd, { log, onResult: metrics.rulesRead });
      await runLoop(context, { schedule, watch, shadow, policyNow, resync: options.resync, health, observer }).finally(
        stopServing,
      );
    }),
  );
  return exitCodes.done;
}
