import { once } from "node:events";
import { type IncomingMessage, request as httpRequest } from "node:http";
import { request as httpsRequest } from "node:https";
import type { SecureContext } from "node:tls";
import { HttpProxyAgent, HttpsProxyAgent, type ProxyAgentRequestOptions } from "hpagent";
import pRetry from "p-retry";
import { formatDuration, second } from "./duration.ts";
import { codeOf, isTlsRejection } from "./errors.ts";
import { secureContextFor, systemRoots } from "./trust.ts";

export interface Payload {
  contentType: string;
  body: string;
}

/** The deadline covers all attempts together. */
const defaultDeadline = 5 * second;

/** Parsing the system's roots is slow, so every post shares one context. */
const contexts = new WeakMap<string[], SecureContext>();

class StatusError extends Error {
  constructor(readonly status: number) {
    super(`it answered ${status}`);
  }
}

/**
 * Posts with retries, and resolves to the reason for a failure, or to `undefined` on success.
 * The URL is a credential, so no message quotes it and no redirect is followed.
 */
export async function post(
  url: URL,
  payload: Payload,
  proxy?: URL,
  deadline = defaultDeadline,
): Promise<string | undefined> {
  const signal = AbortSignal.timeout(deadline);
  const shouldRetry = ({ error }: { error: Error }): boolean =>
    error instanceof StatusError
      ? error.status === 429 || error.status >= 500
      : codeOf(error) !== "ECONNREFUSED" && !isTlsRejection(error);
  try {
    await pRetry(() => attempt(url, payload, proxy, signal), { retries: 2, minTimeout: second, shouldRetry, signal });
    return undefined;
  } catch (error) {
    if (error instanceof StatusError) return error.message;
    return signal.aborted ? `no success in ${formatDuration(deadline)}` : `it cannot be reached (${codeOf(error)})`;
  }
}

/** Not `fetch`, which on Node 20 takes neither a proxy nor a password in the URL. */
async function attempt(
  url: URL,
  { contentType, body }: Payload,
  proxy: URL | undefined,
  signal: AbortSignal,
): Promise<void> {
  const [send, Agent] = url.protocol === "https:" ? [httpsRequest, HttpsProxyAgent] : [httpRequest, HttpProxyAgent];
  const tls = [url, proxy].some((each) => each?.protocol === "https:") ? { secureContext: await systemContext() } : {};
  const agent = proxy
    ? new Agent({ proxy, timeout: defaultDeadline, proxyRequestOptions: tls as ProxyAgentRequestOptions })
    : false;
  const request = send(url, { method: "POST", headers: { "content-type": contentType }, agent, signal, ...tls });
  // An error may be emitted after the wait below has ended, and would be unhandled without this listener.
  request.on("error", () => undefined).end(body);
  const [response] = (await once(request, "response", { signal })) as [IncomingMessage];
  response.destroy();
  if (response.statusCode! >= 300) throw new StatusError(response.statusCode!);
}

async function systemContext(): Promise<SecureContext> {
  const ca = await systemRoots(process.env);
  if (!contexts.has(ca)) contexts.set(ca, secureContextFor({ ca }));
  return contexts.get(ca)!;
}
