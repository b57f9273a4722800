import { resolve } from "node:path";
import { chooseProxy } from "../kube/proxy.ts";
import type { Context } from "../pass/context.ts";
import { Alerts } from "../telemetry/alerts.ts";
import { pushMetrics, saveMetrics } from "../telemetry/export.ts";
import type { Metrics } from "../telemetry/metrics.ts";
import { Notifier } from "../telemetry/notifier.ts";
import type { Invocation, OptionsOf } from "./command.ts";
import { identityOf } from "./io.ts";
import type { Values } from "./options/option.ts";
import type { metricsExport, telemetry } from "./options/telemetry.ts";

type TelemetryInvocation = Invocation<Values<typeof telemetry>>;

/** Runs `work` with the Events and alerts that the options ask for, and flushes them afterwards. */
export async function withNotifier<T>(
  invocation: TelemetryInvocation,
  context: Context,
  { longRunning, isSilent }: { longRunning: boolean; isSilent: boolean },
  work: (notifier?: Notifier) => Promise<T>,
): Promise<T> {
  if (isSilent) return work();
  const notifier = new Notifier(context, {
    events: invocation.options.events,
    identity: identityOf(invocation.io),
    alerts: alertsOf(invocation),
    longRunning,
  });
  try {
    return await work(notifier);
  } finally {
    await notifier.close();
  }
}

function alertsOf({ options, io, log }: TelemetryInvocation): Alerts | undefined {
  const { alertOnReload, alertWebhookUrl: url, alertSink: sink, alertAdditionalInfo: additionalInfo } = options;
  if (alertOnReload && !url) log.warn("no alert will be sent: ALERT_ON_RELOAD is set, and ALERT_WEBHOOK_URL is not");
  if (!alertOnReload || !url) return undefined;
  const proxy = options.alertWebhookProxy ?? chooseProxy(url, undefined, io.env);
  return new Alerts({ url, sink, proxy, additionalInfo }, log);
}

/** Collects a one-shot run's metrics for --pushgateway or --metrics-file, and exports them even if the run fails. */
export async function withMetrics<T>(
  { options, io, log }: Invocation<OptionsOf<[typeof telemetry, typeof metricsExport]>>,
  { dryRun, hook }: { dryRun: boolean; hook?: string },
  work: (metrics?: Metrics) => Promise<T>,
): Promise<T> {
  // A dry run must not update the install's last success in the Pushgateway.
  const gateway = dryRun ? undefined : options.pushgateway;
  const file = options.metricsFile && resolve(io.cwd, options.metricsFile);
  if (!gateway && !file) return work();

  const { Metrics } = await import("../telemetry/metrics.ts");
  const metrics = new Metrics({
    countByNamespace: options.metricsCountByNamespace,
    isRehearsal: dryRun,
    hook: hook !== undefined,
  });
  try {
    return await work(metrics);
  } catch (error) {
    metrics.failed();
    throw error;
  } finally {
    const text = await metrics.text();
    for (const failure of await Promise.all([
      gateway && pushMetrics(gateway, hook, text),
      file && saveMetrics(file, text),
    ])) {
      if (failure) log.warn(failure);
    }
  }
}
