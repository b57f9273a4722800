import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import type { Sandbox } from "../support/namespace.ts";
import { configMap } from "../support/objects.ts";
import { reportOf } from "../support/restamp.ts";
import { app, appContainer, seen, untilSeen } from "./support/app.ts";
import { eventually, test } from "./support/fixtures.ts";

const settings = (value: string) => configMap("app", { value });
/** The product's own canary, with a soak that keeps the tests short. */
const waves = { env: { RESTAMP_CANARY: undefined, RESTAMP_SOAK: "10s" } };

const rollouts = (ns: Sandbox, names: string[]) =>
  Promise.all(names.map(async (name) => (await ns.revisions("Deployment", name)).length - 1));

async function start(ns: Sandbox, names: string[], options: Parameters<typeof app>[1]) {
  await ns.apply(settings("1"), ...names.map((name) => app(name, options)));
  await Promise.all(names.map((name) => untilSeen(ns, name, Array(options?.replicas ?? 1).fill("1"))));
  await Promise.all(names.map((name) => ns.rolledOut("Deployment", name)));
  await ns.nextSecond();
}

test("while new pods wait for a node, a bad value takes down one Recreate Deployment of four", async ({
  ns,
  cli,
  onTestFinished,
}) => {
  // A pod that runs keeps its node when the label goes, and a new one finds none.
  const label = `restamp.io/${ns.name}`;
  const offerNodes = (isOffered: boolean) =>
    ns.kubectl(["label", "nodes", "--all", label + (isOffered ? "=yes" : "-")]);
  onTestFinished(async () => void (await offerNodes(false)));
  await offerNodes(true);
  const names = [..."abcd"];
  await start(ns, names, { pod: { nodeSelector: { [label]: "yes" } }, spec: { strategy: { type: "Recreate" } } });
  expect((await cli.reconcile([], waves)).summary).toEqual({ adopted: 4 });

  await offerNodes(false);
  await ns.apply(settings("crash"));
  const waiting = cli.reconcile(["--wait"], waves);
  await eventually(async () =>
    expect((await ns.pods("a"))[0]?.status.conditions).toMatchObject([{ reason: "Unschedulable" }]),
  );
  await sleep(20_000);
  expect(await rollouts(ns, names)).toEqual([1, 0, 0, 0]);

  await offerNodes(true);
  expect(await waiting).toMatchObject({ code: 1, summary: { restarted: 1, blocked: 3 } });
  for (const name of names.slice(1)) expect(await seen(ns, name)).toEqual(["1"]);
});

test("a sound value reaches every copy of an app that always exits once at its start", async ({ ns, cli }) => {
  const exitOnce = '[ -e /scratch/ran ] || { touch /scratch/ran; exit 1; }; exec "$@"';
  const { command } = appContainer() as { command: string[] };
  const names = [..."abc"];
  await start(ns, names, {
    probe: true,
    container: {
      command: ["sh", "-c", exitOnce, "sh", ...command],
      volumeMounts: [{ name: "scratch", mountPath: "/scratch" }],
    },
    pod: { volumes: [{ name: "scratch", emptyDir: {} }] },
  });
  expect((await cli.reconcile([], waves)).summary).toEqual({ adopted: 3 });

  await ns.apply(settings("2"));
  const report = await cli.reconcile(["--wait"], waves);
  expect(report, report.stdout + report.stderr).toMatchObject({ code: 0, summary: { restarted: 3 } });
  for (const name of names) {
    await untilSeen(ns, name, ["2"]);
    expect((await ns.pods(name))[0]!.status.containerStatuses[0].restartCount).toBe(1);
  }
  expect(await rollouts(ns, names)).toEqual([1, 1, 1]);
});

test("a value that is copied to two namespaces is tried in staging, and production's hook waits for it", async ({
  ns,
  cli,
  newNamespace,
}) => {
  // By name alone, production would go first.
  const production = await newNamespace(`${ns.name}-production`);
  const staging = await newNamespace(`${ns.name}-staging`);
  const pass = async (where: Sandbox[], ...args: string[]) => {
    const scope = `--namespaces=${where.map(({ name }) => name).join()}`;
    return reportOf(await cli.start(["reconcile", scope, "--settle=0s", "--output=json", ...args], waves).done);
  };
  const write = async (value: string) => {
    for (const each of [staging, production]) await each.apply(settings(value));
  };
  await Promise.all([start(production, ["shop"], { replicas: 3 }), start(staging, ["trial"], {})]);
  expect((await pass([production, staging])).summary).toEqual({ adopted: 2 });

  await write("crash-after-5s");
  expect((await pass([production, staging])).outcomes).toEqual({ shop: "deferred", trial: "restarted" });
  expect((await pass([production])).outcomes).toEqual({ shop: "deferred" });
  expect((await pass([staging], "--wait")).code).toBe(1);
  expect((await pass([production])).outcomes).toEqual({ shop: "blocked" });
  expect(await seen(production, "shop")).toEqual(["1", "1", "1"]);

  await write("2");
  const fixed = await pass([production, staging], "--wait");
  expect(fixed, fixed.stdout + fixed.stderr).toMatchObject({ code: 0, summary: { restarted: 2 } });
  await untilSeen(production, "shop", ["2", "2", "2"]);
  expect(await rollouts(production, ["shop"])).toEqual([1]);
});
