import { expect } from "vitest";
import { configMap, secret } from "../../support/objects.ts";
import { rollouts } from "../../support/scenario.ts";
import type { State, States } from "./state.ts";
import { closedWindow, db, expectOneRollout, expectPass, openWindow, restartsOnce, rightsWithoutKey } from "./steps.ts";

const member = { labels: { plugin: "a" } };

const unseenChange: State = {
  outcomes: { web: "restarted" },
  isDue: true,
  carryOn: (install) => expectOneRollout(install),
};

/** The ways in which a stamp describes its sources. */
export const sources: States = {
  "adopted, with every sort of source entry": {
    outcomes: { web: "current" },
    async carryOn(install) {
      await install.ns.apply(secret("db", { password: "rotated", unused: "x" }));
      await restartsOnce(install);
    },
  },
  "a change that no pass has seen": unseenChange,
  "a Secret changed, which no pass has seen": unseenChange,
  "a Secret created again, which no pass has seen": {
    outcomes: { web: "current" },
    async carryOn(install) {
      await install.ns.delete("Secret", "db");
      await install.ns.apply(db("first"));
      await expectPass(install, { web: "current" });
      expect(await rollouts(install.ns)).toBe(1);
    },
  },
  "restarted and rolled out": { outcomes: { web: "current" } },
  "a rule with one digest for its many members": {
    outcomes: { web: "current" },
    async carryOn(install) {
      await install.ns.apply(configMap("a-0", { value: "B" }, member));
      await restartsOnce(install);
    },
  },
  "a rule with one digest for many Secrets": {
    outcomes: { web: "current" },
    async carryOn(install) {
      await install.ns.apply(secret("tls-0", { password: "second" }, member));
      await restartsOnce(install);
    },
  },
  "a full stamp with one digest for all ConfigMaps": { outcomes: { web: "current" } },
  "blocked by a missing source": { outcomes: { web: "blocked" } },
  "a Secret shared from another namespace": {
    outcomes: { web: "current" },
    async carryOn(install) {
      const annotations = { "restamp.io/share-with": install.ns.name };
      await install.scope[1]!.apply(db("second", { ...member, annotations }));
      await restartsOnce(install);
    },
  },
  "an install with no key": {
    flags: [closedWindow],
    rights: rightsWithoutKey,
    outcomes: { api: "current", web: "deferred" },
    async carryOn(install) {
      await expectPass(install, { api: "current", web: "restarted" }, openWindow);
      await expectOneRollout(install);
      expect(await install.ns.get("Secret", "restamp-key")).toBeUndefined();
    },
  },
};
