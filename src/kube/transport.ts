import type { IncomingMessage } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import pRetry from "p-retry";
import type { Logger } from "../util/logger.ts";
import { acceptOf, type Call, describe, isWrite, methodOf, pathOf } from "./call.ts";
import type { Credentials } from "./credentials.ts";
import { Endpoint, isJson, type Outgoing, OversizedError, type Reply, type RequestRecord } from "./endpoint.ts";
import { ApiError, UnreachableError } from "./errors.ts";
import { parseObject } from "./json.ts";
import { Liveness } from "./liveness.ts";
import { asStatus, isDisruptionBudget, refusal } from "./status.ts";
import type { Timings } from "./timings.ts";
import { describeFailure, isTlsRejection, type Limits, neverSent } from "./wire.ts";

export interface Answer {
  body: object;
  /** The length of the JSON text. */
  size: number;
  stream?: IncomingMessage;
}

/** One failed attempt, and what it means for the next. */
class Setback extends Error {
  constructor(
    readonly error: Error,
    readonly outlook: { retry: boolean; mayHaveLanded?: boolean; retryAfterMs?: number },
  ) {
    super(error.message);
  }
}

interface Settings {
  userAgent: string;
  timings: Timings;
  log: Logger;
  onRequest?: (record: RequestRecord) => void;
}

/** Turns a call into an answer or one clear error, through as many attempts as are worth making. */
export class Transport {
  readonly endpoint: Endpoint;
  readonly timings: Timings;
  readonly #log: Logger;
  readonly #liveness: Liveness;
  readonly #streams = new Set<IncomingMessage>();

  constructor(
    url: URL,
    private readonly credentials: Credentials,
    { userAgent, timings, log, onRequest = () => undefined }: Settings,
  ) {
    this.timings = timings;
    this.#log = log;
    this.endpoint = new Endpoint(url, { userAgent, onRequest, onSignOfLife: () => this.#liveness.heard() });
    // Anyone may ask for /livez, and it fails when etcd does.
    const probe = { method: "GET", path: "/livez", headers: {} };
    const limits = { stallMs: timings.silenceMs / 2, totalMs: timings.silenceMs };
    this.#liveness = new Liveness(this.endpoint.server, timings.silenceMs, (signal) =>
      this.endpoint.exchange(probe, credentials.last(), limits, signal),
    );
  }

  async send(call: Call, controller = new AbortController()): Promise<Answer> {
    const outgoing = toOutgoing(call);
    try {
      return await this.#liveness.guard(controller, () => this.#persist(call, outgoing, controller.signal));
    } catch (error) {
      controller.signal.throwIfAborted();
      throw error instanceof Setback ? error.error : error;
    }
  }

  unreachable(call: Call, problem: string, cause?: unknown): UnreachableError {
    const message = `cannot reach the API server at ${this.endpoint.server} to ${describe(call)}: ${problem}`;
    return new UnreachableError(message, { cause });
  }

  close(): void {
    this.#liveness.close();
    for (const stream of this.#streams) stream.destroy();
    this.credentials.last().agent.destroy();
  }

  #persist(call: Call, outgoing: Outgoing, signal: AbortSignal): Promise<Answer> {
    const { stallMs, attemptMs, retries, retryWindowMs, minBackoffMs, maxBackoffMs, maxRetryAfterMs } = this.timings;
    let afterLostReply = false;

    const attempt = async (number: number): Promise<Answer> => {
      const limits = { stallMs: stallMs * 2 ** (number - 1), totalMs: attemptMs };
      return this.#interpret(call, await this.#exchange(call, outgoing, limits, signal), afterLostReply);
    };
    const shouldRetry = async ({ error }: { error: Error }): Promise<boolean> => {
      if (!(error instanceof Setback) || !error.outlook.retry || signal.aborted) return false;
      const { mayHaveLanded = false, retryAfterMs = 0 } = error.outlook;
      afterLostReply ||= mayHaveLanded && isWrite(call);
      if (afterLostReply && call.unrepeatable) return false;
      this.#log.debug(`retrying: ${error.message}`);
      if (retryAfterMs > 0) await sleep(Math.min(retryAfterMs, maxRetryAfterMs), undefined, { signal });
      return true;
    };
    return pRetry(attempt, {
      shouldRetry,
      signal,
      retries,
      maxRetryTime: retryWindowMs,
      minTimeout: minBackoffMs,
      maxTimeout: maxBackoffMs,
      randomize: true,
    });
  }

  /** One attempt, made a second time if a 401 turns up newer credentials. */
  async #exchange(call: Call, outgoing: Outgoing, limits: Limits, signal: AbortSignal): Promise<Reply> {
    const identity = await this.credentials.current();
    try {
      const reply = await this.endpoint.exchange(outgoing, identity, limits, signal);
      if (reply.code !== 401 || !(await this.credentials.replace(identity))) return reply;
      return await this.endpoint.exchange(outgoing, this.credentials.last(), limits, signal);
    } catch (error) {
      if (error instanceof OversizedError) throw error;
      const outlook = { retry: !isTlsRejection(error), mayHaveLanded: !neverSent(error) };
      throw new Setback(this.unreachable(call, describeFailure(error), error), outlook);
    }
  }

  #interpret(call: Call, { code, headers, text, stream }: Reply, afterLostReply: boolean): Answer {
    if (stream) {
      this.#streams.add(stream.once("close", () => this.#streams.delete(stream)));
      return { body: {}, size: 0, stream };
    }
    const body = parseObject(text);
    if (code >= 300) {
      const status = asStatus(body);
      throw new Setback(refusal(call, code, status, afterLostReply), {
        retry: code === 429 ? !isDisruptionBudget(status) : code >= 500 && code !== 501,
        mayHaveLanded: code >= 500,
        retryAfterMs: Number(headers["retry-after"]) * 1000 || 0,
      });
    }
    if (body) return { body, size: text.length };
    if (!isJson(headers)) throw this.unexpected(call, "JSON");
    throw new Setback(this.unreachable(call, "the answer was cut short"), { retry: true, mayHaveLanded: true });
  }

  /** For a success that cannot be the API server's, such as a gateway's sign-in page. */
  unexpected(call: Call, expected: string): ApiError {
    const message = `cannot ${describe(call)}: the answer from ${this.endpoint.server} is not ${expected}`;
    return new ApiError(message, { status: 200 });
  }
}

function toOutgoing(call: Call): Outgoing {
  const body = call.body && JSON.stringify(call.body);
  return {
    method: methodOf(call),
    path: pathOf(call),
    headers: {
      Accept: acceptOf(call),
      ...(body && {
        "Content-Type": call.contentType ?? "application/json",
        "Content-Length": Buffer.byteLength(body),
      }),
    },
    body,
    streams: call.verb === "watch",
  };
}
