import { rm, writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { build, type Plugin } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));
// Tests build into a fresh folder of their own, which they name.
const outdir = process.argv[2];

/** KubeConfig imports the index of a generated client. Told that loading it does nothing, esbuild drops its models. */
const withoutUnusedModels: Plugin = {
  name: "without-unused-models",
  setup(build) {
    build.onResolve({ filter: /^\./ }, ({ path, resolveDir }) => {
      const file = resolve(resolveDir, path);
      return /client-node[\\/]dist[\\/]gen[\\/].*\.js$/.test(file) ? { path: file, sideEffects: false } : undefined;
    });
  },
};

if (outdir === undefined) await rm(`${root}dist`, { recursive: true, force: true });
await build({
  absWorkingDir: root,
  entryPoints: { restamp: "src/restamp.ts" },
  outdir: outdir ?? "dist",
  bundle: true,
  // Each command is a chunk of its own, so `--version` never parses the Kubernetes client.
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  alias: {
    // Its build for Node prints what it parses, Secrets included, when LOG_TOKENS or LOG_STREAM is set.
    yaml: "./node_modules/yaml/browser/index.js",
    // Its main build hides its own files from a bundler.
    "jsonc-parser": "./node_modules/jsonc-parser/lib/esm/main.js",
    // node-fetch wants only `URL` from it, and it loads a module that newer Nodes warn about.
    "whatwg-url": "node:url",
  },
  minifySyntax: true,
  minifyWhitespace: true,
  // CommonJS dependencies load Node's own modules with `require`, which an ES module lacks.
  banner: {
    js: 'import { createRequire as __require_ } from "node:module"; const require = __require_(import.meta.url);',
  },
  plugins: [withoutUnusedModels],
  logLevel: "warning",
});
await writeFile(resolve(root, outdir ?? "dist", "package.json"), '{ "type": "module" }\n');
