import { expect } from "vitest";
import { configMap } from "../support/objects.ts";
import { reportOf } from "../support/restamp.ts";
import { app, untilSeen } from "./support/app.ts";
import { eventually, test } from "./support/fixtures.ts";
import { adopted, installChart } from "./support/install.ts";

test("an incident is handled with the commands for people on call alone", async ({ ns, cli, newNamespace }) => {
  const names = ["a", "b", "c"];
  const allSee = (...values: string[]) => Promise.all(names.map((name, index) => untilSeen(ns, name, [values[index]])));
  const edit = (manager: string, value: string) => ns.applyAs(manager, configMap("app", { value, other: "same" }));
  await edit("installer", "1");
  await ns.apply(...names.map((name) => app(name, { probe: true })));
  await allSee("1", "1", "1");
  const home = await newNamespace();
  await installChart(home, { watch: [ns], env: { RESTAMP_CANARY: undefined, RESTAMP_SOAK: "5s" } });
  for (const name of names) await adopted(ns, name);

  // Other tests' installs share the cluster, so this one has to be named.
  const env = { RESTAMP_STATE_NAMESPACE: home.name, RESTAMP_CANARY: undefined, RESTAMP_SOAK: undefined };
  const restamp = (...args: string[]) => cli.start(args, { env }).done;
  const succeed = async (...args: string[]) => {
    const { code, stdout, stderr } = await restamp(...args);
    expect(code, stdout + stderr).toBe(0);
    return stdout;
  };
  const status = async () => reportOf(await restamp("status", "--strict", "--output=json"));

  await edit("careless-tool", "crash");
  await eventually(async () => {
    const history = await succeed("history");
    expect(history).toMatch(/Deployment\/a +halted +ConfigMap\/app \(key value\)/);
    expect(history).toMatch(
      /Deployment\/a +restarted +ConfigMap\/app changed \(value\), written by careless-tool; failed/,
    );
  });
  expect((await status()).outcomes).toMatchObject({ b: "blocked", c: "blocked" });

  await succeed("freeze", "--reason", "incident 42");
  await edit("fixer", "2");
  await eventually(async () => {
    const report = await status();
    for (const name of names) expect(report.row(name).reason).toContain("incident 42");
  });

  expect(await succeed("approve", "deploy/a", "-n", ns.name)).toContain("ConfigMap/app");
  await allSee("2", "1", "1");
  await eventually(async () => expect(await succeed("history")).toMatch(/Deployment\/a .*written by fixer; completed/));
  await allSee("2", "1", "1");

  await succeed("unfreeze");
  await allSee("2", "2", "2");
  await eventually(async () => expect(await status()).toMatchObject({ code: 0, summary: { current: 3 } }));
  const revisions = await Promise.all(names.map((name) => ns.revisions("Deployment", name)));
  expect(revisions.map(({ length }) => length - 1)).toEqual([2, 1, 1]);
  const history = await succeed("history");
  for (const event of ["frozen", "approved", "unfrozen"]) expect(history).toContain(` ${event} `);
});
