import fc from "fast-check";
import { expect } from "vitest";
import { histories } from "../../simulation/history.ts";
import { checkPromises } from "../../simulation/oracle/oracle.ts";
import { play } from "../../simulation/play.ts";
import { realWorld } from "../../simulation/real-world.ts";
import { test } from "../../support/client.ts";
import { runs } from "../../support/property-runs.ts";

// These samples check the simulation against a real control plane. They are not shrunk, which would take minutes.
const eventful = histories(10).filter(({ steps }) => steps.length >= 7);
// With the default timeout, a stuck rollout would be reported only after ten minutes.
const impatient = eventful.map((history) => ({ ...history, flags: [...history.flags, "--rollout-timeout=1s"] }));
const samples = fc.sample(fc.noBias(impatient), runs(4));

test.for(samples)("random history %$ keeps the promises on a real control plane", async (history, { ns, open }) => {
  // The oracle judges a pod by one start, so a crashed container must not come back with other config.
  await ns.kubelet.holdBackOffs();
  const timeline = await play(history, realWorld(ns, await open({ kubeconfig: ns.kubeconfig })));
  expect(() => checkPromises(timeline), JSON.stringify(history)).not.toThrow();
});
