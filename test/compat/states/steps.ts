import { expect } from "vitest";
import { secret } from "../../support/objects.ts";
import type { Report } from "../../support/restamp.ts";
import { rollouts } from "../../support/scenario.ts";
import type { Install } from "../install.ts";

export const closedWindow = "--window=0 0 29 2 *";
export const openWindow = "--window=* * * * *";

/** They do not allow creating a Secret, so the install cannot keep a key. */
export const rightsWithoutKey = [
  { apiGroups: [""], resources: ["secrets"], verbs: ["get", "list"] },
  { apiGroups: [""], resources: ["configmaps", "pods", "events"], verbs: ["*"] },
  {
    apiGroups: ["apps", "batch", "coordination.k8s.io", "events.k8s.io", "apps.openshift.io"],
    resources: ["*"],
    verbs: ["*"],
  },
];

export const db = (password: string, metadata = {}) => secret("db", { password }, metadata);

/** Whether a pass wrote a stamp again is no concern of a user's, so `restamped` counts as `current`. */
export function expectOutcomes({ outcomes, stdout }: Report, expected: Record<string, string>): void {
  const plain = Object.entries(outcomes).map(([name, outcome]) => [name, outcome.replace("restamped", "current")]);
  // The copy of a Job has a row of its own until its recreation is finished.
  const rows = plain.filter(([name, outcome]) => !(name.includes("-restamp-") && outcome === "current"));
  expect(Object.fromEntries(rows), stdout).toEqual(expected);
}

export async function expectPass(install: Install, outcomes: Record<string, string>, ...args: string[]): Promise<void> {
  expectOutcomes(await install.pass(...args), outcomes);
}

/** Lets the Deployments' pods start, and checks that each has been restarted once and is left alone from then on. */
export async function expectOneRollout(install: Install, names = ["web"]): Promise<void> {
  const { ns } = install;
  await ns.kubelet.release("starts");
  for (const name of names) await ns.rolledOut("Deployment", name);
  const { outcomes } = await install.pass();
  for (const name of names) {
    expect(outcomes[name], name).toMatch(/^(current|restamped)$/);
    expect(await rollouts(ns, name), name).toBe(2);
  }
}

export async function restartsOnce(install: Install, ...args: string[]): Promise<void> {
  await expectPass(install, { web: "restarted" }, ...args);
  await expectOneRollout(install);
}

/** Takes away what may have been the only other trace of a halt: the stamp and the pods of the workload that failed. */
export async function deleteFailedWorkload({ ns }: Install): Promise<void> {
  await ns.delete("Deployment", "api");
}
