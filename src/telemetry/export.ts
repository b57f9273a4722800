import { lstat, readFile, rename, rm, writeFile } from "node:fs/promises";
import { codeOf, quote } from "../util/errors.ts";
import { post } from "../util/post.ts";

// How a one-shot run's metrics outlive it. Each function answers with why it failed, if it did.

export const contentType = "text/plain; version=0.0.4; charset=utf-8";
export const lastSuccessName = "restamp_last_success_timestamp_seconds";

/** A POST replaces only the metrics that it holds, so the time of the last success outlasts a run that failed. */
export async function push(gateway: URL, hook: string | undefined, text: string): Promise<string | undefined> {
  const url = new URL(gateway);
  const base = url.pathname.replace(/\/+$/, "");
  const group = /\/metrics\/job[/@]/.test(base) ? base : `${base.replace(/\/metrics$/, "")}/metrics/job/restamp`;
  url.pathname = hook ? `${group}/hook@base64/${Buffer.from(hook).toString("base64url")}` : group;
  const failure = await post(url, { contentType, body: text });
  return failure && `metrics did not reach the Pushgateway: ${failure}`;
}

/** Replaces the file in one step, since a collector may read it at any moment. A link, pipe or device is written to. */
export async function save(path: string, text: string): Promise<string | undefined> {
  const draft = `${path}.${process.pid}.tmp`;
  try {
    const existing = await lstat(path).catch(() => undefined);
    if (existing && !existing.isFile()) await writeFile(path, text);
    else await writeFile(draft, text + (await carriedOver(path, text))).then(() => rename(draft, path));
    return undefined;
  } catch (error) {
    await rm(draft, { force: true }).catch(() => undefined);
    return `--metrics-file: cannot write ${quote(path)} (${codeOf(error)})`;
  }
}

/** The file's lines about the last success, when this run has none. */
async function carriedOver(path: string, text: string): Promise<string> {
  if (text.includes(lastSuccessName)) return "";
  const lines = (await readFile(path, "utf8").catch(() => "")).split(/(?<=\n)/);
  return lines.filter((line) => line.includes(lastSuccessName)).join("");
}
