import { randomUUID } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { run } from "../../test/support/control-plane/processes.ts";
import { countRequests, type Site } from "./site.ts";
import type { Usage } from "./usage.ts";

export type Programs = Record<"restamp" | "floor" | "changes" | "patches" | "probe" | "directory", string>;

/** The flags of a pass that trusts no mark. */
export const readsAll = ["--watch=false"];

export interface Cost extends Usage {
  seconds: number;
  requests: number;
}

/** Bundles the product, and the programs that it is compared with, so that none pays for compiling TypeScript. */
export async function buildPrograms(directory: string): Promise<Programs> {
  const root = fileURLToPath(new URL("../..", import.meta.url));
  await run(process.execPath, ["--import", "tsx", "scripts/build.ts", directory], { cwd: root });
  const entryPoints = ["floor", "changes", "patches", "probe"].map((name) =>
    join(root, `scripts/bench/programs/${name}.ts`),
  );
  await build({ entryPoints, outdir: directory, bundle: true, format: "esm", platform: "node" });
  const built = (name: string): string => join(directory, `${name}.js`);
  return {
    directory,
    restamp: built("restamp"),
    floor: built("floor"),
    changes: built("changes"),
    patches: built("patches"),
    probe: built("probe"),
  };
}

/** Nothing is inherited, so that no variable can set an option or lead a program to another cluster. */
export function environmentFor({ kubeconfig }: Site, { directory }: Programs) {
  return { KUBECONFIG: kubeconfig, HOME: directory, BENCH_PROBE: join(directory, `${randomUUID()}.json`) };
}

/** One whole process, from its start to its exit. */
export async function measure(site: Site, programs: Programs, args: string[]): Promise<Cost & { stdout: string }> {
  const env = environmentFor(site, programs);
  const before = await countRequests(site);
  const start = performance.now();
  const stdout = await run(process.execPath, ["--import", programs.probe, ...args], { env });
  const seconds = (performance.now() - start) / 1000;
  const requests = (await countRequests(site)).all - before.all;
  return { ...JSON.parse(await readFile(env.BENCH_PROBE, "utf8")), seconds, requests, stdout };
}

/** A pass that did other work than its case describes must not be timed as if it had. */
export async function reconcile(site: Site, programs: Programs, expected: string, flags: string[] = []): Promise<Cost> {
  const cost = await measure(site, programs, [programs.restamp, "reconcile", ...flags]);
  const summary = cost.stdout.trim().split("\n").at(-1)!;
  if (!summary.endsWith(`: ${expected}`)) throw new Error(`expected ${expected}, but the pass said "${summary}"`);
  return cost;
}

export async function repeat<T>(times: number, step: (index: number) => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  for (let index = 0; index < times; index++) results.push(await step(index));
  return results;
}

export function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1]!;
}

export function median(values: number[]): number {
  return percentile(values, 0.5);
}

export function medianCost(costs: Cost[]): Cost {
  const fields = ["seconds", "cpuSeconds", "peakMiB", "residentMiB", "requests", "readMB"] as const;
  return Object.fromEntries(fields.map((field) => [field, median(costs.map((cost) => cost[field]))])) as never;
}
