import http, { type IncomingHttpHeaders, type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import https, { type RequestOptions } from "node:https";
import { StringDecoder } from "node:string_decoder";
import { codeOf, messageOf } from "../util/errors.ts";
import { oneLine } from "../util/text.ts";
import { ServerClock } from "./clock.ts";
import { ResponseTooLargeError } from "./errors.ts";
import type { Identity } from "./identity.ts";
import { inSeconds } from "./timings.ts";

export interface RequestRecord {
  method: string;
  code: number | "error";
  seconds: number;
  /** The size of the response's body. A watch is recorded when it opens, with none. */
  bytes: number;
}

export interface HttpRequest {
  method: string;
  path: string;
  headers: OutgoingHttpHeaders;
  body?: string;
  /** Return a successful response as an unread stream. */
  streams?: boolean;
  maxBytes?: number;
  /** A pod gives the answer. Its clock does not count, and only the start of its body is read. */
  fromPod?: boolean;
}

export interface HttpResponse {
  code: number;
  headers: IncomingHttpHeaders;
  text: string;
  stream?: IncomingMessage;
}

/** Bounds memory. One object is a few MiB at most, and a list asks again for a smaller page. */
export const maxResponseBytes = 32 * 1024 * 1024;

interface Settings {
  userAgent: string;
  onRequest: (record: RequestRecord) => void;
  onActivity: () => void;
}

/** Sends single HTTP requests to the API server. Retries are the Transport's job. */
export class Endpoint {
  /** The URL without its password, for use in messages. */
  readonly server: string;
  readonly clock = new ServerClock();
  readonly #prefix: string;

  constructor(
    private readonly url: URL,
    private readonly settings: Settings,
  ) {
    this.#prefix = url.pathname.replace(/\/+$/, "");
    this.server = `${url.origin}${this.#prefix}`;
  }

  async send(
    httpRequest: HttpRequest,
    identity: Identity,
    timeouts: Timeouts,
    signal: AbortSignal,
  ): Promise<HttpResponse> {
    const deadline = new Deadline(timeouts, signal);
    const { maxBytes = maxResponseBytes } = httpRequest;
    const sentAt = performance.now();
    const record: RequestRecord = { method: httpRequest.method, code: "error", seconds: 0, bytes: 0 };
    try {
      const response = await this.#open(httpRequest, identity, deadline.signal);
      const { statusCode: code = 0, headers } = response;
      // A response that is not JSON comes from a proxy, and its Date is not the API server's.
      if (isJson(headers) && !httpRequest.fromPod) this.clock.observe(headers.date, sentAt);
      const progress = (): void => {
        deadline.progress();
        // A 5xx does not count as activity, since a load balancer sends it when the server is down.
        if (code < 500) this.settings.onActivity();
      };
      progress();

      const stream = httpRequest.streams && code === 200 && isJson(headers) ? response : undefined;
      // Each chunk is decoded on arrival. Buffers live outside the V8 heap, so a page of them is collected late.
      const decoder = new StringDecoder();
      let text = "";
      for await (const chunk of stream ? [] : (response as AsyncIterable<Buffer>)) {
        progress();
        record.bytes += chunk.length;
        if (record.bytes > maxBytes)
          throw new ResponseTooLargeError(
            `the answer from ${this.server} is over ${Math.round(maxBytes / 2 ** 20)} MiB`,
          );
        text += decoder.write(chunk);
        if (httpRequest.fromPod) break;
      }
      record.code = code;
      return { code, headers, stream, text: text + decoder.end() };
    } finally {
      deadline.clear();
      this.settings.onRequest({ ...record, seconds: (performance.now() - sentAt) / 1000 });
    }
  }

  #open(
    { method, path, headers, body }: HttpRequest,
    identity: Identity,
    signal: AbortSignal,
  ): Promise<IncomingMessage> {
    const options = {
      protocol: this.url.protocol,
      host: identity.host,
      port: this.url.port,
      method,
      path: `${this.#prefix}${path}`,
      agent: identity.agent,
      headers: { ...identity.headers, ...headers, "User-Agent": this.settings.userAgent },
    };
    return open(options, body, signal);
  }
}

export function isJson(headers: IncomingHttpHeaders): boolean {
  return headers["content-type"]?.startsWith("application/json") ?? false;
}

export interface Timeouts {
  /** The longest wait for the next byte. */
  stallMs: number;
  totalMs: number;
}

/** Aborts when `parent` does, when `progress` stops being called, or when time is up. */
class Deadline {
  readonly #controller = new AbortController();
  readonly #stall: NodeJS.Timeout;
  readonly #total: NodeJS.Timeout;
  readonly #onParentAbort = (): void => this.#controller.abort(this.parent.reason);
  readonly signal = this.#controller.signal;

  constructor(
    { stallMs, totalMs }: Timeouts,
    private readonly parent: AbortSignal,
  ) {
    parent.throwIfAborted();
    parent.addEventListener("abort", this.#onParentAbort);
    const expire = (problem: string, ms: number): NodeJS.Timeout =>
      setTimeout(() => this.#controller.abort(new Error(`${problem} ${inSeconds(ms)}`)), ms);
    this.#stall = expire("the answer stalled for", stallMs);
    this.#total = expire("the answer took over", totalMs);
  }

  progress(): void {
    this.#stall.refresh();
  }

  clear(): void {
    clearTimeout(this.#stall);
    clearTimeout(this.#total);
    this.parent.removeEventListener("abort", this.#onParentAbort);
  }
}

/** Resolves with the response's headers. `signal` also ends the reading of its body. */
function open(options: RequestOptions, body: string | undefined, signal: AbortSignal): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    let response: IncomingMessage | undefined;
    const request = (options.protocol === "http:" ? http : https).request(options, (head) =>
      resolve((response = head)),
    );
    request.on("error", reject);
    signal.addEventListener("abort", () => {
      const reason = signal.reason as Error;
      (response ?? request).destroy(reason);
      // A request that still waits for a proxy's tunnel has no socket, so destroying it emits no error.
      reject(reason);
    });
    // With a string body, Node would write the headers as UTF-8 too, and encode a name in them twice.
    request.end(body && Buffer.from(body));
  });
}

/** Whether a failed request certainly never left this machine. */
export function neverSent(error: unknown): boolean {
  return ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"].includes(codeOf(error));
}

export function describeFailure(error: unknown): string {
  const code = codeOf(error);
  if (code === "ECONNREFUSED") return "the connection was refused";
  if (code === "ECONNRESET" || code === "EPIPE") return "the connection was dropped";
  // When every address of a name fails, Node's error has a code and no message.
  return oneLine(messageOf(error).replace(/^Bad response:/, "the proxy answered HTTP")) || code;
}
