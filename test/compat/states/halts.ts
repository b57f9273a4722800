import { expect } from "vitest";
import { configMap } from "../../support/objects.ts";
import { app, rollouts } from "../../support/scenario.ts";
import type { States } from "./state.ts";
import {
  closedWindow,
  db,
  deleteFailedWorkload,
  expectOneRollout,
  expectPass,
  openWindow,
  restartsOnce,
  rightsWithoutKey,
} from "./steps.ts";

const canary = ["--canary=1", "--soak=10m"];
const halted = { api: "stale", web: "blocked" };

/** The value `crash` has broken `api`, and `web` has waited for it. */
export const halts: States = {
  "halted by pods that crash": {
    outcomes: halted,
    async carryOn(install) {
      await install.ns.apply(app("C"));
      // That release did not record which keys had changed, so the halt lasts until `api` has run with the correction.
      expect((await install.pass("--canary=1", "--soak=1s", "--wait")).summary).toEqual({ restarted: 2 });
      await expectOneRollout(install);
    },
  },
  "halted on a Secret": {
    outcomes: halted,
    async carryOn(install) {
      await install.ns.apply(db("first"));
      await expectPass(install, { api: "restarted", web: "current" });
      await install.ns.rolledOut("Deployment", "api");
      await expectPass(install, { api: "current", web: "current" });
      expect(await rollouts(install.ns, "web")).toBe(1);
    },
  },
  "halted on a Secret, with no key": {
    rights: rightsWithoutKey,
    outcomes: halted,
    async carryOn(install) {
      await deleteFailedWorkload(install);
      await expectPass(install, { web: "blocked" });
      await install.ns.apply(db("second"));
      await restartsOnce(install);
    },
  },
  "halted on a key of a ConfigMap": {
    flags: canary,
    outcomes: halted,
    async carryOn(install) {
      await deleteFailedWorkload(install);
      await install.ns.apply(configMap("app", { value: "crash", other: "2" }));
      await expectPass(install, { web: "blocked" });
      await install.ns.apply(configMap("app", { value: "B", other: "2" }));
      await expectPass(install, { web: "restarted" });
      await expectOneRollout(install);
    },
  },
  "halted on a Secret with a copy in another namespace": {
    flags: canary,
    outcomes: halted,
    async carryOn(install) {
      const other = install.scope[1]!;
      await deleteFailedWorkload(install);
      await expectPass(install, { web: "blocked" });
      await other.apply(db("first"));
      await expectPass(install, { web: "current" });
      expect(await rollouts(other)).toBe(1);
    },
  },
  "a halt on a Secret lifted": {
    flags: [closedWindow],
    outcomes: { api: "stale", web: "deferred" },
    async carryOn(install) {
      await expectPass(install, { api: "stale", web: "restarted" }, openWindow);
      await install.controllersCaughtUp();
      expect(await install.ns.revisions("Deployment", "web")).toHaveLength(2);
    },
  },
  "a halt on a Secret corrected": {
    flags: canary,
    // `web` is in another namespace, whose copy of the Secret still has the bad value.
    outcomes: { api: "current", web: "blocked" },
    async carryOn(install) {
      const other = install.scope[1]!;
      await other.apply(db("second"));
      await expectPass(install, { api: "current", web: "restarted" }, "--canary=0", "--soak=0s");
      expect(await rollouts(other)).toBe(2);
    },
  },
  "a history with every sort of entry": { outcomes: { api: "current", web: "current" } },
};
