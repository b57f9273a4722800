import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { type IncomingHttpHeaders, type IncomingMessage, type ServerResponse, STATUS_CODES } from "node:http";
import { Agent, createServer, request as httpsRequest } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster } from "./control-plane/start.ts";

export interface Recorded {
  method: string;
  /** Without the query. */
  path: string;
  query: Record<string, string>;
  accept: string | undefined;
  headers: IncomingHttpHeaders;
  body: string;
  /** What the client was told; `undefined` while, or if, it was told nothing. */
  status: number | undefined;
  /** How much of the response's body has gone to the client. */
  bytes: number;
}

export interface Exchange {
  request: Recorded;
  response: ServerResponse;
  /** Sends the request to the real API server, and gives its reply unread. */
  upstream(): Promise<IncomingMessage>;
}

export type Match = (request: Recorded) => boolean;
export type Fault = (exchange: Exchange) => unknown;

export interface FaultProxy {
  server: string;
  /** The kubeconfig that it was started with, pointed at the proxy. */
  kubeconfig: string;
  /** In order of arrival. */
  requests: Recorded[];
  /** Hands the next `times` matching requests to `fault`. The oldest rule with turns left wins. */
  intercept(match: Match, fault: Fault, times?: number): void;
  /** Keeps the next matching request from the API server until `release`. */
  hold(match: Match): { arrived: Promise<Recorded>; release(): void };
  close(): Promise<void>;
}

/** Stands on loopback in front of the real API server. Tokens pass through it; client certificates cannot. */
export async function startProxy(cluster: Cluster, kubeconfig = cluster.kubeconfig): Promise<FaultProxy> {
  const requests: Recorded[] = [];
  const rules: { match: Match; fault: Fault; times: number }[] = [];
  const mistakes: unknown[] = [];
  const agent = new Agent({ ca: cluster.ca, keepAlive: true });

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = "GET", url = "/", headers } = incoming;
    const { pathname: path, searchParams } = new URL(url, cluster.server);
    const body = await text(incoming);
    const query = Object.fromEntries(searchParams);
    const request = { method, path, query, accept: headers.accept, headers, body, status: undefined, bytes: 0 };
    requests.push(request);

    const upstream = (): Promise<IncomingMessage> =>
      new Promise((resolve, reject) => {
        httpsRequest(cluster.server + url, { method, headers, agent }, resolve)
          .on("error", reject)
          .end(body);
      });
    const rule = rules.find(({ match, times }) => times > 0 && match(request));
    if (rule) rule.times--;
    await (rule?.fault ?? forward)({ request, response, upstream });
  }

  const key = await readFile(join(cluster.directory, "serving.key"));
  const listener = createServer({ cert: cluster.ca, key }, (incoming, response) => {
    serve(incoming, response).catch((error) => {
      // Either side may hang up. Anything else is a bug in the test's callback, and must not pass for a fault.
      if (!/^(ECONN|EPIPE|ERR_STREAM_)/.test(error?.code)) mistakes.push(error);
      response.destroy();
    });
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const { port } = listener.address() as AddressInfo;
  const server = `https://127.0.0.1:${port}`;
  const proxied = `${kubeconfig}.via-${port}`;
  await writeFile(proxied, (await readFile(kubeconfig, "utf8")).replaceAll(cluster.server, server), { mode: 0o600 });

  const intercept: FaultProxy["intercept"] = (match, fault, times = 1) => void rules.push({ match, fault, times });
  return {
    server,
    kubeconfig: proxied,
    requests,
    intercept,
    hold(match) {
      let release!: () => void;
      const released = new Promise<void>((resolve) => (release = resolve));
      const arrived = new Promise<Recorded>((arrive) => {
        const wait = (request: Recorded): Promise<void> => (arrive(request), released);
        intercept(match, before(wait));
      });
      return { arrived, release };
    },
    async close() {
      listener.close().closeAllConnections();
      agent.destroy();
      if (mistakes.length > 0) throw mistakes[0];
    },
  };
}

/** Matches a method, and a path that ends so, such as `/deployments/web`. */
export function to(method: string, pathEnd: string): Match {
  return (request) => request.method === method && request.path.endsWith(pathEnd);
}

/** No fault at all. Watches stream through. */
export async function forward(exchange: Exchange): Promise<void> {
  const reply = await exchange.upstream();
  begin(exchange, reply.statusCode!, reply.headers);
  exchange.response.flushHeaders();
  await pipeline(
    reply.on("data", (chunk: Buffer) => (exchange.request.bytes += chunk.length)),
    exchange.response,
  );
}

const reasons: Record<number, string> = { 410: "Expired", 422: "Invalid", 500: "InternalError" };

/** Answers without forwarding: with a Status like the API server's, other JSON, or a string as a gateway's page. */
export function answer(code: number, options: { headers?: IncomingHttpHeaders; body?: object | string } = {}): Fault {
  const reason = reasons[code] ?? STATUS_CODES[code]?.replaceAll(" ", "");
  const { headers, body = { kind: "Status", status: "Failure", code, reason, message: "injected" } } = options;
  const [type, payload] = typeof body === "string" ? ["text/html", body] : ["application/json", JSON.stringify(body)];
  return (exchange) => {
    begin(exchange, code, { "content-type": type, ...headers });
    exchange.request.bytes = Buffer.byteLength(payload);
    exchange.response.end(payload);
  };
}

/** Forwards, sends half of the reply's body, and then drops the connection, ends the reply cleanly, or stalls. */
export function truncate(then: "drop" | "end" | "stall" = "drop"): Fault {
  return async (exchange) => {
    const reply = await exchange.upstream();
    const body = await buffer(reply);
    const { request, response } = exchange;
    request.bytes = body.length >> 1;
    begin(exchange, reply.statusCode!, { "content-type": reply.headers["content-type"] });
    await new Promise((resolve) => response.write(body.subarray(0, request.bytes), resolve));
    if (then === "drop") response.destroy();
    if (then === "end") response.end();
  };
}

/** Neither forwards nor answers. */
export const stall: Fault = () => undefined;

/** Drops the connection without forwarding. */
export const reset: Fault = ({ response }) => response.destroy();

/** Lets the request take effect, and drops the connection in place of the reply. */
export const loseReply: Fault = async ({ upstream, response }) => {
  await buffer(await upstream());
  response.destroy();
};

/** Forwards once `callback` has finished, even if the client has given up by then. */
export function before(callback: (request: Recorded) => unknown): Fault {
  return async (exchange) => {
    await callback(exchange.request);
    await forward(exchange);
  };
}

export function delay(ms: number): Fault {
  return before(() => sleep(ms));
}

function begin({ request, response }: Exchange, status: number, headers: IncomingHttpHeaders): void {
  request.status = status;
  response.writeHead(status, headers);
}
