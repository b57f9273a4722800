import { parseBoolean } from "../../util/scalars.ts";
import { parseHttpUrl } from "./delegates.ts";
import { type Option, optional, toggle, value } from "./option.ts";

/** Reloader's variables often come from a Secret, with a line break at the end. */
function trimmed<T>(option: Option<T>, variable: string): Option<T> {
  return { ...option, variables: [variable], parse: (texts) => option.parse(texts.map((text) => text.trim())) };
}

function enabling(help: string): Option<boolean> {
  const parse = (text: string): boolean => text === "enabled" || (text !== "disabled" && parseBoolean(text));
  return { ...toggle(help), parse: (texts) => parse(texts.at(-1) || "false") };
}

export const telemetry = {
  title: "Telling people",
  options: {
    events: toggle("Write Events on workloads", true),
    metricsCountByNamespace: trimmed(enabling("Count restarts by namespace as well"), "METRICS_COUNT_BY_NAMESPACE"),
    alertOnReload: trimmed(enabling("Send alerts about restarts and trouble"), "ALERT_ON_RELOAD"),
    alertWebhookUrl: trimmed(
      optional("URL", parseHttpUrl, "Where alerts go. It is a credential, so prefer the variable"),
      "ALERT_WEBHOOK_URL",
    ),
    alertSink: trimmed(
      value("SINK", (text) => text.toLowerCase(), "raw", "slack, teams or gchat. Any other gets plain text"),
      "ALERT_SINK",
    ),
    alertWebhookProxy: trimmed(optional("URL", parseHttpUrl, "A proxy for alerts"), "ALERT_WEBHOOK_PROXY"),
    alertAdditionalInfo: trimmed(
      optional("TEXT", String, "Starts every alert, to name the cluster for example"),
      "ALERT_ADDITIONAL_INFO",
    ),
  },
};

export const metricsExport = {
  title: "Telling people",
  options: {
    pushgateway: optional("URL", parseHttpUrl, "Push metrics to this Prometheus Pushgateway"),
    metricsFile: optional("FILE", String, "Write metrics to this file, in Prometheus' text format"),
  },
};
