import { expect } from "vitest";
import { selfSigned } from "../support/control-plane/credentials.ts";
import { configMap, secret } from "../support/objects.ts";
import { passArgs } from "../support/restamp.ts";
import { eventually, test } from "./support/fixtures.ts";
import { type Gateway, startGateway } from "./support/gateway.ts";
import { adopted, installChart } from "./support/install.ts";
import { nginxConf, nginxContainer, nginxVolumes } from "./support/nginx.ts";
import { loaded, reloading } from "./support/reloading.ts";

const allow = ["--allow-reload", "signal,http", "--settle", "0s"];
const bySignal = { "restamp.io/strategy": "signal" };
const byHttp = { "restamp.io/strategy": "http", "restamp.io/reload-url": ":8080/cgi-bin/reload" };
const settings = (value: string) => configMap("app", { value });

/** The reload that each pod last had a part in. */
async function records(ns, name: string): Promise<string[]> {
  return (await ns.pods(name)).map(({ metadata }) => metadata.annotations["restamp.io/reload"]);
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
  await ns.apply(settings("good"));
  await cli.reconcile(careful);
  const before = [...(await records(ns, "a")), ...(await records(ns, "b"))];
  await ns.apply(settings("bad"));
  const report = await cli.reconcile(careful);
  expect(report).toMatchObject({ code: 1, outcomes: { a: "stale", b: "blocked" } });
  expect(report.row("a").reason).toContain("rejected the reload");
  expect(report.stdout + report.stderr).not.toContain("never-shown");
  const untouched = async (name: string) => (await records(ns, name)).filter((each) => before.includes(each));
  expect([(await untouched("a")).length, (await untouched("b")).length]).toEqual([1, 1]);

  await ns.apply(settings("2"));
  expect(await cli.reconcile(careful)).toMatchObject({ code: 0, outcomes: { a: "reloaded", b: "reloaded" } });
  expect([...(await loaded(ns, "a")), ...(await loaded(ns, "b"))]).toEqual(Array(3).fill(["1", "good", "2"]));
});

test("a rejected reload halts even on pods that never took one, and resume has it tried again", async ({ ns, cli }) => {
  const waiting = [...allow, "--wait"];
  await adopt(ns, cli, reloading("web", byHttp));
  await ns.apply(settings("2"));
  expect(await cli.reconcile(waiting)).toMatchObject({ outcomes: { web: "reloaded" } });
  await ns.kubectl(["delete", "pod", "--selector=app=web"]);
  await eventually(async () => expect(await loaded(ns, "web")).toEqual([["2"]]));
  await ns.rolledOut("Deployment", "web");

  await ns.nextSecond();
  await ns.apply(settings("bad"));
  expect(await cli.reconcile(waiting)).toMatchObject({ code: 1, outcomes: { web: "stale" } });
  await ns.kubectl(["exec", "deployment/web", "--", "sed", "-i", "/^ *bad)/d", "/www/cgi-bin/reload"]);
  expect(await cli.start(["resume", "cm/app", "-n", ns.name]).done).toMatchObject({ code: 0 });
  expect(await cli.reconcile(waiting)).toMatchObject({ code: 0, outcomes: { web: "reloaded" } });
  expect(await loaded(ns, "web")).toEqual([["2", "bad"]]);
});

const runtimeError = { status: "Failure", message: "Internal error occurred: the container is busy" };

test.for<[string, Record<string, string>, Gateway["faults"]]>([
  ["a POST", byHttp, { "/proxy/": [429, 502, 404] }],
  ["a signal", bySignal, { sha256sum: [{}, { execStatus: runtimeError }], "/proc/1/status": [500], "kill -s": [{}] }],
])("faults on the way to the pod only delay %s", async ([, annotations, faults], { ns, cli, onTestFinished }) => {
  await adopt(ns, cli, reloading("web", annotations));
  const gateway = await startGateway(ns.cluster, faults);
  onTestFinished(gateway.close);
  await ns.apply(settings("2"));

  const report = await cli.reconcile([...allow, "--wait", "--kubeconfig", gateway.kubeconfig]);
  expect(report, report.stdout + report.stderr).toMatchObject({ code: 0, outcomes: { web: "reloaded" } });
  expect(Object.values(faults).flat()).toEqual([]);
  expect(await loaded(ns, "web")).toEqual([["1", "2"]]);
});

test("an application that refuses once, while it is busy, is asked again", async ({ ns, cli }) => {
  await adopt(ns, cli, reloading("web", byHttp));
  await ns.apply(settings("busy"));
  expect(await cli.reconcile([...allow, "--wait"])).toMatchObject({ code: 0, outcomes: { web: "reloaded" } });
  expect(await records(ns, "web")).toEqual([expect.stringContaining("refused=1")]);
  expect(await loaded(ns, "web")).toEqual([["1", "busy"]]);
});

test("an endpoint that stays unavailable is restarted, though it has accepted before", async ({ ns, cli }) => {
  await adopt(ns, cli, reloading("web", byHttp));
  await ns.apply(settings("2"));
  expect(await cli.reconcile([...allow, "--wait"])).toMatchObject({ outcomes: { web: "reloaded" } });
  await ns.apply(settings("unavailable"));
  const report = await cli.reconcile([...allow, "--wait"]);
  expect(report.row("web")).toMatchObject({ outcome: "restarted", reason: expect.stringContaining("did not reach") });
  await eventually(async () => expect(await loaded(ns, "web")).toEqual([["unavailable"]]));
});

// The image of nginx exists only on the tests' own node.
test.skipIf(process.env.E2E_KUBECONFIG)(
  "a port with TLS takes a reload by https, and its 400 to plain HTTP halts nothing",
  async ({ ns, cli }) => {
    const behindTls = (name: string, url: string) => {
      const web = reloading(name, { ...byHttp, "restamp.io/reload-url": url });
      const { spec } = web.spec.template;
      spec.containers.push({ name: "tls", ...nginxContainer, ports: [{ containerPort: 8443 }] });
      spec.volumes.push(...nginxVolumes);
      return web;
    };
    const { cert, key } = await selfSigned("web", "serverAuth");
    await ns.apply(
      configMap("conf", { "nginx.conf": nginxConf("proxy_pass http://127.0.0.1:8080") }),
      secret("tls", { "tls.crt": cert, "tls.key": key }),
    );
    await adopt(ns, cli, behindTls("a", ":8443/cgi-bin/reload"), behindTls("b", "https://:8443/cgi-bin/reload"));
    await ns.apply(settings("2"));

    const report = await cli.reconcile([...allow, "--wait", "--canary", "1", "--soak", "1s"]);
    expect(report, report.stdout).toMatchObject({ code: 0, outcomes: { a: "restarted", b: "reloaded" } });
    expect(report.row("a").reason).toContain("needs https://");
    await eventually(async () => expect(await loaded(ns, "a")).toEqual([["2"]]));
    expect(await loaded(ns, "b")).toEqual([["1", "2"]]);
  },
);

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
