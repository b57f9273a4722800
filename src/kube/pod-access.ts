import { formatDuration, minute, second } from "../util/duration.ts";
import type { Address, ExecResult, PodUrl } from "./api.ts";
import { ApiError } from "./errors.ts";
import { describeFailure, type HttpResponse } from "./http.ts";
import { type ApiRequest, describe, methodOf, pathOf } from "./request.ts";
import { asStatus, parseObject } from "./response.ts";
import type { Transport } from "./transport.ts";

// Reaching into a pod, through the API server. What a pod answers is its owner's to choose, so none of it is trusted.

const timeout = 10 * second;
const mostOutput = 256 * 1024;
const channels = { stdout: 1, status: 3 };

export async function exec(
  transport: Transport,
  pod: Address,
  container: string,
  command: string[],
): Promise<ExecResult> {
  const { WebSocket } = await import("ws");
  const request: ApiRequest = { verb: "create", ...pod, subresource: "exec" };
  const query = new URLSearchParams({ container, stdout: "true" });
  for (const word of command) query.append("command", word);
  const { agent, headers } = await transport.identity();
  const socket = new WebSocket(
    `${transport.endpoint.server}${pathOf(request)}?${query.toString()}`,
    "v4.channel.k8s.io",
    {
      agent,
      headers,
      maxPayload: mostOutput,
    },
  );

  const received: Record<number, string> = {};
  let timer: NodeJS.Timeout | undefined;
  try {
    await new Promise<void>((resolve, reject) => {
      const fail = (why: string, status = 0): void => reject(failure(request, why, status));
      timer = setTimeout(() => fail(`it took over ${formatDuration(timeout)}`), timeout);
      socket.on("unexpected-response", (_, { statusCode }) =>
        fail(statusCode === 403 ? "forbidden" : `HTTP ${statusCode}`, statusCode),
      );
      socket.on("error", (error) => fail(describeFailure(error)));
      socket.on("close", () => resolve());
      socket.on("message", (frame: Buffer) => {
        const text = (received[frame[0]!] = (received[frame[0]!] ?? "") + frame.subarray(1).toString());
        if (text.length > mostOutput) fail("its output is too long");
      });
    });
  } finally {
    clearTimeout(timer);
    socket.terminate();
  }
  const code = exitCodeIn(received[channels.status] ?? "");
  if (code === undefined) throw failure(request, "it ended without an exit code");
  return { code, stdout: received[channels.stdout] ?? "" };
}

interface ExecStatus {
  status?: string;
  message?: string;
  details?: { causes?: { reason?: string; message?: string }[] };
}

/** `undefined` when the connection closed early, or the runtime failed for a reason of its own. */
function exitCodeIn(statusText: string): number | undefined {
  const { status, message = "", details }: ExecStatus = parseObject(statusText) ?? {};
  if (status === "Success") return 0;
  const exitCode = details?.causes?.find(({ reason }) => reason === "ExitCode")?.message;
  if (exitCode) return Number(exitCode);
  return /executable.*(not found|no such file)/i.test(message) ? 127 : undefined;
}

/** One POST with no body, which is never repeated or redirected. */
export function postToPod(transport: Transport, pod: Address, url: PodUrl): Promise<number> {
  return askPod(transport, pod, url, "create", new AbortController().signal);
}

/** The same for a GET, whose time the caller limits. */
export function getFromPod(transport: Transport, pod: Address, url: PodUrl, signal: AbortSignal): Promise<number> {
  return askPod(transport, pod, url, "get", signal);
}

async function askPod(
  transport: Transport,
  pod: Address,
  { scheme, port, path }: PodUrl,
  verb: "create" | "get",
  signal: AbortSignal,
): Promise<number> {
  const limit = verb === "get" ? minute : timeout;
  const name = `${scheme === "https" ? "https:" : ""}${pod.name}:${port}`;
  const request: ApiRequest = { verb, ...pod, name, subresource: "proxy" };
  const response = await transport.endpoint
    .send(
      { method: methodOf(request), path: pathOf(request) + path, headers: { "Content-Length": 0 }, fromPod: true },
      await transport.identity(),
      { stallMs: limit, totalMs: limit },
      signal,
    )
    .catch((error: unknown) => {
      throw failure(request, describeFailure(error));
    });
  // To a health check, an application that says it is unavailable has answered.
  const why = whyNotFromApplication(response, verb === "get" ? [] : unavailable);
  if (why) throw failure(request, why, response.code);
  return response.code;
}

/** These mean "not now", whether the API server, a sidecar or the application sends them. */
const unavailable = [408, 429, 502, 503, 504];

function whyNotFromApplication({ code, headers, text }: HttpResponse, notNow: number[]): string | undefined {
  if (code < 300) return undefined;
  // A Status is the API server's own answer, as when the right is missing or nothing listens on the port.
  if (asStatus(parseObject(text))) {
    return code === 403
      ? "forbidden"
      : code === 503
        ? "the pod did not answer"
        : `the API server answered HTTP ${code}`;
  }
  // The API server adds this header to every answer, also to one that it passes on from a pod.
  if (!headers["audit-id"]) return `a gateway answered HTTP ${code}`;
  return notNow.includes(code) ? "the API server or the pod is busy or unavailable" : undefined;
}

function failure(request: ApiRequest, why: string, status = 0): ApiError {
  return new ApiError(`cannot ${describe(request)}: ${why}`, { status });
}
