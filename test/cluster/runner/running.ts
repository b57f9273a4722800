import { expect } from "vitest";
import { test as base } from "../../support/client.ts";
import { start } from "../../support/restamp.ts";
import { eventually } from "../../support/sandbox.ts";

/** The first minute of a leap day, so that no pass in a test comes from the schedule. */
const hardlyEver = "0 0 29 2 *";

/** The sum of a metric's samples whose labels include all of `labels`, such as `kind="Deployment"`. */
export function sample(text: string, name: string, ...labels: string[]): number | undefined {
  const lines = text.split("\n").filter((line) => line.split(/[{ ]/)[0] === name);
  const values = lines.filter((line) => labels.every((label) => line.includes(label)));
  return values.length > 0 ? values.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0) : undefined;
}

export function loopArgs({ name, kubeconfig }: { name: string; kubeconfig: string }): string[] {
  const quiet = ["--settle", "0s", "--schedule", hardlyEver, "--metrics-addr", "127.0.0.1:0"];
  return ["run", "--kubeconfig", kubeconfig, "-n", name, ...quiet];
}

async function startLoop(args: string[], env: NodeJS.ProcessEnv | undefined, stopper: AbortController) {
  const { output, done } = start(args, { env, signal: stopper.signal });
  const port = await eventually(() => /on port (\d+)/.exec(output.stderr)![1]);
  const get = (path: string) => fetch(`http://127.0.0.1:${port}${path}`);
  const metric = async (name: string, ...labels: string[]) =>
    sample(await (await get("/metrics")).text(), name, ...labels);
  return {
    output,
    get,
    metric,
    passes: () => metric("restamp_passes_total"),
    ready: () => eventually(async () => expect((await get("/readyz")).status).toBe(200)),
    logged: (text: string) => eventually(() => expect(output.stderr).toContain(text)),
    stop: () => (stopper.abort(), done),
  };
}

export type Loop = Awaited<ReturnType<typeof startLoop>>;

/** `run` starts a loop in this process, which ends with the test. */
export const test = base.extend<{ run(args: string[], env?: NodeJS.ProcessEnv): Promise<Loop> }>({
  // eslint-disable-next-line no-empty-pattern -- vitest reads a fixture's dependencies from this pattern
  run: async ({}, use) => {
    const loops: Loop[] = [];
    await use(async (args, env) => {
      const loop = await startLoop(args, env, new AbortController());
      loops.push(loop);
      return loop;
    });
    await Promise.all(loops.map((loop) => loop.stop()));
  },
});
