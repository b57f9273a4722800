import { beforeAll, expect } from "vitest";
import { test } from "../../support/client.ts";
import { app } from "../../support/scenario.ts";
import { adoptPinned, consumer, installPolicy, pinned } from "./pinned.ts";

beforeAll(installPolicy, 120_000);

test("the pass that records the end of a rollback says only once that it was rolled back", async ({ ns }) => {
  await adoptPinned(ns, [app("A"), consumer("web")]);
  await ns.apply(app("crash"));

  const { reason } = (await pinned(ns, "--soak", "10m", "--wait")).row("web");
  expect(reason.match(/it was rolled back/g)).toHaveLength(1);
});
