import { once } from "node:events";
import { type IncomingMessage, request as httpRequest } from "node:http";
import { request as httpsRequest } from "node:https";
import { HttpProxyAgent, HttpsProxyAgent } from "hpagent";
import pRetry from "p-retry";
import { formatDuration, second } from "./duration.ts";
import { codeOf } from "./errors.ts";

export interface Payload {
  contentType: string;
  body: string;
}

/** For all attempts together. */
const defaultDeadline = 5 * second;

class Refusal extends Error {
  constructor(readonly status: number) {
    super(`it answered ${status}`);
  }
}

/** Why it failed, if it did. The URL is a credential, so no message quotes it and no redirect is followed. */
export async function post(
  url: URL,
  payload: Payload,
  proxy?: URL,
  deadline = defaultDeadline,
): Promise<string | undefined> {
  const signal = AbortSignal.timeout(deadline);
  const shouldRetry = ({ error }: { error: Error }): boolean =>
    error instanceof Refusal ? error.status === 429 || error.status >= 500 : codeOf(error) !== "ECONNREFUSED";
  try {
    await pRetry(() => attempt(url, payload, proxy, signal), { retries: 2, minTimeout: second, shouldRetry, signal });
    return undefined;
  } catch (error) {
    if (error instanceof Refusal) return error.message;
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
  const agent = proxy ? new Agent({ proxy, timeout: defaultDeadline }) : false;
  const request = send(url, { method: "POST", headers: { "content-type": contentType }, agent, signal });
  // One may still come after the wait below has ended.
  request.on("error", () => undefined).end(body);
  const [response] = (await once(request, "response", { signal })) as [IncomingMessage];
  response.destroy();
  if (response.statusCode! >= 300) throw new Refusal(response.statusCode!);
}
