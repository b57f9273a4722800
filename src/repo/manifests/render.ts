import { execFile } from "node:child_process";
import { sep } from "node:path";
import { childEnvironment, type Process, withoutUser } from "../git/process.ts";
import { tooLarge } from "./files.ts";
import type { Manifest, Manifests, Scope } from "./manifest.ts";
import { limits, ManifestError } from "./syntax.ts";

export interface Tools extends Process {
  kustomizeArgs: readonly string[];
}

/** A folder did not build. */
export class RenderError extends Error {}

/** Something that cannot be rendered here, though it may be sound: a chart out of reach, a plugin, a cluster's data. */
export class Unavailable extends RenderError {}

/** A program is missing or did not finish, which says nothing about the folder. */
export class ToolError extends RenderError {}

class NotInstalled extends ToolError {}

/** Long enough to fetch a remote base. It stops a build that waits for a host that never answers. */
const deadlineSeconds = 120;

/** The objects of one build. If it fails there are none, and `found` says why. */
export async function renderInto(
  found: Manifests,
  { base }: Scope,
  where: string,
  render: () => Promise<Manifest[]>,
): Promise<Manifest[]> {
  try {
    return await render();
  } catch (error) {
    if (!(error instanceof RenderError || error instanceof ManifestError)) throw error;
    found.unread.push({ where, state: "failed", reason: clipped(error.message.replaceAll(base + sep, "")) });
    return [];
  }
}

/** A tool's error has its subject at the start and its cause at the end. */
export function clipped(message: string): string {
  return message.length > 400 ? `${message.slice(0, 150)} … ${message.slice(-250)}` : message;
}

export async function kustomize(folder: string, tools: Tools): Promise<string> {
  const args = [...tools.kustomizeArgs, folder];
  for (const [program, command] of [
    ["kustomize", "build"],
    ["kubectl", "kustomize"],
  ] as const) {
    try {
      return await run(program, [command, ...args], tools);
    } catch (error) {
      if (!(error instanceof NotInstalled)) throw error;
    }
  }
  throw new ToolError("neither kustomize nor kubectl is on PATH");
}

export function run(program: string, args: string[], { env, signal }: Process): Promise<string> {
  const options = { env: childEnvironment(env), maxBuffer: limits.fileBytes, timeout: deadlineSeconds * 1000 };
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { ...options, signal, killSignal: "SIGKILL" }, (error, stdout, stderr) => {
      if (!error) resolve(stdout);
      else if (signal?.aborted) reject(signal.reason as Error);
      else if (error.code === "ENOENT") reject(new NotInstalled(`${program} is not on PATH`));
      else if (error.code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER") reject(new ToolError(`the output is ${tooLarge}`));
      else if (error.killed) reject(new ToolError(`${program} did not finish in ${deadlineSeconds} s`));
      else reject(new RenderError(`${program}: ${causeIn(stderr) || `exit code ${error.code ?? error.signal}`}`));
    });
    child.stdin?.on("error", () => undefined).end();
  });
}

/**
 * Shortens an error of kustomize or helm. Kustomize repeats itself, and both programs quote their input, which may
 * be a Secret, so the message is cut where a quotation may start.
 */
function causeIn(stderr: string): string {
  const output = stderr.replace(/ with config: `\n.*\n`: /s, ": ");
  if (output.includes("must specify --enable-helm"))
    return "it has helmCharts, which need --kustomize-arg=--enable-helm";
  const repeated = /mapping key "[^"]*" already defined at line \d+/.exec(output);
  if (repeated) return repeated[0];
  const line = /^error: (.*)/im.exec(output)?.[1] ?? output.trim().split("\n")[0] ?? "";
  return withoutUser(line)
    .replace(/(accumulating (resources|components): |accumulation err='|recursed accumulation of path '[^']*': )+/g, "")
    .replace(/accumulating resources from '[^']*': (read [^']*: is a directory|'[^']*' must resolve to a file)': /g, "")
    .replace(/Get "http.*: fatal: /, "")
    .replace(/': must build at directory.*|evalsymlink failure on '[^']*' : lstat /g, "")
    .replace(
      /(`|\{|map\[|\[patch|invalid literal source|line \[|literal sources|unknown anchor|failed parsing --set[\w-]* data).*/,
      "$1…",
    )
    .replace(/".*" is not a valid key name/, "a line is not a valid key name");
}
