import { beforeAll, expect } from "vitest";
import { test } from "../../support/client.ts";
import { eventually } from "../../support/eventually.ts";
import { app } from "../../support/scenario.ts";
import { adoptPinned, consumer, deletePods, installPolicy, pinned, untilServing } from "./pinned.ts";

beforeAll(installPolicy, 120_000);

test("a drained workload whose new pod is still starting waits for the canary", async ({ ns }) => {
  const canary = ["--canary", "1", "--soak", "10m"];
  await adoptPinned(ns, [app("A"), consumer("a"), consumer("b")]);
  await ns.apply(app("B"));
  expect((await pinned(ns, ...canary)).outcomes).toEqual({ a: "restarted", b: "deferred" });
  await ns.rolledOut("Deployment", "a");

  await ns.kubelet.holdStarts();
  await deletePods(ns, "b");
  await eventually(async () => {
    expect((await ns.get("Deployment", "b")).status.availableReplicas).toBeUndefined();
    expect(await ns.list("Pod", "app=b")).toMatchObject([{ status: { phase: "Pending" } }]);
  });
  expect((await pinned(ns, ...canary)).outcomes.b).toBe("deferred");

  await ns.kubelet.release();
  await untilServing(ns, "b", ["A"]);
});
