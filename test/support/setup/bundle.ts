import { join } from "node:path";
import type { TestProject } from "vitest/node";
import { run } from "../control-plane/processes.ts";
import { scratchDirectory } from "../control-plane/scratch.ts";

declare module "vitest" {
  interface ProvidedContext {
    /** The path of the bundled `restamp.js`. */
    bin: string;
  }
}

/** Builds outside `dist/`, which a build or another test run could empty at any moment. */
export async function setup(project: TestProject): Promise<() => void> {
  const outdir = scratchDirectory("restamp-bundle-");
  const build = (): Promise<string> =>
    run(process.execPath, ["--import", "tsx", "scripts/build.ts", outdir.path], { cwd: project.config.root });
  await build();
  project.onTestsRerun(async () => void (await build()));
  project.provide("bin", join(outdir.path, "restamp.js"));
  return outdir.remove;
}
