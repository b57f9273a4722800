import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { contentType } from "../telemetry/export.ts";
import type { Metrics } from "../telemetry/metrics.ts";
import { codeOf, messageOf } from "../util/errors.ts";
import type { Logger } from "../util/logger.ts";
import type { Health } from "./health.ts";

export interface ListenAddress {
  /** Every interface when absent. */
  host?: string;
  port: number;
}

type Reply = [status: number, body: string];

/** Serves metrics and probes, and returns a function that stops the server. */
export async function serve(
  address: ListenAddress,
  health: Health,
  metrics: Metrics,
  log: Logger,
): Promise<() => void> {
  const route = async (path: string): Promise<Reply> => {
    if (path === "/metrics") return [200, await metrics.text()];
    if (path === "/healthz" || path === "/live") return health.isLive() ? [200, "alive"] : [500, "the loop is stuck"];
    if (path === "/readyz") return health.isReady() ? [200, "ready"] : [503, "not ready"];
    return [404, "try /metrics, /healthz or /readyz"];
  };
  const server = createServer(({ url = "" }, response) => {
    void route(url.split("?")[0]!)
      .catch((error: unknown): Reply => [500, messageOf(error)])
      .then(([status, body]) => response.writeHead(status, { "content-type": contentType }).end(body));
  });

  await once(server.listen(address), "listening").catch((error: unknown) => {
    throw new Error(`--metrics-addr: cannot listen on ${address.host ?? ""}:${address.port} (${codeOf(error)})`);
  });
  server.on("error", (error) => log.warn(`the metrics port failed to take a connection (${codeOf(error)})`));
  log.info(`serving metrics and probes on port ${(server.address() as AddressInfo).port}`);
  return () => server.close().closeAllConnections();
}
