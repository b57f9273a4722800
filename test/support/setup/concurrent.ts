import { vi } from "vitest";

// Cluster tests mostly wait, so they overlap. In the config file vitest 4.0 honours `sequence.concurrent` only at the
// root, where it would reach the unit tests too.
const sequence = { concurrent: true, hooks: "stack" } as const;
vi.setConfig({ sequence });
