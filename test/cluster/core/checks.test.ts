import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { eventually } from "../../support/eventually.ts";
import { type Respond, startFakePrometheus, vector } from "../../support/fake-prometheus.ts";
import { configMap, deployment } from "../../support/objects.ts";
import { answer } from "../../support/proxy.ts";
import { reconcile, restamp } from "../../support/restamp.ts";
import { adopt, app, auto, rollouts, running } from "../../support/scenario.ts";
import { loopArgs, test as base } from "../runner/running.ts";

const consumer = (name: string, checks = "errors", options = {}) =>
  deployment(name, { annotations: { ...auto, "restamp.io/checks": checks }, envFrom: ["ConfigMap/app"], ...options });

const test = base.extend<{ rules(respond: Respond): Promise<string[]> }>({
  rules: async ({ ns }, use) => {
    const servers = [];
    await use(async (respond) => {
      servers.push(await startFakePrometheus(respond));
      const prometheus = { url: servers[0].url, query: 'errors{pod=~"$pods"}', max: 0.01 };
      const checks = [
        { name: "errors", prometheus, interval: "1s", timeout: "1m", failures: 2 },
        { name: "api", http: { port: "web", path: "/ping" }, interval: "1s", failures: 1 },
      ];
      const file = join(await mkdtemp(join(ns.cluster.directory, "rules-")), "rules.yaml");
      await writeFile(file, JSON.stringify({ checks }));
      return ["--config", file, "--canary", "1", "--state-namespace", ns.name];
    });
    for (const server of servers) server.close();
  },
});

/** The share of errors is 0.5 in the pods that started with the value `bad`. */
const byValue =
  (ns): Respond =>
  async (query, response) => {
    const pods = (await ns.list("Pod")).filter(({ metadata }) => query.includes(metadata.name));
    const values = await Promise.all(pods.map((pod) => ns.podStartedWith(pod, "ConfigMap/app")));
    response.end(vector(values.some((data) => data?.value === "bad") ? 0.5 : 0));
  };

async function changed(ns, flags: string[], value: string, ...workloads) {
  await adopt(ns, [app("A"), ...workloads], ...flags);
  await ns.nextSecond();
  await ns.apply(app(value));
}

const command = (ns, ...args: string[]) =>
  restamp([...args, "--kubeconfig", ns.kubeconfig, "-n", ns.name, "--state-namespace", ns.name]);

