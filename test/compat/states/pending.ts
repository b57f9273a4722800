import { expect } from "vitest";
import { to } from "../../support/proxy.ts";
import { eventually } from "../../support/sandbox.ts";
import { rollouts } from "../../support/scenario.ts";
import type { State, States } from "./state.ts";
import { closedWindow, db, expectOneRollout, expectPass, openWindow, restartsOnce } from "./steps.ts";

const waitsForWindow: State = {
  flags: [closedWindow],
  outcomes: { web: "deferred" },
  carryOn: (install) => restartsOnce(install, openWindow),
};

/** Restarts that wait for a window, the budget or a person. */
export const pending: States = {
  "pending until the window opens": waitsForWindow,
  "pending for more sources than the stamp can name": waitsForWindow,
  "pending since first sight": waitsForWindow,
  "pending since first sight, and changed again": waitsForWindow,
  "deferred by the budget": {
    flags: ["--max-rollouts=1"],
    outcomes: { api: "current", web: "deferred" },
    async carryOn(install) {
      await expectOneRollout(install, ["api"]);
      await expectOneRollout(install, ["web"]);
    },
  },
  frozen: {
    outcomes: { web: "deferred" },
    async carryOn(install) {
      const lifted = [{ reason: "the sale", by: "admin", until: expect.any(String) }];
      expect(await install.command("unfreeze")).toMatchObject({ lifted });
      await restartsOnce(install);
    },
  },
  "held with a changed Secret": {
    outcomes: { web: "deferred" },
    async carryOn(install) {
      await install.command("approve", "deploy/web", "-n", install.ns.name);
      await restartsOnce(install);
    },
  },
  "a changed Secret approved past a hold and a freeze": {
    outcomes: { api: "deferred", web: "restarted" },
    isDue: true,
    async carryOn(install) {
      await expectOneRollout(install);
      await install.ns.apply(db("third"));
      await expectPass(install, { api: "deferred", web: "deferred" });
      expect(await rollouts(install.ns, "api")).toBe(1);
    },
  },
  "a changed Secret approved past a freeze, and one of two pods evicted": {
    flags: ["--reload-strategy=evict"],
    outcomes: { web: "current" },
    async carryOn(install) {
      const { ns } = install;
      await ns.kubelet.release();
      await eventually(async () => expect((await ns.get("StatefulSet", "web")).status.availableReplicas).toBe(2));
      const { writes, stdout } = await install.watchedPass();
      expect(writes.filter(to("POST", "/eviction")), stdout).toHaveLength(1);
    },
  },
  "a changed Secret approved, and waiting for its window": waitsForWindow,
};
