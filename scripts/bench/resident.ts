import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { readFile, rm } from "node:fs/promises";
import { onExit } from "signal-exit";
import { freePorts } from "../../test/support/control-plane/processes.ts";
import { eventually } from "../../test/support/eventually.ts";
import { environmentFor, type Programs } from "./measure.ts";
import type { Site } from "./site.ts";
import { type Usage, usageOf } from "./usage.ts";

export const shippedLimitMiB = 512;

export function passesIn(metrics: string): number {
  return Number(/^restamp_passes_total\{result="success"\} (\d+)/m.exec(metrics)![1]);
}

/** A program that runs until it is stopped. */
export class Resident {
  readonly startedAt = performance.now();
  protected readonly child: ChildProcess;
  readonly #closed: Promise<unknown>;

  constructor(program: string, args: string[], env: NodeJS.ProcessEnv) {
    this.child = spawn(program, args, { env, stdio: "ignore" });
    const cancel = onExit(() => void this.child.kill("SIGKILL"));
    this.#closed = once(this.child, "close").finally(cancel);
  }

  usage(): Usage {
    return usageOf(this.child.pid!);
  }

  async stop(): Promise<void> {
    this.child.kill();
    await this.#closed;
  }
}

/** `restamp run`, once its first pass is over. */
export class Loop extends Resident {
  static async start(site: Site, programs: Programs, flags: string[]): Promise<Loop> {
    const address = `127.0.0.1:${(await freePorts(1))[0]}`;
    const args = ["--expose-gc", "--import", programs.probe, programs.restamp, "run", "--metrics-addr", address];
    const loop = new Loop([...args, ...flags], environmentFor(site, programs), address);
    const hasPassed = async (): Promise<void> => {
      if ((await loop.passes()) === 0) throw new Error("restamp run has made no pass");
    };
    // On the largest fleet, filling the cache can take more than a minute.
    await eventually(hasPassed, { timeout: 600_000 });
    return loop;
  }

  private constructor(
    args: string[],
    private readonly env: { BENCH_PROBE: string },
    private readonly address: string,
  ) {
    super(process.execPath, args, env);
  }

  async passes(): Promise<number> {
    return passesIn(await (await fetch(`http://${this.address}/metrics`)).text());
  }

  /** What survives a full garbage collection. Resident memory depends on when the collector runs, and hides a slow leak. */
  async liveMiB(): Promise<number> {
    await rm(this.env.BENCH_PROBE, { force: true });
    this.child.kill("SIGUSR2");
    return eventually(async () => JSON.parse(await readFile(this.env.BENCH_PROBE, "utf8")).liveMiB);
  }
}
