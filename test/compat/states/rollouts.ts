import { expect } from "vitest";
import { to } from "../../support/proxy.ts";
import { rollouts as countRollouts, running } from "../../support/scenario.ts";
import type { Install } from "../install.ts";
import type { States } from "./state.ts";
import { expectOneRollout } from "./steps.ts";

/** The repository starts with the release's commit, so any further one is a second restart. */
async function syncRollsOnce(install: Install): Promise<void> {
  await install.git.sync();
  await expectOneRollout(install);
  expect(await install.git.commits()).toEqual([]);
}

/** Restarts that are under way by each strategy, and those that left old pods behind. */
export const rollouts: States = {
  "committed to Git": { outcomes: { web: "deferred" }, carryOn: syncRollsOnce },
  "committed to Git at first sight": { outcomes: { web: "deferred" }, carryOn: syncRollsOnce },
  "a changed Secret committed to Git": { outcomes: { web: "deferred" }, carryOn: syncRollsOnce },
  "rolling out from Git": { outcomes: { web: "current" }, carryOn: syncRollsOnce },
  "rolling out by a variable": {
    flags: ["--reload-strategy=env-vars"],
    outcomes: { web: "current" },
    carryOn: (install) => expectOneRollout(install),
  },
  "one of two pods evicted": {
    flags: ["--reload-strategy=evict"],
    outcomes: { web: "current" },
    async carryOn(install) {
      await install.ns.kubelet.release();
      expect((await install.watchedPass("--wait")).code).toBe(0);
      expect(await running(install.ns)).toEqual(["B", "B"]);
      expect(install.proxy.requests.filter(to("POST", "/eviction"))).toHaveLength(1);
    },
  },
  "told to a webhook": {
    // The proxy is no receiver, so a second notice would give the outcome `failed`.
    prepare: ({ flags, proxy }) => flags.push(`--webhook-url=${proxy.server}/hook`),
    outcomes: { web: "current" },
  },
  "a reload sent, and not yet done": {
    flags: ["--allow-reload=http"],
    downtime: 60_000,
    outcomes: { web: "reloaded" },
    isDue: true,
    async carryOn({ ns, proxy }) {
      expect(proxy.requests.filter(({ path }) => /\/(exec|proxy|eviction)\b/.test(path))).toEqual([]);
      expect((await ns.pods("web"))[0]!.metadata.annotations["restamp.io/reload"]).toContain(" done ");
      expect(await countRollouts(ns)).toBe(1);
    },
  },
  "past its progress deadline": { outcomes: { web: "stale" } },
  "pods known to be stale": { outcomes: { web: "stale" } },
  "pods known to run an old Secret": { outcomes: { web: "stale" } },
  "pods suspected to be stale": { outcomes: { web: "stale" } },
};
