import { expect, inject } from "vitest";
import { startControlPlane } from "../../support/control-plane/start.ts";
import { definition } from "../../support/objects.ts";
import { eventually, Sandbox } from "../../support/sandbox.ts";
import { app, tokenOf, web } from "../../support/scenario.ts";
import { loopArgs, test } from "./running.ts";

test("the loop outlives a restart of the API server, watches again, and finds a CRD that comes later", async ({
  run,
  onTestFinished,
}) => {
  const plane = await startControlPlane({ binaries: inject("binaries"), controllers: false, kubelet: false });
  onTestFinished(() => plane.stop());
  const ns = await Sandbox.create(plane.cluster);
  await ns.apply(app("1"), web());
  const loop = await run([...loopArgs(ns), "--trust-pod-age=false"]);
  await loop.ready();

  await plane.restartApiServer(async () => expect((await loop.get("/healthz")).status).toBe(200));

  for (const count of [1, 2]) {
    await eventually(() => ns.apply(app(`after ${count}`)));
    await eventually(async () => expect(await tokenOf(ns)).toMatch(new RegExp(`-${count}$`)));
  }
  expect((await loop.stop()).code).toBe(0);

  const ticking = await run([
    ...loopArgs(ns),
    "--trust-pod-age=false",
    "--schedule",
    "* * * * * *",
    "--is-Argo-Rollouts",
  ]);
  await ticking.ready();
  await ns.apply(definition("argoproj.io/v1alpha1", "Rollout"));
  const rollout = { ...web(), apiVersion: "argoproj.io/v1alpha1", kind: "Rollout" };
  await eventually(() => ns.apply(rollout));
  await eventually(async () =>
    expect((await ns.get("Rollout", "web")).metadata.annotations).toHaveProperty(["restamp.io/stamp"]),
  );
});
