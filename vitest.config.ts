import { defineConfig } from "vitest/config";

// Loading the source again for each file would take a fifth of the run.
const isolate = false;

// The timeouts only end a test that hangs, so they leave room for a slow and busy machine.
export default defineConfig({
  test: {
    globalSetup: "test/support/setup/binaries.ts",
    maxWorkers: 3,
    projects: [
      {
        test: {
          name: "unit",
          isolate,
          include: ["test/{unit,simulation}/**/*.test.ts"],
          testTimeout: 60_000,
          hookTimeout: 60_000,
        },
      },
      {
        test: {
          name: "cluster",
          isolate,
          include: ["test/{cluster,compat}/**/*.test.ts"],
          globalSetup: ["test/support/setup/bundle.ts", "test/support/setup/cluster.ts"],
          setupFiles: "test/support/setup/concurrent.ts",
          maxConcurrency: 8,
          testTimeout: 180_000,
          hookTimeout: 180_000,
        },
      },
    ],
  },
});
