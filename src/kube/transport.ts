import type { IncomingMessage } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import pRetry from "p-retry";
import { isTlsRejection } from "../util/errors.ts";
import type { Logger } from "../util/logger.ts";
import type { Credentials } from "./credentials.ts";
import { ApiError, ResponseTooLargeError, UnreachableError } from "./errors.ts";
import {
  describeFailure,
  Endpoint,
  type HttpRequest,
  type HttpResponse,
  isJson,
  neverSent,
  type RequestRecord,
  type Timeouts,
} from "./http.ts";
import type { Identity } from "./identity.ts";
import { Liveness } from "./liveness.ts";
import { acceptOf, type ApiRequest, describe, isWrite, methodOf, pathOf } from "./request.ts";
import { asStatus, isDisruptionBudget, parseObject, statusError } from "./response.ts";
import type { Timings } from "./timings.ts";

export interface ApiResponse {
  body: object;
  /** The length of the JSON text. */
  size: number;
  stream?: IncomingMessage;
}

/** One failed attempt, and whether and when to retry it. */
class AttemptError extends Error {
  constructor(
    readonly error: Error,
    readonly details: { retry: boolean; mayHaveApplied?: boolean; retryAfterMs?: number },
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

/** Sends a request with retries and credential refresh, and ends in a response or one clear error. */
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
    this.endpoint = new Endpoint(url, { userAgent, onRequest, onActivity: () => this.#liveness.recordActivity() });
    // Anyone may ask for /livez, and it fails when etcd does.
    const probe = { method: "GET", path: "/livez", headers: {} };
    const timeouts = { stallMs: timings.silenceMs / 2, totalMs: timings.silenceMs };
    this.#liveness = new Liveness(this.endpoint.server, timings.silenceMs, (signal) =>
      this.endpoint.send(probe, credentials.last(), timeouts, signal),
    );
  }

  async send(request: ApiRequest, controller = new AbortController()): Promise<ApiResponse> {
    const httpRequest = toHttpRequest(request);
    try {
      return await this.#liveness.guard(controller, () =>
        this.#sendWithRetries(request, httpRequest, controller.signal),
      );
    } catch (error) {
      controller.signal.throwIfAborted();
      throw error instanceof AttemptError ? error.error : error;
    }
  }

  /** For a request that must not be retried. */
  identity(): Promise<Identity> {
    return this.credentials.current();
  }

  unreachable(request: ApiRequest, problem: string, cause?: unknown): UnreachableError {
    const message = `cannot reach the API server at ${this.endpoint.server} to ${describe(request)}: ${problem}`;
    return new UnreachableError(message, { cause });
  }

  close(): void {
    this.#liveness.close();
    for (const stream of this.#streams) stream.destroy();
    this.credentials.last().agent.destroy();
  }

  #sendWithRetries(request: ApiRequest, httpRequest: HttpRequest, signal: AbortSignal): Promise<ApiResponse> {
    const { stallMs, attemptMs, retries, retryWindowMs, minBackoffMs, maxBackoffMs, maxRetryAfterMs } = this.timings;
    let afterLostReply = false;

    const attempt = async (number: number): Promise<ApiResponse> => {
      const timeouts = { stallMs: stallMs * 2 ** (number - 1), totalMs: attemptMs };
      return this.#parse(
        request,
        await this.#sendAuthenticated(request, httpRequest, timeouts, signal),
        afterLostReply,
      );
    };
    const shouldRetry = async ({ error }: { error: Error }): Promise<boolean> => {
      if (!(error instanceof AttemptError) || !error.details.retry || signal.aborted) return false;
      const { mayHaveApplied = false, retryAfterMs = 0 } = error.details;
      afterLostReply ||= mayHaveApplied && isWrite(request);
      if (afterLostReply && request.nonIdempotent) return false;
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

  /** Makes one attempt, and repeats it once if reloading after a 401 gives new credentials. */
  async #sendAuthenticated(
    request: ApiRequest,
    httpRequest: HttpRequest,
    timeouts: Timeouts,
    signal: AbortSignal,
  ): Promise<HttpResponse> {
    const identity = await this.credentials.current();
    try {
      const response = await this.endpoint.send(httpRequest, identity, timeouts, signal);
      if (response.code !== 401 || !(await this.credentials.replace(identity))) return response;
      return await this.endpoint.send(httpRequest, this.credentials.last(), timeouts, signal);
    } catch (error) {
      if (error instanceof ResponseTooLargeError) throw error;
      const details = { retry: !isTlsRejection(error), mayHaveApplied: !neverSent(error) };
      throw new AttemptError(this.unreachable(request, describeFailure(error), error), details);
    }
  }

  #parse(request: ApiRequest, { code, headers, text, stream }: HttpResponse, afterLostReply: boolean): ApiResponse {
    if (stream) {
      this.#streams.add(stream.once("close", () => this.#streams.delete(stream)));
      return { body: {}, size: 0, stream };
    }
    const body = parseObject(text);
    if (code >= 300) {
      const status = asStatus(body);
      throw new AttemptError(statusError(request, code, status, afterLostReply), {
        retry: code === 429 ? !isDisruptionBudget(status) : code >= 500 && code !== 501,
        mayHaveApplied: code >= 500,
        retryAfterMs: Number(headers["retry-after"]) * 1000 || 0,
      });
    }
    if (body) return { body, size: text.length };
    if (!isJson(headers)) throw this.unexpected(request, "JSON");
    throw new AttemptError(this.unreachable(request, "the answer was cut short"), {
      retry: true,
      mayHaveApplied: true,
    });
  }

  /** For a success that cannot be the API server's, such as a gateway's sign-in page. */
  unexpected(request: ApiRequest, expected: string): ApiError {
    const message = `cannot ${describe(request)}: the answer from ${this.endpoint.server} is not ${expected}`;
    return new ApiError(message, { status: 200 });
  }
}

function toHttpRequest(request: ApiRequest): HttpRequest {
  const body = request.body && JSON.stringify(request.body);
  return {
    method: methodOf(request),
    path: pathOf(request),
    headers: {
      Accept: acceptOf(request),
      ...(body && {
        "Content-Type": request.contentType ?? "application/json",
        "Content-Length": Buffer.byteLength(body),
      }),
    },
    body,
    maxBytes: request.maxBytes,
    streams: request.verb === "watch",
  };
}
