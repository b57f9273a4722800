import { chooseProxy } from "../kube/proxy.ts";
import type { Context } from "../reconcile/context.ts";
import { Alerts } from "../telemetry/alerts.ts";
import { Herald } from "../telemetry/herald.ts";
import type { Invocation } from "./command.ts";
import type { Values } from "./options/option.ts";
import type { telemetry } from "./options/telemetry.ts";

type Telling = Invocation<Values<typeof telemetry>>;

/** Runs `work` with the Events and alerts that the options ask for, and sends the last of them afterwards. */
export async function withHerald<T>(
  invocation: Telling,
  context: Context,
  { lasting }: { lasting: boolean },
  work: (herald: Herald) => Promise<T>,
): Promise<T> {
  const herald = new Herald(context, { events: invocation.options.events, alerts: alertsOf(invocation), lasting });
  try {
    return await work(herald);
  } finally {
    await herald.close();
  }
}

function alertsOf({ options, io, log }: Telling): Alerts | undefined {
  const { alertOnReload, alertWebhookUrl: url, alertSink: sink, alertAdditionalInfo: additionalInfo } = options;
  if (alertOnReload && !url) log.warn("no alert will be sent: ALERT_ON_RELOAD is set, and ALERT_WEBHOOK_URL is not");
  if (!alertOnReload || !url) return undefined;
  const proxy = options.alertWebhookProxy ?? chooseProxy(url, undefined, io.env);
  return new Alerts({ url, sink, proxy, additionalInfo }, log);
}
