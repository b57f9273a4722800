import { lstat, readFile, rename, rm, writeFile } from "node:fs/promises";
import { codeOf, quote } from "../util/errors.ts";
import { post } from "../util/post.ts";

// Exports the metrics of a one-shot run. Each function resolves to an error message, or to `undefined` on success.

export const contentType = "text/plain; version=0.0.4; charset=utf-8";
export const lastSuccessName = "restamp_last_success_timestamp_seconds";

/** A POST replaces only the metrics that it holds, so the time of the last success outlasts a run that failed. */
export async function pushMetrics(gateway: URL, hook: string | undefined, text: string): Promise<string | undefined> {
  const url = new URL(gateway);
  const base = url.pathname.replace(/\/+$/, "");
  const group = /\/metrics\/job[/@]/.test(base) ? base : `${base.replace(/\/metrics$/, "")}/metrics/job/restamp`;
  url.pathname = hook ? `${group}/hook@base64/${Buffer.from(hook).toString("base64url")}` : group;
  const failure = await post(url, { contentType, body: text });
  return failure && `metrics did not reach the Pushgateway: ${failure}`;
}

/** Replaces the file atomically, since a collector may read it at any time. Links and pipes are written in place. */
export async function saveMetrics(path: string, text: string): Promise<string | undefined> {
  const temporary = `${path}.${process.pid}.tmp`;
  try {
    const existing = await lstat(path).catch(() => undefined);
    if (existing && !existing.isFile()) await writeFile(path, text);
    else await writeFile(temporary, text + (await previousLastSuccess(path, text))).then(() => rename(temporary, path));
    return undefined;
  } catch (error) {
    await rm(temporary, { force: true }).catch(() => undefined);
    return `--metrics-file: cannot write ${quote(path)} (${codeOf(error)})`;
  }
}

/** The file's lines about the last success, when this run has none. */
async function previousLastSuccess(path: string, text: string): Promise<string> {
  if (text.includes(lastSuccessName)) return "";
  const lines = (await readFile(path, "utf8").catch(() => "")).split(/(?<=\n)/);
  return lines.filter((line) => line.includes(lastSuccessName)).join("");
}
