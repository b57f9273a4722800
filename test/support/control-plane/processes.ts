import { type ChildProcess, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { basename, join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { onExit } from "signal-exit";

const startTimeoutMs = 120_000;

export interface RunOptions {
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  input?: string;
}

/** Runs a program to its end and returns its stdout. A failure throws, with its stderr as the message. */
export async function run(program: string, args: string[], { input, ...options }: RunOptions = {}): Promise<string> {
  const child = spawn(program, args, options);
  killOnExit(child);
  // A program may end without reading its input; its exit code tells whether that was a failure.
  child.stdin.on("error", () => {}).end(input);
  const [[code, signal], stdout, stderr] = await Promise.all([
    once(child, "close"),
    text(child.stdout),
    text(child.stderr),
  ]);
  if (code === 0) return stdout;
  throw new Error(`${basename(program)} ${args.join(" ")} ended with ${code ?? signal}: ${(stderr || stdout).trim()}`);
}

/** A server that logs to a file in `directory` and does not outlive this process. */
export class Daemon {
  private readonly child: ChildProcess;
  private readonly name: string;
  private readonly logFile: string;
  private readonly closed: Promise<void>;
  private ending: string | undefined;

  constructor(program: string, args: string[], directory: string) {
    this.name = basename(program);
    this.logFile = join(directory, `${this.name}.log`);
    const log = openSync(this.logFile, "a");
    // No other variable is inherited: etcd reads ETCD_*, and a proxy setting would take traffic off loopback.
    const env = { PATH: process.env.PATH, GOGC: process.env.GOGC };
    this.child = spawn(program, args, { cwd: directory, env, stdio: ["ignore", log, log] });
    closeSync(log);
    killOnExit(this.child);
    this.closed = new Promise((resolve) => {
      this.child.on("error", (error) => (this.ending = `could not start (${error.message})`));
      this.child.on("close", (code, signal) => {
        this.ending ??= `ended with ${code ?? signal}`;
        resolve();
      });
    });
  }

  /** Polls until `probe` resolves. Fails with the end of the log as soon as the server dies. */
  async ready(probe: () => Promise<unknown>): Promise<void> {
    const deadline = Date.now() + startTimeoutMs;
    for (;;) {
      try {
        await probe();
        return;
      } catch (cause) {
        if (this.ending !== undefined || Date.now() > deadline) {
          const tail = readFileSync(this.logFile, "utf8").trim().split("\n").slice(-15).join("\n");
          throw new Error(`${this.name} ${this.ending ?? "did not become ready"}. Its log ends:\n${tail}`, { cause });
        }
      }
      await sleep(100);
    }
  }

  /** SIGKILL, since its data is thrown away and a graceful API server waits a minute for open watches. */
  async kill(): Promise<void> {
    this.child.kill("SIGKILL");
    await this.closed;
  }
}

function killOnExit(child: ChildProcess): void {
  const cancel = onExit(() => void child.kill("SIGKILL"));
  child.once("close", cancel);
}

/**
 * Distinct free loopback ports below the ephemeral range. Port 0 would pick from that range, where any outgoing
 * connection could take the port before its server binds it, or while the server restarts.
 */
export async function freePorts(count: number): Promise<number[]> {
  const ports = new Set<number>();
  while (ports.size < count) {
    const port = randomInt(12_000, 32_000);
    const probe = createServer().listen(port, "127.0.0.1");
    try {
      await once(probe, "listening");
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "EADDRINUSE") continue;
      throw error;
    }
    await once(probe.close(), "close");
    ports.add(port);
  }
  return [...ports];
}
