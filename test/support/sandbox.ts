import { inject, test as base } from "vitest";
import { Sandbox } from "./namespace.ts";

export { eventually } from "./eventually.ts";
export { Sandbox };

/**
 * `ns` is a fresh namespace on the shared control plane. It is left behind, because deleting one costs more requests
 * than most tests make. For tables use `test.for`: `test.each` has no fixtures.
 */
export const test = base.extend<{ ns: Sandbox }>({
  // eslint-disable-next-line no-empty-pattern -- vitest reads a fixture's dependencies from this pattern
  ns: async ({}, use) => use(await Sandbox.create(inject("cluster"))),
});
