import { describe, expect } from "vitest";
import { eventually } from "../../support/eventually.ts";
import { deployment } from "../../support/objects.ts";
import { answer, to } from "../../support/proxy.ts";
import { reconcile, restamp } from "../../support/restamp.ts";
import { adopt, app, auto, deploy, rollouts, running, stampOf, tokenOf, web } from "../../support/scenario.ts";
import { loopArgs, test } from "./running.ts";

const isWatch = ({ query }) => query.watch === "true";
const runs = (ns, value, name = "web") => eventually(async () => expect(await running(ns, name)).toEqual([value]));
const consumer = (name) => deployment(name, { annotations: auto, envFrom: ["ConfigMap/app"] });

const silent = ({ response }) => response.writeHead(200, { "content-type": "application/json" }).flushHeaders();

/** Each such watch opens, and then brings no event. */
function stall(proxy, plural) {
  for (let count = 0; count < 5; count++) {
    proxy.intercept((request) => isWatch(request) && request.path.endsWith(`/${plural}`), silent);
  }
}

test("an idle tick makes no list request", async ({ ns, proxy, run }) => {
  await adopt(ns, [app("1"), web()]);
  const loop = await run([...loopArgs({ ...ns, kubeconfig: proxy.kubeconfig }), "--schedule", "* * * * * *"]);
  await loop.ready();
  const [before, passes] = [proxy.requests.length, await loop.passes()];
  await eventually(async () => expect(await loop.passes()).toBeGreaterThan(passes + 2));
  expect(proxy.requests.slice(before).filter(({ query }) => query.limit)).toEqual([]);
});

test.for([
  ["the shipped rights", ["get", "list", "watch", "patch"]],
  ["a role that cannot watch workloads", ["get", "list", "patch"]],
])("a workload that was just made is restarted with no tick, under %s", async ([, verbs], { ns, run }) => {
  const kubeconfig = await ns.kubeconfigFor([
    { apiGroups: [""], resources: ["configmaps", "secrets", "pods"], verbs: ["get", "list", "watch"] },
    { apiGroups: ["apps"], resources: ["*"], verbs },
  ]);
  await (await run(loopArgs({ ...ns, kubeconfig }))).ready();
  await deploy(ns, app("1"), web());
  await ns.nextSecond();
  await ns.nextSecond();
  await ns.apply(app("2"));
  await runs(ns, "2");
  expect(await rollouts(ns)).toBe(2);
});

test("under a role that sees no pods, an edit between a workload's creation and its first stamp restarts it", async ({
  ns,
  run,
}) => {
  const kubeconfig = await ns.kubeconfigFor([
    { apiGroups: [""], resources: ["configmaps", "secrets"], verbs: ["get", "list", "watch"] },
    { apiGroups: ["apps"], resources: ["deployments", "statefulsets", "daemonsets"], verbs: ["get", "list", "patch"] },
  ]);
  await ns.apply(app("1"));
  await (await run([...loopArgs({ ...ns, kubeconfig }), "--settle", "1s"])).ready();
  // No source is written, so the loop has no reason to look.
  await deploy(ns, web());
  await ns.nextSecond();
  await ns.apply(app("2"), consumer("later"));
  await runs(ns, "2");
  await eventually(async () => expect(await stampOf(ns, "later")).toBeDefined());
  expect([await rollouts(ns), await rollouts(ns, "later")]).toEqual([2, 1]);
});

test("a patch that fails is tried again with no further event", async ({ ns, proxy, run }) => {
  await adopt(ns, [app("1"), web()]);
  await (await run(loopArgs({ ...ns, kubeconfig: proxy.kubeconfig }))).ready();
  for (let count = 0; count < 2; count++) proxy.intercept(to("PATCH", "/deployments/web"), answer(400));
  await ns.apply(app("2"));
  await runs(ns, "2");
});

test("a loop that is stopped during a resync ends, and frees the leader's Lease", async ({ ns, proxy, run }) => {
  const loop = await run([...loopArgs({ ...ns, kubeconfig: proxy.kubeconfig }), "--resync", "1s"]);
  await loop.ready();
  await proxy.hold((request) => !isWatch(request) && request.path.endsWith("/deployments")).arrived;
  expect((await loop.stop()).code).toBe(0);
  expect((await ns.get("Lease", "restamp-leader")).spec.holderIdentity).toBeFalsy();
});

test("behind a proxy that holds back the headers of watches, the loop works from its schedule and says why", async ({
  ns,
  proxy,
  run,
}) => {
  await adopt(ns, [app("1"), web()]);
  proxy.intercept(isWatch, () => undefined, Infinity);
  const loop = await run([...loopArgs({ ...ns, kubeconfig: proxy.kubeconfig }), "--schedule", "* * * * * *"]);
  await loop.ready();
  await ns.apply(app("2"));
  await runs(ns, "2");
  await loop.logged("a watch is slow to open");
  expect((await loop.stop()).code).toBe(0);
});

