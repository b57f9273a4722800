import { hostname } from "node:os";
import type { Layout } from "../report/layout.ts";

export interface Output {
  write(text: string | Uint8Array): unknown;
  isTTY?: boolean;
  columns?: number;
  rows?: number;
}

/** A command's access to its process. Tests pass their own, and so need not spawn one. */
export interface Io {
  env: NodeJS.ProcessEnv;
  cwd: string;
  stdin: () => AsyncIterable<Uint8Array>;
  stdout: Output;
  stderr: Output;
  /** Aborts on SIGTERM or SIGINT. */
  signal: AbortSignal;
}

/** A terminal that understands escapes, for colour and for redrawing. */
export function isTerminal({ stdout, env }: Io): boolean {
  return stdout.isTTY === true && env.TERM !== "dumb";
}

export function layoutOf(io: Io, { output }: { output: string }): Layout {
  return { coloured: isTerminal(io) && !io.env.NO_COLOR, width: output === "wide" ? Infinity : widthOf(io) };
}

/** How many columns a report may take. */
export function widthOf({ stdout, env }: Io): number {
  return stdout.columns || Math.max(Math.trunc(Number(env.COLUMNS)) || 0, 0) || 100;
}

export function isInPod({ env }: Io): boolean {
  return Boolean(env.KUBERNETES_SERVICE_HOST);
}

/** How this process is named in a Lease and in Events. */
export function identityOf({ env }: Io): string {
  return env.POD_NAME || hostname();
}
