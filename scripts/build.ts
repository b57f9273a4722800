import { rm } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));

await rm(`${root}dist`, { recursive: true, force: true });
await build({
  absWorkingDir: root,
  entryPoints: { restamp: "src/restamp.ts" },
  outdir: "dist",
  bundle: true,
  // Each command is a chunk of its own, so `--version` never parses the Kubernetes client.
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  minifySyntax: true,
  minifyWhitespace: true,
  // CommonJS dependencies load Node's own modules with `require`, which an ES module lacks.
  banner: { js: 'import { createRequire as __require_ } from "node:module"; const require = __require_(import.meta.url);' },
  logLevel: "warning",
});