describe("a watch that has stalled", () => {
  test("on sources is repaired by a resync", async ({ ns, proxy, run }) => {
    await adopt(ns, [app("1"), web()]);
    proxy.intercept((request) => isWatch(request) && request.path.endsWith("/configmaps"), silent);
    const loop = await run([...loopArgs({ ...ns, kubeconfig: proxy.kubeconfig }), "--resync", "3s"]);
    await loop.ready();
    await ns.apply(app("2"));
    await runs(ns, "2");
    expect(await rollouts(ns)).toBe(2);
    expect(await loop.metric("restamp_resync_repairs_total", 'resource="sources"')).toBe(1);
  });

  const isLasting = (request) => isWatch(request) && Number(request.query.timeoutSeconds) > 1;
  const endsChecks = ({ request, response }) => {
    silent({ response });
    if (!isLasting(request)) response.end();
  };

  test.for([
    ["while a new connection still brings events", isLasting, silent],
    ["while no connection brings any", isWatch, silent],
    ["while a proxy ends each new one at once", isWatch, endsChecks],
  ] as const)("hides nothing from the schedule, %s", async ([, match, fault], { ns, proxy, run }) => {
    await adopt(ns, [app("1"), web()]);
    proxy.intercept(match, fault, Infinity);
    const loop = await run([...loopArgs({ ...ns, kubeconfig: proxy.kubeconfig }), "--schedule", "* * * * * *"]);
    await loop.ready();
    await ns.apply(app("2"), consumer("later"));
    await runs(ns, "2");
    await eventually(async () => expect(await stampOf(ns, "later")).toBeDefined());
    await loop.logged("a watch is open and brings no events");
    expect(await rollouts(ns)).toBe(2);
  });

  test("on sources cannot stamp old config over new", async ({ ns, proxy, run }) => {
    await adopt(ns, [app("1"), web()]);
    stall(proxy, "configmaps");
    const loop = await run(loopArgs({ ...ns, kubeconfig: proxy.kubeconfig }));
    await loop.ready();
    const passes = await loop.passes();
    await ns.apply(app("2"));
    // The loop sees this hook's stamp, while its cache still has the old source.
    expect((await reconcile(ns, "--wait")).outcomes).toEqual({ web: "restarted" });
    await eventually(async () => expect(await loop.passes()).toBeGreaterThan(passes));
    await loop.stop();
    expect([await tokenOf(ns), await rollouts(ns)]).toEqual([expect.stringMatching(/-1$/), 2]);
  });

  test("on workloads does not let the loop overspend the budget", async ({ ns, proxy, run }) => {
    await adopt(ns, [app("1"), consumer("a"), consumer("b")]);
    stall(proxy, "deployments");
    const loop = await run([...loopArgs({ ...ns, kubeconfig: proxy.kubeconfig }), "--max-rollouts", "1"]);
    await loop.ready();
    await ns.kubelet.holdStarts();
    await ns.apply(app("2"));
    await loop.logged("queued behind --max-rollouts 1");
    const passes = await loop.passes();
    await eventually(async () => expect(await loop.passes()).toBeGreaterThan(passes + 1));
    expect([await tokenOf(ns, "a"), await tokenOf(ns, "b")]).toEqual([expect.stringMatching(/-1$/), undefined]);
  });
});

test("a replica that waits is ready, watches nothing, and makes up for what happened once it leads", async ({
  ns,
  proxy,
  run,
}) => {
  await adopt(ns, [app("1"), web()]);
  const leader = await run(loopArgs(ns));
  await leader.ready();
  const other = await run(loopArgs({ ...ns, kubeconfig: proxy.kubeconfig }));
  await other.ready();
  expect(proxy.requests.filter(isWatch)).toEqual([]);
  await leader.stop();
  await ns.apply(app("2"));
  await runs(ns, "2");
  expect(await rollouts(ns)).toBe(2);
});

test("a namespace that starts to match is looked after with no tick", async ({ ns, run }) => {
  await deploy(ns, app("1"), web());
  await (await run([...loopArgs(ns), "--namespace-selector", `owner=${ns.name}`])).ready();
  expect(await stampOf(ns)).toBeUndefined();
  await ns.kubectl(["label", "namespace", ns.name, `owner=${ns.name}`]);
  await eventually(async () => expect(await stampOf(ns)).toBeDefined());
});

test("the loop obeys a freeze and a thaw with no tick, and reports it", async ({ ns, run }) => {
  await adopt(ns, [app("1"), web()]);
  const loop = await run(loopArgs(ns));
  await loop.ready();
  const command = (...args) => restamp([...args, "--kubeconfig", ns.kubeconfig, "--state-namespace", ns.name]);
  await command("freeze", "--reason", "release");
  await ns.apply(app("2"));
  await loop.logged("frozen until restamp unfreeze");
  expect(await loop.metric("restamp_freeze_start_timestamp_seconds", 'frozen="*"')).toBeGreaterThan(0);
  await command("unfreeze");
  await runs(ns, "2");
});

test("the loop stops a bad value at its canary, and reports the halt", async ({ ns, run }) => {
  await adopt(ns, [app("1"), consumer("a"), consumer("b")]);
  const loop = await run([...loopArgs(ns), "--canary", "1", "--soak", "10m"]);
  await loop.ready();
  await ns.nextSecond();
  await ns.apply(app("crash-after-1s"));
  await eventually(async () =>
    expect(await loop.metric("restamp_halts", 'workload="Deployment/a"', 'keys="value"')).toBe(1),
  );
  expect(await running(ns, "b")).toEqual(["1"]);
});

test("a promotion that the loop stores costs no pass over the whole scope", async ({ ns, run }) => {
  await adopt(ns, [app("1"), web()]);
  const loop = await run([...loopArgs(ns), "--canary", "1", "--soak", "1s"]);
  await loop.ready();
  const wholePasses = () => loop.metric("restamp_pass_duration_seconds_count", 'scope="whole"');
  const promote = async (value: string) => {
    await ns.nextSecond();
    await ns.apply(app(value));
    await runs(ns, value);
    await eventually(async () => {
      const { value: promotions } = JSON.parse((await ns.get("ConfigMap", "restamp-state")).data.promotions);
      expect(promotions.at(-1).finishedAt).toBeDefined();
    });
  };
  // A watch that opens, however late, asks for a whole pass too. So not every promotion is free of one.
  let nth = 2;
  await eventually(async () => {
    const before = await wholePasses();
    await promote(`${nth++}`);
    expect(await wholePasses()).toBe(before);
  });
});
