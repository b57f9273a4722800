export interface Output {
  write(text: string | Uint8Array): unknown;
  isTTY?: boolean;
  columns?: number;
}

/** All that a command knows of its process, so that tests can run one without spawning it. */
export interface Io {
  env: NodeJS.ProcessEnv;
  cwd: string;
  stdin: () => AsyncIterable<Uint8Array>;
  stdout: Output;
  stderr: Output;
  /** SIGTERM or SIGINT. */
  signal: AbortSignal;
}

export function isColoured({ stdout, env }: Io): boolean {
  return stdout.isTTY === true && !env.NO_COLOR && env.TERM !== "dumb";
}
