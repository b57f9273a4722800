import { defineConfig } from "vitest/config";
import { SlowFirst } from "./test/support/setup/sequencer.ts";

// Loading the source again for each file would take a fifth of the run.
const isolate = false;

// With a larger young generation, the workers collect garbage less often.
const execArgv = ["--max-semi-space-size=64"];

// Go's servers and tools inherit this. At the default they spend much of their time collecting garbage.
process.env.GOGC ??= "400";

/** `npm run test:slow` has the costliest tests of what seldom changes, so that `npm test` stays under five minutes. */
const filesOf = (mode: string): string => (mode === "slow" ? "*.slow.ts" : "*.test.ts");

// The timeouts only end a test that hangs, so they leave room for a slow and busy machine.
export default defineConfig(({ mode }) => ({
  test: {
    globalSetup: "test/support/setup/binaries.ts",
    // More workers than cores, since many cluster tests wait for a Lease, a timeout or the next second.
    maxWorkers: 3,
    sequence: { sequencer: SlowFirst },
    projects: [
      {
        test: {
          name: "unit",
          isolate,
          execArgv,
          include: [`test/{unit,simulation}/**/${filesOf(mode)}`],
          testTimeout: 60_000,
          hookTimeout: 60_000,
        },
      },
      {
        test: {
          name: "cluster",
          isolate,
          execArgv,
          include: [`test/{cluster,compat}/**/${filesOf(mode)}`],
          globalSetup: ["test/support/setup/bundle.ts", "test/support/setup/cluster.ts"],
          setupFiles: ["test/support/setup/concurrent.ts", "test/support/setup/connections.ts"],
          maxConcurrency: 8,
          testTimeout: 180_000,
          hookTimeout: 180_000,
        },
      },
    ],
  },
}));
