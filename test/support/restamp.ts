import { spawn } from "node:child_process";
import { Readable } from "node:stream";
import { main } from "../../src/cli/main.ts";

export interface Result {
  code: number | null;
  stdout: string;
  stderr: string;
}

export interface RunOptions {
  /** Added to `defaultEnv`. Nothing is inherited, so no test can find the user's own cluster. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  stdin?: string | Uint8Array;
  signal?: AbortSignal;
  terminal?: boolean;
}

/** Canary and soak would make every test wait, and a wrapped sentence is hard to match. To get the product's own default, set the variable to `undefined`. */
export const defaultEnv: NodeJS.ProcessEnv = { RESTAMP_CANARY: "0", RESTAMP_SOAK: "0s", COLUMNS: "1000" };

/** Log lines without the time that they start with. */
const timeless = (text: string) => text.replace(/^\d{4}-\d\d-\d\dT[\d:.]+Z (?=\w+: )/gm, "");

/** Starts a command line in this process. `output` grows as it runs. */
export function start(args: string[], options: RunOptions = {}) {
  const { env = {}, cwd = process.cwd(), stdin = "", signal = new AbortController().signal, terminal } = options;
  const output = { stdout: "", stderr: "" };
  const stream = (name: keyof typeof output) => ({
    isTTY: terminal,
    write: (text: string | Uint8Array) =>
      (output[name] += (name === "stderr" ? timeless : String)(Buffer.from(text).toString())),
  });
  const io = { env: { ...defaultEnv, ...env }, cwd, signal, stdout: stream("stdout"), stderr: stream("stderr") };
  const done = main(args, { ...io, stdin: () => Readable.from([Buffer.from(stdin)]) });
  return { output, done: done.then((code): Result => ({ code, ...output })) };
}

export function restamp(args: string[], options?: RunOptions): Promise<Result> {
  return start(args, options).done;
}

/** Starts the bundle as a process of its own, for tests of signals, pipes and packaging. */
export function spawnRestamp(bin: string, args: string[], { env = {}, cwd }: RunOptions = {}) {
  const child = spawn(process.execPath, [bin, ...args], {
    env: { ...defaultEnv, ...env },
    cwd,
    stdio: ["ignore", "pipe", "pipe"],
  });
  const output = { stdout: "", stderr: "" };
  child.stdout.on("data", (chunk) => (output.stdout += chunk));
  child.stderr.on("data", (chunk) => (output.stderr = timeless(output.stderr + chunk)));
  const done = new Promise<Result>((resolve) => child.on("close", (code) => resolve({ code, ...output })));
  return { child, output, done };
}

export interface Row {
  kind: string;
  namespace: string;
  name: string;
  outcome: string;
  reason: string;
  changed: string[];
}

export interface Report extends Result {
  workloads: Row[];
  summary: Record<string, number>;
  /** Each workload's outcome, by name. */
  outcomes: Record<string, string>;
  row(name: string): Row;
}

export function reportOf(result: Result): Report {
  if (result.stdout === "") throw new Error(`restamp exited with ${result.code} and no report: ${result.stderr}`);
  const { workloads, summary } = JSON.parse(result.stdout) as Pick<Report, "workloads" | "summary">;
  const outcomes = Object.fromEntries(workloads.map(({ name, outcome }) => [name, outcome]));
  return { ...result, workloads, summary, outcomes, row: (name) => workloads.find((row) => row.name === name)! };
}

/** The arguments of a pass over one sandbox that does not wait for quiet. Later ones win, and `-n` adds. */
export function passArgs({ name, kubeconfig }: { name: string; kubeconfig: string }): string[] {
  return ["reconcile", "--kubeconfig", kubeconfig, "-n", name, "--settle", "0s", "--output", "json"];
}

/** It trusts no mark, since a watch takes a second or two to get past the writes of other tests. */
export async function reconcile(ns: { name: string; kubeconfig: string }, ...args: string[]): Promise<Report> {
  return reportOf(await restamp([...passArgs(ns), "--watch=false", ...args]));
}