test("--wait stops a value that fails its check at one workload, and every report names the reading", async ({
  ns,
  rules,
}) => {
  const flags = await rules(byValue(ns));
  await changed(ns, flags, "bad", consumer("a"), consumer("b"), consumer("c"));
  const bad = await reconcile(ns, ...flags, "--wait");
  const reading = "the check errors failed: 0.5 is over 0.01";
  expect(bad).toMatchObject({ code: 1, outcomes: { a: "restarted", b: "blocked", c: "blocked" } });
  expect(bad.stderr).toContain(reading);
  expect(bad.row("b").reason).toContain(reading);
  expect((await command(ns, "history")).stdout).toContain(reading);
  expect((await command(ns, "status")).stdout).toContain(`Deployment/a failed: ${reading}`);
  const events = await ns.list("Event");
  expect(events.find(({ reason }) => reason === "RolloutFailed")!.message).toContain(reading);

  const { stdout } = await command(ns, "explain", "deploy/a");
  expect(stdout).toMatch(/Check errors: fail \(0.5 is over 0.01\)\n {2}errors\{pod=~"\(\?:a-/);
  expect((await command(ns, "doctor")).stdout).toMatch(/the check errors fails for \S+\/Deployment\/a: 0.5 is over/);

  await ns.apply(app("B"));
  expect(await reconcile(ns, ...flags, "--wait")).toMatchObject({ code: 0, summary: { restarted: 3 } });
});

test("separate runs, as a CronJob makes them, count the failures between them", async ({ ns, rules }) => {
  const flags = await rules(byValue(ns));
  await changed(ns, flags, "bad", consumer("a"), consumer("b"));
  expect((await reconcile(ns, ...flags)).outcomes).toEqual({ a: "restarted", b: "deferred" });
  await eventually(async () => expect((await reconcile(ns, ...flags)).outcomes.b).toBe("blocked"));
  await ns.apply(app("B"));
  await eventually(async () => expect((await reconcile(ns, ...flags)).outcomes.b).toBe("restarted"));
  expect(await rollouts(ns, "b")).toBe(2);
});

test("a check that fails for the consumers on the old value too holds the wave and halts nothing", async ({
  ns,
  rules,
}) => {
  let readings = 0;
  const flags = await rules((_, response) => response.end(vector(readings++ === 0 ? 0 : 1)));
  await changed(ns, flags, "B", consumer("a"), consumer("b"));
  await eventually(async () =>
    expect((await reconcile(ns, ...flags)).row("a").reason).toContain("also fails for consumers on the old value"),
  );
  expect(await running(ns, "b")).toEqual(["A"]);
});

test("a check with no data is reported with its query once the rollout is late, and fails --wait", async ({
  ns,
  rules,
}) => {
  const flags = await rules((_, response) => response.end(vector()));
  await changed(ns, flags, "B", consumer("a"));
  const said = /the check errors is unknown: the result is empty, for the query errors\{pod=~"\(\?:a-/;
  await eventually(async () => expect((await reconcile(ns, ...flags)).row("a").reason).toMatch(said));
  const late = await reconcile(ns, ...flags, "--wait", "--rollout-timeout", "2s");
  expect(late).toMatchObject({ code: 1, stderr: expect.stringMatching(said) });
  expect((await ns.list("Event")).map(({ reason }) => reason)).toContain("CheckUnknown");
  // A new process may see the API server's time a second behind the one that has just waited.
  expect((await command(ns, "status", "--rollout-timeout", "1s")).stdout).toMatch(
    /: STALLED\n[^]*stuck: .*the check errors is unknown[^]*Next: .*restamp explain deployment\/a /,
  );
  expect((await command(ns, "doctor")).stdout).toContain("the check errors is unknown for");
});

test("in the loop a check that hangs leaves the Lease free and delays nobody else, and the next leader goes on", async ({
  ns,
  rules,
  run,
}) => {
  let [hangs, asked] = [true, 0];
  const flags = await rules((_, response) => (asked++ > 0 && hangs ? undefined : response.end(vector(0))));
  const other = deployment("other", { annotations: auto, envFrom: ["ConfigMap/other"] });
  await changed(ns, flags, "B", configMap("other", { a: "1" }), other, consumer("a"), consumer("b"));
  const first = await run([...loopArgs(ns), ...flags]);
  await eventually(() => expect(asked).toBe(2));
  await ns.apply(configMap("other", { a: "2" }));
  await eventually(async () => expect(await rollouts(ns, "other")).toBe(2));
  await eventually(async () => expect((await ns.get("Lease", "restamp")).spec.holderIdentity).toBeFalsy());
  expect([asked, await running(ns, "b")]).toEqual([2, ["A"]]);

  await first.stop();
  hangs = false;
  await run([...loopArgs(ns), ...flags]);
  await eventually(async () => expect(await running(ns, "b")).toEqual(["B"]));
  expect(await rollouts(ns, "a")).toBe(2);
});

describe("an http check", () => {
  const declared = { container: { ports: [{ name: "web", containerPort: 8080 }] } };
  const isPing = ({ path }) => path.includes("/proxy");
  const fromPod = (code: number) => answer(code, { headers: { "audit-id": "1", location: "/ping" }, body: "hunter2" });

  test.for([
    [fromPod(204), declared, "pass (1 pod answered 2xx at /ping)", 1],
    [fromPod(503), declared, "answered HTTP 503 at /ping", 1],
    [fromPod(302), declared, "answered HTTP 302 at /ping", 1],
    [answer(503), declared, "the pod did not answer", 1],
    [answer(403), declared, "forbidden", 1],
    [fromPod(200), {}, "no container declares the port web", 0],
    [fromPod(200), { ...declared, pod: { hostNetwork: true } }, "it uses the node's network", 0],
  ] as const)(
    "reaches only a declared port, and shows only the status (%#)",
    async ([fault, options, text, calls], { ns, rules, proxy }) => {
      const flags = await rules(byValue(ns));
      await adopt(ns, [app("A"), consumer("a", "api", options)], ...flags);
      proxy.intercept(isPing, fault, Infinity);
      const { stdout } = await command({ name: ns.name, kubeconfig: proxy.kubeconfig }, "explain", "deploy/a");
      expect(stdout).toContain(text);
      expect(stdout).not.toContain("hunter2");
      const asked = proxy.requests.filter(isPing).map(({ method, path }) => `${method} ${decodeURIComponent(path)}`);
      expect(asked).toEqual(Array(calls).fill(expect.stringMatching(/^GET .*\/pods\/a-[\w-]+:8080\/proxy\/ping$/)));
    },
  );
});
