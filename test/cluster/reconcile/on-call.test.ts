import { describe, expect } from "vitest";
import { operatorRights, shadowRights, stateRights, toRule } from "../../../src/core/model/rights.ts";
import { test } from "../../support/client.ts";
import { configMap, deployment, secret } from "../../support/objects.ts";
import { reconcile, restamp } from "../../support/restamp.ts";
import { adopt, app, auto, deploy, running, web } from "../../support/scenario.ts";

const consumer = (name, annotations = {}) =>
  deployment(name, { annotations: { ...auto, ...annotations }, envFrom: ["ConfigMap/app"] });
const hold = { "restamp.io/hold": "true" };
const command = ({ kubeconfig, name }, ...args) =>
  restamp([...args, "--kubeconfig", kubeconfig, "--state-namespace", name]);
async function json(ns, ...args) {
  const { code, stdout, stderr } = await command(ns, ...args, "-o", "json");
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout);
}
const historyOf = async (ns, ...args) => (await json(ns, "history", "-n", ns.name, ...args)).entries;
async function edit(ns, ...objects) {
  await ns.nextSecond();
  await ns.applyAs("alice", ...objects);
}

test("an incident: a bad edit, a halt, its history, a freeze, the fix on one workload, and then on all", async ({
  ns,
}) => {
  await adopt(ns, [configMap("app", { value: "A", old: "1" }), consumer("a"), consumer("b"), consumer("c")]);
  await ns.nextSecond();
  await ns.patch(
    "ConfigMap",
    "app",
    { data: { value: "crash-after-1s", old: null, fresh: "1" } },
    { manager: "alice" },
  );
  expect((await reconcile(ns, "--canary", "1", "--soak", "10m", "--wait")).code).toBe(1);

  const changes = [{ source: "ConfigMap/app", changed: ["value"], added: ["fresh"], removed: ["old"], by: "alice" }];
  expect(await historyOf(ns, "deploy/a")).toMatchObject([
    { type: "halt" },
    { type: "restart", changes, ended: "failed" },
  ]);
  expect(await historyOf(ns, "deploy/b")).toEqual([]);
  expect(await historyOf(ns, "secret/app")).toEqual([]);
  expect((await command(ns, "explain", "deploy/a")).stdout).toMatch(
    /^\S+\nLast restarted at \S+: ConfigMap\/app changed \(value; added fresh; removed old\), written by alice; failed/,
  );

  const kubeconfig = await ns.kubeconfigFor([...operatorRights.cluster, ...operatorRights.state].map(toRule));
  const operator = { name: ns.name, kubeconfig };
  expect((await command(operator, "explain", "deploy/a")).stdout).toMatch(/ConfigMap\/app +it cannot be read/);
  expect(await json(operator, "resume", "cm/app")).toMatchObject({ lifted: [{ workload: "Deployment/a" }] });
  expect((await historyOf(ns))[0]).toMatchObject({ type: "resume", by: expect.stringContaining("serviceaccount") });

  await json(ns, "freeze", "--reason", "incident 42", "--for", "2h");
  await edit(ns, app("B"));
  const frozen = await reconcile(ns);
  expect(frozen.summary).toEqual({ deferred: 3 });
  expect(frozen.row("b").reason).toMatch(/frozen until \d{4}-\S+: "incident 42"/);

  expect((await command(ns, "approve", "deploy/a", "--dry-run")).stdout).toContain("Would approve");
  expect((await reconcile(ns)).summary).toEqual({ deferred: 3 });
  await json(ns, "approve", "deploy/a");
  expect((await reconcile(ns, "--wait")).outcomes).toEqual({ a: "restarted", b: "deferred", c: "deferred" });

  await json(ns, "unfreeze");
  expect((await reconcile(ns, "--wait")).outcomes).toEqual({ a: "current", b: "restarted", c: "restarted" });
  expect([await running(ns, "a"), await running(ns, "b"), await running(ns, "c")].flat()).toEqual(["B", "B", "B"]);
  const types = (await historyOf(ns, "deploy/a")).map(({ type }) => type);
  expect(types.toSorted()).toEqual(["approval", "freeze", "halt", "restart", "restart", "resume", "unfreeze"]);
  expect(await historyOf(ns, "--since", "2999-01-01")).toEqual([]);
});

