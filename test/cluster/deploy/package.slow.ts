import { expect } from "vitest";
import { passWithPackageFrom } from "../../support/package.ts";
import { test } from "../../support/sandbox.ts";

test("the package from npm pack runs a pass from outside the checkout", async ({ ns }) => {
  expect(await passWithPackageFrom("npm pack", ns)).toEqual({ adopted: 1 });
});
