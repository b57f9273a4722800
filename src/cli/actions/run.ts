import { Health } from "../../controller/health.ts";
import { runLoop } from "../../controller/loop.ts";
import { createPassLogger } from "../../controller/pass-log.ts";
import { checkSchedule } from "../../controller/schedule.ts";
import { serve } from "../../controller/server.ts";
import type { PassResult } from "../../reconcile/result.ts";
import { exitCodes } from "../../report/exit-code.ts";
import { Metrics } from "../../telemetry/metrics.ts";
import type { Invocation } from "../command.ts";
import type { RunOptions } from "../options/groups.ts";
import { withNotifier } from "../telemetry.ts";
import { withCluster } from "../with-cluster.ts";

export async function run(invocation: Invocation<RunOptions>): Promise<number> {
  const { options, log } = invocation;
  const { schedule, watch, dryRun, lockTimeout, metricsAddr } = options;
  checkSchedule(schedule);
  const metrics = new Metrics({ countByNamespace: options.metricsCountByNamespace, dryRun });
  const health = new Health(lockTimeout);
  const report = createPassLogger(log, dryRun);

  await withCluster(invocation, { dryRun, lockTimeout, onRequest: metrics.requested }, (context) =>
    withNotifier(invocation, context, { longRunning: true }, async (notifier) => {
      const onPass = (result: PassResult): void => {
        report(result);
        metrics.passed(result);
        notifier.notify(result);
      };
      const stopServing = metricsAddr && (await serve(metricsAddr, health, metrics, log));
      const onFailure = (): void => metrics.failed();
      await runLoop(context, { schedule, watch, health, onPass, onFailure }).finally(stopServing);
    }),
  );
  return exitCodes.done;
}