describe("an approval", () => {
  test("serves once and for one change, and takes no right to read Secrets", async ({ ns }) => {
    const password = (value) => secret("db", { value });
    await ns.apply(configMap("restamp-state", {}), configMap("restamp-history", {}));
    await adopt(ns, [password("first"), web({ annotations: { ...auto, ...hold }, envFrom: ["Secret/db"] })]);
    const kubeconfig = await ns.kubeconfigFor([...operatorRights.cluster, ...operatorRights.state].map(toRule));
    const operator = { name: ns.name, kubeconfig };
    const change = async (value) => (await edit(ns, password(value)), (await reconcile(ns, "--wait")).outcomes.web);
    expect(await command(operator, "approve", "deploy/web")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("no change is waiting"),
    });

    expect(await change("second")).toBe("deferred");
    await json(operator, "approve", "deploy/web");
    expect(await change("third")).toBe("deferred");
    expect(await json(operator, "approve", "deploy/web")).toMatchObject({ approved: { sources: ["Secret/db"] } });
    expect((await reconcile(ns, "--wait")).outcomes.web).toBe("restarted");
    expect(await change("fourth")).toBe("deferred");
    await json(operator, "freeze", "--reason", "by an operator");
    expect(await historyOf(operator)).toHaveLength(4);

    const stored = JSON.stringify([
      await ns.get("ConfigMap", "restamp-state"),
      await ns.get("ConfigMap", "restamp-history"),
    ]);
    for (const value of ["second", "third"]) expect(stored).not.toMatch(new RegExp(`${value}|${btoa(value)}`));
  });
});

describe("a freeze", () => {
  test("is refused where no install would read it, and for a namespace that does not exist", async ({ ns }) => {
    expect(await command(ns, "freeze", "--reason", "x")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("--state-namespace"),
    });
    await reconcile(ns);
    expect(await command(ns, "freeze")).toMatchObject({ code: 2, stderr: expect.stringContaining("--reason") });
    for (const args of [["freeze", "--reason", "x"], ["history"], ["explain", "deploy/web"], ["doctor"]]) {
      const result = await command(ns, ...args, "--namespace", "no-such");
      expect(result).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("the namespace no-such does not exist"),
      });
    }
  });

  test("from two writers at once keeps both, and its reason stays text", async ({ ns }) => {
    const other = await ns.sibling();
    await reconcile(ns);
    const reason = "\u001b[2Jred\nalert";
    await Promise.all([ns, other].map(({ name }) => json(ns, "freeze", "-n", name, "--reason", reason)));
    const { stdout } = await command(ns, "unfreeze");
    expect(stdout.match(/^Still frozen/gm)).toHaveLength(2);
    expect(stdout + (await command(ns, "history", "-n", ns.name)).stdout).not.toContain("\u001b");
    expect(await json(ns, "unfreeze", "-A")).toMatchObject({ lifted: [{ reason }, { reason }], frozen: [] });
  });

  test("says what it replaces, and never ends sooner than that", async ({ ns }) => {
    await reconcile(ns);
    await json(ns, "freeze", "--reason", "first", "--for", "1m");
    expect((await command(ns, "freeze", "--reason", "endless")).stdout).toMatch(/^Replaced: .*"first"/);
    expect(await json(ns, "freeze", "--reason", "short", "--for", "1m")).toMatchObject({
      frozen: [{ reason: "short", until: null }],
      replaced: [{ reason: "endless" }],
    });
    expect((await command(ns, "history", "deploy", "zz")).stdout).toContain("no entry for Deployment/zz");
  });

  test("is replaced and lifted in that order, also where its command's clock was ahead", async ({ ns }) => {
    const ahead = { reason: "first", at: Date.now() + 60_000 };
    await ns.apply(configMap("restamp-state", { freezes: JSON.stringify({ v: 1, value: [ahead] }) }));
    expect((await json(ns, "freeze", "--reason", "second")).replaced).toMatchObject([{ reason: "first" }]);
    await json(ns, "unfreeze");
    const [lifted, second] = await historyOf(ns);
    expect([lifted.type, second.type]).toEqual(["unfreeze", "freeze"]);
    expect(Date.parse(second.at)).toBeGreaterThan(ahead.at - 1000);
  });

  test("that is damaged stops every restart, and the error gives the way out", async ({ ns }) => {
    await adopt(ns, [app("A"), web()]);
    await ns.apply(configMap("restamp-state", { freezes: '{"v":1,"value":[{' }));
    await edit(ns, app("B"));
    const report = await reconcile(ns);
    expect(report).toMatchObject({ code: 1, outcomes: { web: "deferred" } });
    await ns.kubectl(/kubectl (.*)/.exec(report.stderr)![1].replaceAll("'", "").split(" "));
    expect(await reconcile(ns)).toMatchObject({ code: 0, outcomes: { web: "restarted" } });
  });
});

