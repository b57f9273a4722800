import { existsSync, mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import type { TestProject } from "vitest/node";
import { cacheDirectory } from "../support/control-plane/binaries/cache.ts";
import { run } from "../support/control-plane/processes.ts";
import { scratchDirectory } from "../support/control-plane/scratch.ts";

const commit = "c4b9fa0";
// The output of `git archive c4b9fa0 src package.json package-lock.json`, kept because a shallow clone lacks that commit.
const archive = fileURLToPath(new URL("fixtures/first-release.tar.gz", import.meta.url));

declare module "vitest" {
  interface ProvidedContext {
    /** The path of the first release's bundle. */
    firstRelease: string;
  }
}

/** Builds the first release once, and keeps it in the user's cache. */
export async function setup(project: TestProject): Promise<void> {
  const cache = cacheDirectory(process.env);
  const bundle = join(cache, `restamp-${commit}.mjs`);
  if (!existsSync(bundle)) {
    mkdirSync(cache, { recursive: true });
    const staging = scratchDirectory("release-", cache);
    try {
      // A rename is atomic, so a concurrent run never loads half a bundle.
      renameSync(await buildIn(staging.path), bundle);
    } finally {
      staging.remove();
    }
  }
  project.provide("firstRelease", bundle);
}

async function buildIn(directory: string): Promise<string> {
  const outfile = join(directory, "restamp.mjs");
  await run("tar", ["-xzf", archive], { cwd: directory });
  // The release gets its own dependencies. With today's, a library that hashes differently would change both sides.
  const install = ["ci", "--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"];
  await run("npm", install, { cwd: directory });
  await build({
    absWorkingDir: directory,
    entryPoints: ["src/cli/main.ts"],
    outfile,
    bundle: true,
    format: "esm",
    platform: "node",
    minify: true,
    keepNames: true,
    // The aliases and the banner are those of the release's own build script.
    alias: { yaml: "./node_modules/yaml/browser/index.js", "whatwg-url": "node:url" },
    banner: {
      js: 'import { createRequire as __require_ } from "node:module"; const require = __require_(import.meta.url);',
    },
    logLevel: "error",
  });
  return outfile;
}
