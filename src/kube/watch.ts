import type { IncomingMessage } from "node:http";
import type { Query, WatchEvent } from "./api.ts";
import { describeFailure, maxResponseBytes } from "./http.ts";
import { latestVersion } from "./list.ts";
import { type ApiRequest, collectionRequest } from "./request.ts";
import { asStatus, parseObject, statusError } from "./response.ts";
import type { Transport } from "./transport.ts";

const eventTypes: unknown[] = ["ADDED", "MODIFIED", "DELETED", "BOOKMARK"];

export async function* watch<T>(
  transport: Transport,
  query: Query,
  resourceVersion: string | undefined,
  signal: AbortSignal,
  onOpen?: () => void,
): AsyncGenerator<WatchEvent<T>> {
  const { watchMs, stallMs } = transport.timings;
  // Jitter keeps watches that began together from ending together.
  const timeoutSeconds = query.watchSeconds ?? Math.ceil((watchMs * (1 - Math.random() / 4)) / 1000);
  // With no version, or "0", the server replays every object first, and 1.34 on an old etcd refuses outright.
  resourceVersion ??= await latestVersion(transport, query);
  if (signal.aborted) return;
  const parameters = { watch: "true", allowWatchBookmarks: "true", resourceVersion, timeoutSeconds };
  const request = collectionRequest("watch", query, parameters);

  const opening = new AbortController();
  let stream: IncomingMessage | undefined;
  let deadline: NodeJS.Timeout | undefined;
  const stop = (): void => {
    opening.abort();
    stream?.destroy();
  };
  signal.addEventListener("abort", stop);
  try {
    ({ stream } = await transport.send(request, opening));
    if (!stream) throw transport.unexpected(request, "a watch");
    // Without this deadline, a half-open connection would look like a cluster in which nothing changes.
    deadline = setTimeout(
      () => stream?.destroy(new Error("the watch outlived its timeout")),
      timeoutSeconds * 1000 + stallMs,
    );
    onOpen?.();
    for await (const line of linesOf(transport, request, stream)) {
      if (signal.aborted) return;
      yield toEvent<T>(transport, request, line);
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    clearTimeout(deadline);
    signal.removeEventListener("abort", stop);
    stream?.destroy();
  }
}

async function* linesOf(transport: Transport, request: ApiRequest, stream: IncomingMessage): AsyncGenerator<string> {
  let unfinished = "";
  try {
    for await (const chunk of stream.setEncoding("utf8") as AsyncIterable<string>) {
      const lines = chunk.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      if (unfinished.length > maxResponseBytes) throw new Error("an event is over 32 MiB");
      yield* lines.filter(Boolean);
    }
  } catch (error) {
    throw transport.unreachable(request, describeFailure(error), error);
  }
  if (unfinished) yield unfinished;
}

function toEvent<T>(transport: Transport, request: ApiRequest, line: string): WatchEvent<T> {
  const event: { type?: unknown; object?: unknown } = parseObject(line) ?? {};
  if (event.type === "ERROR") {
    const status = asStatus(event.object);
    throw statusError(request, status?.code ?? 500, status);
  }
  if (!eventTypes.includes(event.type) || !event.object) throw transport.unexpected(request, "a watch");
  return event as WatchEvent<T>;
}