test("a restart whose entry was never written is still in the history, also after a rollback", async ({ ns }) => {
  await adopt(ns, [app("A"), web()]);
  await ns.apply(configMap("restamp-history", { history: "damaged" }));
  await edit(ns, app("B"));
  expect(await reconcile(ns)).toMatchObject({
    code: 0,
    outcomes: { web: "restarted" },
    stderr: expect.stringContaining("history is not kept"),
  });
  await ns.delete("ConfigMap", "restamp-history");
  expect(await historyOf(ns)).toMatchObject([{ type: "restart", workload: "Deployment/web", ended: null }]);

  await ns.rolledOut("Deployment", "web");
  await reconcile(ns);
  await ns.kubectl(["rollout", "undo", "deployment/web"]);
  await ns.delete("Deployment", "web");
  expect(await historyOf(ns)).toMatchObject([{ type: "restart", ended: "completed" }]);
});

test("status and explain judge by the install's settings, unless the user gives others", async ({ ns }) => {
  await deploy(ns, app("A"), web({ annotations: {} }));
  await reconcile(ns, "--auto-reload-all", "--state-namespace", ns.name);
  const managed = async (...args) => (await json(ns, "status", "-n", ns.name, ...args)).workloads.length;
  expect([
    await managed(),
    await managed("--auto-reload-all=false"),
    await managed("--install-settings=false"),
  ]).toEqual([1, 0, 0]);
  expect((await json(ns, "explain", "deploy/web")).sources).toMatchObject([{ selectedBy: ["--auto-reload-all"] }]);
});

test("explain says what an edit of a source restarts, and names the consumers that have not opted in", async ({
  ns,
}) => {
  const container = { env: [{ name: "V", valueFrom: { configMapKeyRef: { name: "app", key: "value" } } }] };
  await ns.apply(
    configMap("app", { value: "A", other: "1" }),
    deployment("held", { annotations: { ...auto, ...hold }, envFrom: ["ConfigMap/app"], replicas: 0 }),
    deployment("narrow", { annotations: auto, container }),
    deployment("outsider", { envFrom: ["ConfigMap/app"], replicas: 0 }),
    deployment("unrelated", { annotations: auto, replicas: 0 }),
  );
  expect((await json(ns, "explain", "cm/app")).consumers).toMatchObject([
    { name: "held", effect: "waits", allKeys: true },
    { name: "narrow", effect: "restarts", keys: ["value"] },
    { name: "outsider", effect: "nothing", why: "it has not opted in" },
  ]);
  expect((await json(ns, "explain", "deploy/outsider")).reason).toBe("it has not opted in, so it gets no stamp");
});

test("doctor asks of a shadow run no right to write, no Lease and no end to Reloader", async ({ ns }) => {
  const labels = { "app.kubernetes.io/name": "restamp" };
  const shadow = { container: { args: ["run", "--shadow"] }, pod: { serviceAccountName: "reader" } };
  await ns.grant("reader", [...shadowRights, ...stateRights].map(toRule));
  await ns.apply(
    deployment("restamp", { labels, replicas: 0, ...shadow }),
    deployment("reloader", { image: "stakater/reloader:v1" }),
    configMap("restamp-state", {}),
  );
  const { findings } = await json(ns, "doctor", "-n", ns.name);
  expect(findings).toContainEqual(
    expect.objectContaining({ level: "note", what: expect.stringContaining("shadow run") }),
  );
});

test("doctor finds missing rights, no pass, a misplaced annotation and pods that nothing manages", async ({ ns }) => {
  await deploy(ns, app("A"), web({ annotations: {}, labels: auto }));
  const labels = { "app.kubernetes.io/name": "restamp" };
  await ns.apply(
    deployment("restamp", { labels, replicas: 0, pod: { serviceAccountName: "weak" } }),
    configMap("restamp-state", {}),
  );
  await edit(ns, app("B"));
  const { code, stdout } = await command(ns, "doctor", "-n", ns.name, "-o", "json");
  expect(code).toBe(1);
  for (const [check, what] of [
    ["rights", `/weak may not get, list, watch secrets in ${ns.name}`],
    ["passes", "no pass has been made"],
    ["annotations", "Deployment/web: reloader.stakater.com/auto is among the labels"],
    ["unmanaged", "Deployment/web has not opted in"],
  ]) {
    expect(JSON.parse(stdout).findings).toContainEqual(
      expect.objectContaining({ check, what: expect.stringContaining(what) }),
    );
  }
});
