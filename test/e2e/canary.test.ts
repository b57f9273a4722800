import { describe, expect } from "vitest";
import type { Sandbox } from "../support/namespace.ts";
import { configMap } from "../support/objects.ts";
import { reportOf } from "../support/restamp.ts";
import { app, seen, untilSeen } from "./support/app.ts";
import { type Cli, eventually, test } from "./support/fixtures.ts";

const settings = (value: string) => configMap("app", { value });

/** Runs each kubectl command in a row's reason, and calls `between` after all but the last. */
async function follow(ns: Sandbox, reason: string, between = async () => {}) {
  const commands = [...reason.matchAll(/kubectl ([\w =/-]+)/g)].map((match) => match[1]!.trim().split(" "));
  expect(commands, reason).not.toEqual([]);
  for (const [index, args] of commands.entries()) {
    if (index > 0) await between();
    await ns.kubectl(args);
  }
}

test("by default, a value that crashes after 12 s breaks one of eight, and the fix restarts each once", async ({
  ns,
  cli,
}) => {
  const names = [..."abcdefgh"];
  const env = { RESTAMP_CANARY: undefined, RESTAMP_SOAK: undefined };
  const restamp = async (...args: string[]) =>
    reportOf(await cli.start([...args, "-n", ns.name, "--output", "json"], { env }).done);
  const allSee = (values: string[]) => Promise.all(names.map((name, index) => untilSeen(ns, name, [values[index]!])));
  const rollouts = () => Promise.all(names.map(async (name) => (await ns.revisions("Deployment", name)).length - 1));
  await ns.apply(settings("1"), ...names.map((name) => app(name)));
  await allSee([..."11111111"]);
  await Promise.all(names.map((name) => ns.rolledOut("Deployment", name)));
  expect((await restamp("reconcile")).summary).toEqual({ adopted: 8 });

  await ns.apply(settings("crash-after-12s"));
  const bad = await restamp("reconcile", "--wait");
  expect(bad).toMatchObject({ code: 1, summary: { restarted: 1, blocked: 7 } });
  expect(bad.row("h").reason).toMatch(/ConfigMap\/app \(key value\).*Deployment\/a failed.*exited with code 1/);
  // The canary is Ready again between its crashes, which must not lift the halt.
  await allSee(["crash-after-12s", ..."1111111"]);
  expect((await restamp("reconcile")).summary.blocked).toBe(7);
  expect((await restamp("status", "--strict")).code).toBe(1);
  expect(await rollouts()).toEqual([1, 0, 0, 0, 0, 0, 0, 0]);

  await ns.apply(settings("2"));
  const fixed = await restamp("reconcile", "--wait");
  expect(fixed, fixed.stdout + fixed.stderr).toMatchObject({ code: 0, summary: { restarted: 8 } });
  await allSee([..."22222222"]);
  expect(await rollouts()).toEqual([2, 1, 1, 1, 1, 1, 1, 1]);
  expect((await restamp("status", "--strict")).code).toBe(0);
});

describe("a StatefulSet whose pod a bad value left unready", () => {
  async function breakAndCorrect(ns: Sandbox, cli: Cli) {
    await ns.apply(settings("1"), app("db", { kind: "StatefulSet", probe: true }));
    await untilSeen(ns, "db", ["1"]);
    await ns.rolledOut("StatefulSet", "db");
    expect((await cli.reconcile()).outcomes).toEqual({ db: "adopted" });
    await ns.apply(settings("never-ready"));
    expect((await cli.reconcile()).outcomes).toEqual({ db: "restarted" });
    await eventually(async () => expect(await seen(ns, "db")).toEqual(["never-ready"]));
    const impatient = ["--rollout-timeout", "5s"];
    await eventually(async () => expect((await cli.reconcile(impatient)).stdout).toContain("did not turn Ready"));
    await ns.apply(settings("2"));
  }

  test("gets the correction", async ({ ns, cli }) => {
    await breakAndCorrect(ns, cli);
    expect(await cli.reconcile(["--wait"])).toMatchObject({ code: 0, outcomes: { db: "restarted" } });
    expect(await seen(ns, "db")).toEqual(["2"]);
  });

  test("is stale where Restamp may not evict, until the command in its row is run", async ({ ns, cli }) => {
    await breakAndCorrect(ns, cli);
    const rules = [
      { apiGroups: ["*"], resources: ["*"], verbs: ["get", "list", "patch", "update"] },
      { apiGroups: ["*"], resources: ["events", "leases"], verbs: ["create"] },
    ];
    const report = await cli.reconcile(["--wait", "--kubeconfig", await ns.kubeconfigFor(rules)]);
    expect(report).toMatchObject({ code: 1, outcomes: { db: "stale" } });
    expect(await seen(ns, "db")).toEqual(["never-ready"]);

    await follow(ns, report.row("db").reason);
    await untilSeen(ns, "db", ["2"]);
    await ns.rolledOut("StatefulSet", "db");
    expect(await cli.reconcile()).toMatchObject({ code: 0, outcomes: { db: "current" } });
  });
});

test("a replaced immutable ConfigMap that the kubelet has cached is stale, until the commands in its row are run", async ({
  ns,
  cli,
}) => {
  const immutable = (value: string) => ({ ...settings(value), immutable: true });
  await ns.apply(immutable("1"), app("web"));
  await untilSeen(ns, "web", ["1"]);
  expect((await cli.reconcile()).outcomes).toEqual({ web: "adopted" });

  await ns.nextSecond();
  await ns.kubectl(["replace", "--force", "--filename=-"], { input: JSON.stringify(immutable("2")) });
  const report = await cli.reconcile(["--wait"]);
  expect(report).toMatchObject({ code: 1, outcomes: { web: "stale" } });
  await untilSeen(ns, "web", ["1"]);
  expect(await ns.revisions("Deployment", "web")).toHaveLength(2);
  expect((await cli.reconcile()).outcomes).toEqual({ web: "stale" });

  await follow(ns, report.row("web").reason, () => eventually(async () => expect(await ns.list("Pod")).toEqual([])));
  await untilSeen(ns, "web", ["2"]);
  expect((await cli.reconcile()).outcomes).toEqual({ web: "current" });
});
