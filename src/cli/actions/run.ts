import { exitCodes } from "../../report/exit-code.ts";
import { Health } from "../../runner/health.ts";
import { type LoopObserver, runLoop } from "../../runner/loop.ts";
import { createPassLogger } from "../../runner/pass-log.ts";
import { checkSchedule } from "../../runner/schedule.ts";
import { serve } from "../../runner/server.ts";
import { shadowing } from "../../runner/shadow.ts";
import { Metrics } from "../../telemetry/metrics.ts";
import { UsageError } from "../../util/errors.ts";
import type { Invocation } from "../command.ts";
import { identityOf } from "../io.ts";
import type { RunOptions } from "../options/groups.ts";
import { rulesReloader } from "../rules-file.ts";
import { withNotifier } from "../telemetry.ts";
import { modeOf, withCluster } from "../with-cluster.ts";

export async function run(invocation: Invocation<RunOptions>): Promise<number> {
  const { options, log } = invocation;
  const { schedule, watch, dryRun, shadow, lockTimeout, metricsAddr } = options;
  checkSchedule(schedule);
  if (shadow && (dryRun || options.gitRepo || options.webhookUrl)) {
    throw new UsageError(
      "--shadow restarts nothing, and writes its history; leave out --dry-run, --git-repo and --webhook-url",
    );
  }
  const mode = shadow ? "shadow" : modeOf(options);
  const metrics = new Metrics({ countByNamespace: options.metricsCountByNamespace, isRehearsal: mode !== "live" });
  const health = new Health(lockTimeout);
  const report = createPassLogger(log, dryRun ? "dry run" : shadow ? "shadow" : undefined);

  const use = {
    mode,
    lockTimeout,
    runner: "loop",
    onRequest: metrics.requested,
    progress: () => health.beat(),
  } as const;
  await withCluster(invocation, use, (context, recordHistory) =>
    withNotifier(invocation, context, { longRunning: true, isSilent: mode !== "live" }, async (notifier) => {
      const observer: LoopObserver = {
        passed(result, queueDepth) {
          report(result);
          metrics.passed(result);
          metrics.queued(queueDepth);
          metrics.restarted(result.outcomes, () => context.api.now());
          notifier?.notify(result);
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
      await runLoop(context, {
        schedule,
        watch,
        policyNow,
        resync: options.resync,
        health,
        observer,
        // Every replica's sidecar looks after its own workload, and none can stand in for another.
        needsLeader: mode === "live" && !context.scope.workloads,
        identity: identityOf(invocation.io),
        driver: { follows: mode !== "dry-run", wrap: shadow ? shadowing(context, recordHistory) : undefined },
      }).finally(stopServing);
    }),
  );
  return exitCodes.done;
}
