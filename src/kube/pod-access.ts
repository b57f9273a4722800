import { formatDuration, second } from "../util/duration.ts";
import type { Address } from "./api.ts";
import { ApiError } from "./errors.ts";
import { describeFailure } from "./http.ts";
import { type ApiRequest, describe, pathOf } from "./request.ts";
import { asStatus, parseObject } from "./response.ts";
import type { Transport } from "./transport.ts";

// Reaching into a pod, through the API server. What a pod answers is its owner's to choose, so none of it is trusted.

export interface ExecResult {
  /** Absent where the command could not be started. */
  code?: number;
  stdout: string;
}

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
      const fail = (why: string, status = 0): void =>
        reject(new ApiError(`cannot ${describe(request)}: ${why}`, { status }));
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
  const status: ExecStatus = parseObject(received[channels.status] ?? "") ?? {};
  const exitCode = status.details?.causes?.find(({ reason }) => reason === "ExitCode")?.message;
  return {
    code: status.status === "Success" ? 0 : exitCode ? Number(exitCode) : undefined,
    stdout: received[channels.stdout] ?? "",
  };
}

interface ExecStatus {
  status?: string;
  details?: { causes?: { reason?: string; message?: string }[] };
}

/** One POST with no body, which is never repeated or redirected. Resolves to the pod's status code. */
export async function postToPod(transport: Transport, pod: Address, port: number, path: string): Promise<number> {
  const request: ApiRequest = { verb: "create", ...pod, name: `${pod.name}:${port}`, subresource: "proxy" };
  const { code, text } = await transport.endpoint
    .send(
      { method: "POST", path: pathOf(request) + path, headers: { "Content-Length": 0 }, fromPod: true },
      await transport.identity(),
      { stallMs: timeout, totalMs: timeout },
      new AbortController().signal,
    )
    .catch((error: unknown) => {
      throw new ApiError(`cannot ${describe(request)}: ${describeFailure(error)}`, { status: 0 });
    });
  // A Status is the API server's own answer, as when the right is missing or nothing listens on the port.
  if (code < 300 || !asStatus(parseObject(text))) return code;
  throw new ApiError(`cannot ${describe(request)}: ${code === 403 ? "forbidden" : "the pod did not answer"}`, {
    status: code,
  });
}
