import http, { type IncomingMessage } from "node:http";
import https, { type RequestOptions } from "node:https";
import { codeOf, messageOf } from "../util/errors.ts";
import { oneLine } from "../util/text.ts";
import { inSeconds } from "./timings.ts";

export interface Limits {
  /** The longest wait for the next byte. */
  stallMs: number;
  totalMs: number;
}

/** Aborts when `parent` does, when `progress` stops being called, or when time is up. */
export class Deadline {
  readonly #controller = new AbortController();
  readonly #stall: NodeJS.Timeout;
  readonly #total: NodeJS.Timeout;
  readonly #follow = (): void => this.#controller.abort(this.parent.reason);
  readonly signal = this.#controller.signal;

  constructor(
    { stallMs, totalMs }: Limits,
    private readonly parent: AbortSignal,
  ) {
    parent.throwIfAborted();
    parent.addEventListener("abort", this.#follow);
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
    this.parent.removeEventListener("abort", this.#follow);
  }
}

/** Resolves with the response's head. `signal` also ends the reading of its body. */
export function open(options: RequestOptions, body: string | undefined, signal: AbortSignal): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    let response: IncomingMessage | undefined;
    const request = (options.protocol === "http:" ? http : https).request(options, (head) =>
      resolve((response = head)),
    );
    request.on("error", reject);
    signal.addEventListener("abort", () => {
      const reason = signal.reason as Error;
      (response ?? request).destroy(reason);
      // A request that still waits for a proxy's tunnel has no socket to fail through.
      reject(reason);
    });
    request.end(body);
  });
}

/** Whether a failed request certainly never left this machine. */
export function neverSent(error: unknown): boolean {
  return ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"].includes(codeOf(error));
}

/** A certificate or protocol that one side rejects, which no retry will change. */
export function isTlsRejection(error: unknown): boolean {
  return /CERT|^UNABLE_TO_|^INVALID_(CA|PURPOSE)$|^ERR_SSL_|^EPROTO$/.test(codeOf(error));
}

export function describeFailure(error: unknown): string {
  const code = codeOf(error);
  if (code === "ECONNREFUSED") return "the connection was refused";
  if (code === "ECONNRESET" || code === "EPIPE") return "the connection was dropped";
  // When every address of a name fails, Node's error has a code and no message.
  return oneLine(messageOf(error).replace(/^Bad response:/, "the proxy answered HTTP")) || code;
}
