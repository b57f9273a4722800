import { once } from "node:events";
import { createServer, type IncomingMessage, ServerResponse } from "node:http";
import { request } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { pipeline } from "node:stream";
import { WebSocketServer } from "ws";
import { writeKubeconfig } from "../../support/control-plane/kubeconfig.ts";
import type { Cluster } from "../../support/control-plane/start.ts";

/** A status code to answer with, or the frame, if any, after which an exec is closed. */
export type GatewayFault = number | { execStatus?: object };

export interface Gateway {
  kubeconfig: string;
  /** For each text, what to do with the next requests whose decoded URL holds it. A fault is removed once used. */
  faults: Record<string, GatewayFault[]>;
  close(): void;
}

/** Stands on loopback in front of the API server, like `kubectl proxy`. Unlike the fault proxy, it carries an exec. */
export async function startGateway(cluster: Cluster, faults: Gateway["faults"]): Promise<Gateway> {
  function serve(incoming: IncomingMessage, response: ServerResponse): void {
    const { method, url = "", socket } = incoming;
    const decoded = decodeURIComponent(url.replaceAll("+", " "));
    const fault = Object.entries(faults)
      .find(([text]) => decoded.includes(text))?.[1]
      .shift();
    if (typeof fault === "number") return void response.writeHead(fault).end("from the gateway");
    if (fault) {
      return new WebSocketServer({ noServer: true }).handleUpgrade(incoming, socket, Buffer.alloc(0), (exec) => {
        if (fault.execStatus) exec.send(Buffer.from(`\x03${JSON.stringify(fault.execStatus)}`));
        exec.close();
      });
    }

    const headers = {
      ...incoming.headers,
      host: new URL(cluster.server).host,
      authorization: `Bearer ${cluster.token}`,
    };
    const upstream = request(cluster.server + url, { method, headers, ca: cluster.ca })
      .on("error", () => socket.destroy())
      .on("response", (reply) => pipeline(reply, response.writeHead(reply.statusCode!, reply.headers), () => {}))
      .on("upgrade", (reply, tunnel, head) => {
        response.writeHead(101, reply.headers).flushHeaders();
        socket.write(head);
        pipeline(socket, tunnel, socket, () => {});
      });
    incoming.pipe(upstream);
  }

  const listener = createServer(serve).on("upgrade", (incoming: IncomingMessage, socket: Socket) => {
    const response = new ServerResponse(incoming);
    response.assignSocket(socket.on("error", () => {}));
    serve(incoming, response);
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const server = `http://127.0.0.1:${(listener.address() as AddressInfo).port}`;
  const kubeconfig = await writeKubeconfig({ ...cluster, server }, {});
  return { kubeconfig, faults, close: () => listener.close().closeAllConnections() };
}
