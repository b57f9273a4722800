import { expect } from "vitest";
import { passWithPackageFrom } from "../support/package.ts";
import { test } from "./support/fixtures.ts";

// npm installs every development dependency to build it, which is too slow for `npm test`.
test("the package from a Git URL runs a pass from outside the checkout", async ({ ns }) => {
  expect(await passWithPackageFrom("a git+file URL", ns)).toEqual({ adopted: 1 });
});
