import { resolve } from "node:path";
import { push, save } from "../telemetry/export.ts";
import type { Metrics } from "../telemetry/metrics.ts";
import type { Invocation, OptionsOf } from "./command.ts";
import type { metricsExport, telemetry } from "./options/telemetry.ts";

/** Measures a one-shot run if the metrics have somewhere to go, and sends them there however it ends. */
export async function withMetrics<T>(
  { options, io, log }: Invocation<OptionsOf<[typeof telemetry, typeof metricsExport]>>,
  { dryRun, hook }: { dryRun: boolean; hook?: string },
  work: (metrics?: Metrics) => Promise<T>,
): Promise<T> {
  // A preview must not pass for the install's last success.
  const gateway = dryRun ? undefined : options.pushgateway;
  const file = options.metricsFile && resolve(io.cwd, options.metricsFile);
  if (!gateway && !file) return work();

  const { Metrics } = await import("../telemetry/metrics.ts");
  const metrics = new Metrics({ countByNamespace: options.metricsCountByNamespace, dryRun, hook: hook !== undefined });
  try {
    return await work(metrics);
  } catch (error) {
    metrics.failed();
    throw error;
  } finally {
    const text = await metrics.text();
    for (const failure of await Promise.all([gateway && push(gateway, hook, text), file && save(file, text)])) {
      if (failure) log.warn(failure);
    }
  }
}
