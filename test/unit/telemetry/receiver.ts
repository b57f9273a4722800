import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

export interface Received {
  method: string;
  path: string;
  headers: IncomingHttpHeaders;
  body: string;
}

/** A webhook or Pushgateway on loopback. Replace `respond` to have it misbehave. */
export async function startReceiver(onTestFinished: (cleanup: () => void) => void) {
  const server = createServer(async (request, response) => {
    const { method, url: path, headers } = request;
    receiver.posts.push({ method: method!, path: path!, headers, body: await text(request) });
    receiver.respond(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const receiver = {
    server,
    url,
    env: { ALERT_ON_RELOAD: "true", ALERT_WEBHOOK_URL: `${url}/hooks/s3cr3t\n` },
    posts: [] as Received[],
    respond: (response: ServerResponse): unknown => response.end("ok"),
  };
  return receiver;
}
