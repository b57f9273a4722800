import { expect } from "vitest";
import type { Sandbox } from "../support/namespace.ts";
import { configMap } from "../support/objects.ts";
import { app, untilSeen } from "./support/app.ts";
import { type Cli, test } from "./support/fixtures.ts";

const settings = (value: string, immutable?: boolean) => ({ ...configMap("app", { value }), immutable });

async function adopt(ns: Sandbox, cli: Cli, immutable?: boolean) {
  await ns.apply(settings("1", immutable), app("web"));
  await untilSeen(ns, "web", ["1"]);
  expect((await cli.reconcile()).outcomes).toEqual({ web: "adopted" });
  await ns.nextSecond();
}

async function restartByHand(ns: Sandbox) {
  await ns.nextSecond();
  await ns.kubectl(["rollout", "restart", "deployment/web"]);
  await ns.kubectl(["rollout", "status", "deployment/web"]);
  await ns.nextSecond();
}

const replace = (ns: Sandbox, object: object) =>
  ns.kubectl(["replace", "--force", "--filename=-"], { input: JSON.stringify(object) });

test.for([
  { successor: "an immutable one", immutable: true, seen: false, says: "1 pod still on the old" },
  { successor: "a mutable one, after a pass", immutable: false, seen: true, says: "1 pod still on the old" },
  { successor: "a mutable one, with no pass", immutable: false, seen: false, says: "suspected" },
])("a ConfigMap that turns immutable and is replaced by $successor", async ({ immutable, seen, says }, { ns, cli }) => {
  await adopt(ns, cli);
  await ns.apply(settings("1", true));
  await restartByHand(ns);
  if (seen) await cli.reconcile();
  await replace(ns, settings("2", immutable));

  await cli.reconcile(["--wait"]);
  await untilSeen(ns, "web", ["1"]);
  expect((await cli.reconcile()).row("web")).toMatchObject({
    outcome: "stale",
    reason: expect.stringMatching(`^${says}.*--replicas=0`),
  });
});

test("a pod that someone else restarted after the replacement is not taken to have the new value", async ({
  ns,
  cli,
}) => {
  await adopt(ns, cli, true);
  await replace(ns, settings("2", true));
  await restartByHand(ns);
  await untilSeen(ns, "web", ["1"]);
  for (let pass = 0; pass < 2; pass++) expect((await cli.reconcile()).outcomes).toEqual({ web: "stale" });
});
