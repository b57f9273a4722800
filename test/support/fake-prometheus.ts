import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

export type Respond = (query: string, response: ServerResponse) => unknown;

export function vector(...values: (string | number)[]): string {
  const result = values.map((value) => ({ metric: {}, value: [0, String(value)] }));
  return JSON.stringify({ status: "success", data: { resultType: "vector", result } });
}

/** Answers Prometheus's query API on loopback, as the test says. */
export async function startFakePrometheus(respond: Respond, tls?: { cert: string; key: string }) {
  const requests: { path?: string; headers: IncomingMessage["headers"]; query: string }[] = [];
  const serve = async (request: IncomingMessage, response: ServerResponse) => {
    const query = new URLSearchParams(await text(request)).get("query")!;
    requests.push({ path: request.url, headers: request.headers, query });
    await respond(query, response);
  };
  const server = (tls ? createTlsServer(tls, serve) : createServer(serve)).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    url: `${tls ? "https" : "http"}://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests,
    close: () => void server.close().closeAllConnections(),
  };
}
