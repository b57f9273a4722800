import { defineConfig } from "vitest/config";
import { root } from "./harness/target.ts";

// The timeouts only end a test that hangs.
const shared = { isolate: false, testTimeout: 480_000, hookTimeout: 180_000 };

export default defineConfig({
  test: {
    root,
    globalSetup: "test/support/setup/bundle.ts",
    maxWorkers: 3,
    reporters: "verbose",
    projects: [
      {
        test: {
          ...shared,
          name: "e2e",
          include: ["test/e2e/*.test.ts"],
          setupFiles: "test/support/setup/concurrent.ts",
          maxConcurrency: 4,
        },
      },
      {
        // An install that sees the whole cluster would restart the other tests' workloads, so these come last.
        test: {
          ...shared,
          name: "alone",
          include: ["test/e2e/alone/*.test.ts"],
          fileParallelism: false,
          sequence: { groupOrder: 1 },
        },
      },
    ],
  },
});
