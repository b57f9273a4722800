import { expect } from "vitest";
import { configMap } from "../support/objects.ts";
import { passArgs } from "../support/restamp.ts";
import { eventually, test } from "./support/fixtures.ts";
import { adopted, installChart } from "./support/install.ts";
import { loaded, reloading } from "./support/reloading.ts";

const allow = ["--allow-reload", "signal,http", "--settle", "0s"];
const bySignal = { "restamp.io/strategy": "signal" };
const byHttp = { "restamp.io/strategy": "http", "restamp.io/reload-url": ":8080/cgi-bin/reload" };
const settings = (value: string) => configMap("app", { value });

/** For each pod, whether a reload has begun on it. */
async function touched(ns, name: string): Promise<boolean[]> {
  return (await ns.pods(name)).map(({ metadata }) => "restamp.io/reload" in (metadata.annotations ?? {}));
}

async function adopt(ns, cli, ...workloads) {
  await ns.apply(settings("1"), ...workloads);
  for (const { metadata } of workloads) await ns.rolledOut("Deployment", metadata.name);
  await cli.reconcile(allow);
  await ns.nextSecond();
}

test("a signal reaches each pod only once it has the new file, and restarts nothing", async ({ ns, cli }) => {
  await adopt(ns, cli, reloading("web", bySignal, { replicas: 2 }));
  await ns.apply(settings("2"));
  expect(await cli.reconcile(allow)).toMatchObject({ code: 0, outcomes: { web: "reloaded" } });
  expect(await loaded(ns, "web")).toEqual([
    ["1", "2"],
    ["1", "2"],
  ]);
  expect(await ns.revisions("Deployment", "web")).toHaveLength(1);
  expect((await ns.list("Event")).filter(({ reason }) => reason === "ReloadedInPlace")).toHaveLength(1);
});

test("a process that does not handle the signal is restarted instead", async ({ ns, cli }) => {
  await adopt(ns, cli, reloading("web", bySignal, { container: { env: [{ name: "DEAF", value: "1" }] } }));
  await ns.apply(settings("2"));
  const report = await cli.reconcile([...allow, "--wait"]);
  expect(report.row("web")).toMatchObject({
    outcome: "restarted",
    reason: expect.stringContaining("does not handle SIGHUP"),
  });
  await eventually(async () => expect(await loaded(ns, "web")).toEqual([["2"]]));
});

test("a reload that the application rejects stops at that pod and halts the rest, until the fix", async ({
  ns,
  cli,
}) => {
  const careful = [...allow, "--wait", "--canary", "1", "--soak", "1s"];
  await adopt(ns, cli, reloading("a", byHttp, { replicas: 2 }), reloading("b", byHttp));
  await ns.apply(settings("bad"));
  const report = await cli.reconcile(careful);
  expect(report).toMatchObject({ code: 1, outcomes: { a: "stale", b: "blocked" } });
  expect(report.row("a").reason).toContain("rejected the reload");
  expect(report.stdout + report.stderr).not.toContain("never-shown");
  expect((await touched(ns, "a")).sort()).toEqual([false, true]);
  expect(await touched(ns, "b")).toEqual([false]);

  await ns.apply(settings("2"));
  expect(await cli.reconcile(careful)).toMatchObject({ code: 0, outcomes: { a: "reloaded", b: "reloaded" } });
  expect([...(await loaded(ns, "a")), ...(await loaded(ns, "b"))]).toEqual([
    ["1", "2"],
    ["1", "2"],
    ["1", "2"],
  ]);
});

test("a reload that makes its pod unready goes no further, and the fix is reloaded", async ({ ns, cli }) => {
  const readinessProbe = { exec: { command: ["test", "!", "-e", "/unready"] }, periodSeconds: 1 };
  await adopt(ns, cli, reloading("web", bySignal, { replicas: 2, container: { readinessProbe } }));
  await ns.apply(settings("unready"));
  const report = await cli.reconcile([...allow, "--wait"]);
  expect(report).toMatchObject({ code: 1, outcomes: { web: "stale" } });
  expect(report.row("web").reason).toContain("unready");
  expect((await loaded(ns, "web")).sort()).toEqual([["1"], ["1", "unready"]]);

  await ns.apply(settings("2"));
  const fixed = await cli.reconcile([...allow, "--wait"]);
  expect(fixed, fixed.stdout).toMatchObject({ code: 0, outcomes: { web: "reloaded" } });
  expect((await loaded(ns, "web")).sort()).toEqual([
    ["1", "2"],
    ["1", "unready", "2"],
  ]);
});

test("a container with no shell is restarted, or left stale if it asks for that", async ({ ns, cli }) => {
  const withoutShell = (name: string, annotations = {}) => {
    const web = reloading(name, { ...bySignal, ...annotations });
    const { spec } = web.spec.template;
    const [container] = spec.containers;
    const tools = { name: "tools", mountPath: "/tools" };
    const copy = ["cp", "/bin/busybox", "/tools"];
    spec.initContainers = [{ name: "copy", image: container.image, command: copy, volumeMounts: [tools] }];
    spec.volumes.push({ name: "tools", emptyDir: {} }, { name: "nothing", emptyDir: {} });
    spec.terminationGracePeriodSeconds = 1;
    container.volumeMounts.push(tools, { name: "nothing", mountPath: "/bin" });
    container.command = ["/tools/busybox", "httpd", "-f", "-p", "8080"];
    return web;
  };
  await adopt(ns, cli, withoutShell("a"), withoutShell("b", { "restamp.io/reload-fallback": "stale" }));
  await ns.apply(settings("2"));
  const report = await cli.reconcile([...allow, "--wait"]);
  const reason = expect.stringContaining("has no sh and sha256sum");
  expect(report.row("a")).toMatchObject({ outcome: "restarted", reason });
  expect(report.row("b")).toMatchObject({ outcome: "stale", reason });
  expect(await ns.revisions("Deployment", "a")).toHaveLength(2);
  expect(await ns.revisions("Deployment", "b")).toHaveLength(1);
});

test("after a pass is killed, the next reloads the remaining pods and no other", async ({ ns, cli }) => {
  await adopt(ns, cli, reloading("web", bySignal, { replicas: 3 }));
  await ns.apply(settings("2"));
  const { child, done } = cli.start([...passArgs(ns), ...allow]);
  // From a signal until the pod has its note, a kill would repeat that signal.
  await eventually(async () =>
    expect(JSON.stringify(await ns.pods("web"))).toMatch(/restamp.io\/reload":"[^"]*(sent|done)/),
  );
  child.kill("SIGKILL");
  await done;
  expect(await loaded(ns, "web")).toContainEqual(["1"]);

  const report = await cli.reconcile([...allow, "--wait"]);
  expect(report, report.stdout + report.stderr).toMatchObject({ code: 0, outcomes: { web: "reloaded" } });
  expect(await loaded(ns, "web")).toEqual([
    ["1", "2"],
    ["1", "2"],
    ["1", "2"],
  ]);
  expect(await ns.revisions("Deployment", "web")).toHaveLength(1);
});

test("the loop reloads by http with only the rights that the chart grants", async ({ ns, newNamespace }) => {
  await ns.apply(settings("1"), reloading("web", byHttp));
  await ns.rolledOut("Deployment", "web");
  await installChart(await newNamespace(), { values: { allowReload: ["http"] }, watch: [ns] });
  await adopted(ns, "web");
  await ns.apply(settings("2"));
  await eventually(async () => expect(await loaded(ns, "web")).toEqual([["1", "2"]]));
});
