import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { type IncomingMessage, request as httpRequest } from "node:http";
import { request as httpsRequest } from "node:https";
import * as v from "valibot";
import type { Answer, PrometheusCheck } from "../../core/model/check.ts";
import { parseObject } from "../../kube/response.ts";
import { codeOf } from "../../util/errors.ts";
import { certificatesIn, secureContextFor, systemRoots } from "../../util/trust.ts";

/** One number takes a few hundred bytes. */
const largestAnswer = 2 ** 20;

const sample = v.tuple([v.number(), v.string()]);
const answer = v.object({
  data: v.variant("resultType", [
    v.object({ resultType: v.literal("scalar"), result: sample }),
    v.object({ resultType: v.literal("vector"), result: v.array(v.object({ value: sample })) }),
  ]),
});

/** Throws where the answer says nothing. No message holds the URL or the token. */
export async function askPrometheus(check: PrometheusCheck, query: string, signal: AbortSignal): Promise<Answer> {
  const token = check.tokenFile && (await readSetting(check.tokenFile)).trim();
  const { code, body, isText } = await send(check, query, token, signal);
  const json: { error?: unknown } | undefined = parseObject(body);
  if (code !== 200) {
    const said = typeof json?.error === "string" ? json.error : isText ? body.trim() : "";
    const shown = (token ? said.replaceAll(token, "…") : said).slice(0, 200);
    throw new Error(`Prometheus answered HTTP ${code}${shown && ` (${shown})`}`);
  }
  const { success, output } = v.safeParse(answer, json);
  if (!success) throw new Error("the answer is neither a number nor an instant vector");
  const samples = output.data.resultType === "scalar" ? [output.data.result] : output.data.result.map((s) => s.value);
  return judgeSamples(
    samples.map(([, value]) => Number(value.replace("Inf", "Infinity"))),
    check,
  );
}

function judgeSamples(
  values: number[],
  { min = -Infinity, max = Infinity, passesWithoutData }: PrometheusCheck,
): Answer {
  const [value = NaN] = values;
  if (values.length > 1) return { result: "unknown", text: `${values.length} series came back instead of one` };
  if (Number.isNaN(value))
    return { result: passesWithoutData ? "pass" : "unknown", text: `the result is ${values.length ? "NaN" : "empty"}` };
  const shown = Number(value.toPrecision(6));
  if (value > max) return { result: "fail", text: `${shown} is over ${max}` };
  return value < min ? { result: "fail", text: `${shown} is under ${min}` } : { result: "pass", text: `${shown}` };
}

/** A POST, because the names of many pods do not fit in a URL. No redirect is followed, since it would get the token. */
async function send(
  { url: base, headers, caFile }: PrometheusCheck,
  query: string,
  token: string | undefined,
  signal: AbortSignal,
): Promise<{ code: number; body: string; isText: boolean }> {
  const url = new URL(base);
  url.pathname = `${url.pathname.replace(/\/$/, "")}/api/v1/query`;
  const isTls = url.protocol === "https:";
  const ca = isTls && (caFile ? certificatesIn(await readSetting(caFile)) : await systemRoots(process.env));
  const chunks: Buffer[] = [];
  let [response, size]: [IncomingMessage | undefined, number] = [undefined, 0];
  try {
    const request = (isTls ? httpsRequest : httpRequest)(url, {
      method: "POST",
      headers: {
        ...headers,
        ...(token && { authorization: `Bearer ${token}` }),
        "content-type": "application/x-www-form-urlencoded",
      },
      agent: false,
      signal,
      ...(ca && { secureContext: secureContextFor({ ca }) }),
    });
    // Without the last parameter, Thanos leaves out the stores that are down, and a part of the errors with them.
    request.on("error", () => undefined).end(String(new URLSearchParams({ query, partial_response: "false" })));
    [response] = (await once(request, "response")) as [IncomingMessage];
    for await (const chunk of response as AsyncIterable<Buffer>) {
      if ((size += chunk.length) > largestAnswer) break;
      chunks.push(chunk);
    }
  } catch (error) {
    throw new Error(`Prometheus cannot be reached (${codeOf(error)})`, { cause: error });
  }
  if (size > largestAnswer) throw new Error("the answer is over 1 MiB, and should be one number");
  const isText = response.headers["content-type"]?.startsWith("text/plain") === true;
  return { code: response.statusCode!, body: Buffer.concat(chunks).toString(), isText };
}

/** It is read for each query, since a kubelet replaces a token before it expires. */
function readSetting(file: string): Promise<string> {
  return readFile(file, "utf8").catch((error: unknown) => {
    throw new Error(`${file} cannot be read (${codeOf(error)})`, { cause: error });
  });
}
