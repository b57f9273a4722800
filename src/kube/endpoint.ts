import type { IncomingHttpHeaders, IncomingMessage, OutgoingHttpHeaders } from "node:http";
import { StringDecoder } from "node:string_decoder";
import { ServerClock } from "./clock.ts";
import type { Identity } from "./identity.ts";
import { hostOf } from "./proxy.ts";
import { Deadline, type Limits, open } from "./wire.ts";

export interface RequestRecord {
  method: string;
  code: number | "error";
  seconds: number;
  /** The size of the response's body. A watch is recorded when it opens, with none. */
  bytes: number;
}

export interface Outgoing {
  method: string;
  path: string;
  headers: OutgoingHttpHeaders;
  body?: string;
  /** Hand a successful response over unread. */
  streams?: boolean;
}

export interface Reply {
  code: number;
  headers: IncomingHttpHeaders;
  text: string;
  stream?: IncomingMessage;
}

/** Bounds memory. One object is a few MiB at most, and a list asks again for a smaller page. */
export const maxReplyBytes = 32 * 1024 * 1024;

export class OversizedError extends Error {}

interface Settings {
  userAgent: string;
  onRequest: (record: RequestRecord) => void;
  onSignOfLife: () => void;
}

/** The server's address, and single attempts at it. */
export class Endpoint {
  /** The URL without any password in it, fit for messages. */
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

  async exchange(outgoing: Outgoing, identity: Identity, limits: Limits, signal: AbortSignal): Promise<Reply> {
    const deadline = new Deadline(limits, signal);
    const sentAt = performance.now();
    const record: RequestRecord = { method: outgoing.method, code: "error", seconds: 0, bytes: 0 };
    try {
      const response = await this.#open(outgoing, identity, deadline.signal);
      const { statusCode: code = 0, headers } = response;
      // An error page carries the clock of whichever proxy made it.
      if (isJson(headers)) this.clock.observe(headers.date, sentAt);
      const progress = (): void => {
        deadline.progress();
        // A load balancer answers 5xx for a server that is gone.
        if (code < 500) this.settings.onSignOfLife();
      };
      progress();

      const stream = outgoing.streams && code === 200 && isJson(headers) ? response : undefined;
      // Decoded as it comes. Buffers kept for a whole page would outlive it, in memory that the collector does not weigh.
      const decoder = new StringDecoder();
      let text = "";
      for await (const chunk of stream ? [] : (response as AsyncIterable<Buffer>)) {
        progress();
        record.bytes += chunk.length;
        if (record.bytes > maxReplyBytes) throw new OversizedError(`the answer from ${this.server} is over 32 MiB`);
        text += decoder.write(chunk);
      }
      record.code = code;
      return { code, headers, stream, text: text + decoder.end() };
    } finally {
      deadline.clear();
      this.settings.onRequest({ ...record, seconds: (performance.now() - sentAt) / 1000 });
    }
  }

  #open({ method, path, headers, body }: Outgoing, identity: Identity, signal: AbortSignal): Promise<IncomingMessage> {
    const options = {
      protocol: this.url.protocol,
      host: hostOf(this.url),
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
