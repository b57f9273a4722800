import { existsSync, mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "esbuild";
import { cacheDirectory } from "../support/control-plane/binaries/cache.ts";
import { run } from "../support/control-plane/processes.ts";
import { scratchDirectory } from "../support/control-plane/scratch.ts";
import type { Program } from "../support/restamp.ts";

const commit = "c4b9fa0";
const root = fileURLToPath(new URL("../..", import.meta.url));

/** The first release's command line, which runs in this process. */
export const firstRelease = await load();

export const versions = [
  { name: "the first release", program: firstRelease },
  { name: "today's code", program: undefined },
];

/** The bundle is built once, and kept in the user's cache. */
async function load(): Promise<Program> {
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
  return (await import(pathToFileURL(bundle).href)).main;
}

async function buildIn(directory: string): Promise<string> {
  const [archive, outfile] = [join(directory, "source.tar"), join(directory, "restamp.mjs")];
  const files = ["src", "package.json", "package-lock.json"];
  await run("git", ["archive", `--output=${archive}`, commit, ...files], { cwd: root }).catch((cause: unknown) => {
    const advice = 'In a shallow clone, run "git fetch --unshallow".';
    throw new Error(`These tests need the first release, commit ${commit}, from Git. ${advice}`, { cause });
  });
  await run("tar", ["-xf", archive], { cwd: directory });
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
