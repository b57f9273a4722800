import type { ListenAddress } from "../../runner/server.ts";
import { parseDuration } from "../../util/duration.ts";
import { ParseError, quote } from "../../util/errors.ts";
import { toggle, value } from "./option.ts";

/** `0` stands for no port at all, as in Kubernetes' own controllers. */
export function parseListenAddress(text: string): ListenAddress | undefined {
  if (text === "0") return undefined;
  const [, ipv6, name, port] = /^(?:(?:\[([\da-f:.]+)\]|([\w.-]*)):)?(\d{1,5})$/i.exec(text) ?? [];
  if (!port || Number(port) > 65535) throw new ParseError(`${quote(text)} is not an address such as :9090`);
  return { host: ipv6 ?? (name || undefined), port: Number(port) };
}

export const loop = {
  title: "Loop",
  options: {
    schedule: value("CRON", String, "* * * * *", "When to make a pass over the whole scope"),
    watch: toggle("Keep a cache through watches, and make a pass as soon as something changes", true),
    resync: value(
      "DURATION",
      parseDuration,
      "30m",
      "How often the cache is read again from the API server. 0 is never",
    ),
    metricsAddr: value("ADDRESS", parseListenAddress, ":9090", "Where to serve metrics and probes. 0 is nowhere"),
    dryRun: toggle("Log what each pass would do, and write nothing at all"),
    shadow: toggle("Write to no workload, and record in the history what would have been restarted"),
    enableHa: toggle("Accepted for Reloader's sake: replicas always choose a leader"),
  },
};
