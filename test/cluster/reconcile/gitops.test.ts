import { describe, expect } from "vitest";
import type { KubeObject } from "../../support/objects.ts";
import { reconcile } from "../../support/restamp.ts";
import { type Sandbox, test } from "../../support/sandbox.ts";
import { adopt, app, rollouts, running, stampOf, tokenOf, web } from "../../support/scenario.ts";

type Sync = (ns: Sandbox, ...objects: KubeObject[]) => Promise<unknown>;

const kubectl =
  (verb: string): Sync =>
  (ns, ...items) =>
    ns.kubectl([verb, "--validate=false", "-f", "-"], {
      input: JSON.stringify({ apiVersion: "v1", kind: "List", items }),
    });

const syncs: Record<string, Sync> = {
  "a server-side apply as argocd-controller": (ns, ...objects) => ns.applyAs("argocd-controller", ...objects),
  "a server-side apply as kustomize-controller": (ns, ...objects) => ns.applyAs("kustomize-controller", ...objects),
  "a client-side apply": kubectl("apply"),
};

test.for(Object.keys(syncs))("%s leaves stamp and token in place, with no second rollout", async (name, { ns }) => {
  const sync = syncs[name]!;
  await sync(ns, app("1"), web());
  await ns.rolledOut("Deployment", "web");
  await reconcile(ns);
  await sync(ns, app("2"), web());
  expect((await reconcile(ns, "--wait")).outcomes).toEqual({ web: "restarted" });
  const before = [await stampOf(ns), await tokenOf(ns)];

  await sync(ns, app("2"), web({ labels: { synced: "again" } }));

  expect([await stampOf(ns), await tokenOf(ns)]).toEqual(before);
  expect((await reconcile(ns)).outcomes).toEqual({ web: "current" });
  expect([await rollouts(ns), await running(ns)]).toEqual([2, ["2"]]);
});

describe.for(["Deployment", "StatefulSet"] as const)("after kubectl replace wipes the stamp of a %s", (kind) => {
  const replace = kubectl("replace");
  const manifest = web({}, kind);

  async function restartOnce(ns: Sandbox): Promise<void> {
    await ns.apply(app("2"));
    expect((await reconcile(ns, "--wait")).outcomes).toEqual({ web: "restarted" });
  }

  async function expectNoRestart(ns: Sandbox, value: string): Promise<void> {
    await ns.rolledOut(kind, "web");
    expect(await stampOf(ns, "web", kind)).toBeUndefined();
    expect((await reconcile(ns)).outcomes.web).toMatch(/^(adopted|restamped)$/);
    expect((await reconcile(ns)).outcomes).toEqual({ web: "current" });
    expect([await tokenOf(ns, "web", kind), await running(ns)]).toEqual([undefined, [value]]);
  }

  test("a sync that changed no config causes no restart, though it also removed the token", async ({ ns }) => {
    await adopt(ns, [app("1"), manifest]);
    await restartOnce(ns);
    await replace(ns, app("2"), manifest);
    await expectNoRestart(ns, "2");
  });

  test("a sync that changed the config and replaced the pods needs no restart", async ({ ns }) => {
    await adopt(ns, [app("1"), manifest]);
    await restartOnce(ns);
    await ns.nextSecond();
    await replace(ns, app("3"), manifest);
    await expectNoRestart(ns, "3");
  });

  test("a sync that changed the config and left old pods running gets one restart", async ({ ns }) => {
    await adopt(ns, [app("1"), manifest]);
    await ns.nextSecond();
    await replace(ns, app("2"), manifest);
    expect((await reconcile(ns, "--wait")).outcomes).toEqual({ web: "restarted" });
    expect([await rollouts(ns, "web", kind), await running(ns)]).toEqual([2, ["2"]]);
  });
});
