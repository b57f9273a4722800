import { describe, expect, inject } from "vitest";
import { configMap, deployment, secret } from "../../support/objects.ts";
import { answer, type Exchange, type Recorded, to } from "../../support/proxy.ts";
import { restamp, spawnRestamp } from "../../support/restamp.ts";
import { eventually, type Sandbox } from "../../support/sandbox.ts";
import { adopt, app, auto, deploy, rollouts, running, stampOf, tokenOf, web } from "../../support/scenario.ts";
import { loopArgs, test } from "./running.ts";

// Pod age would excuse a restart when a test's writes fall within one second.
const always = "--trust-pod-age=false";
const everySecond = ["--schedule", "* * * * * *"];
const isWatch = ({ query }: Recorded) => query.watch === "true";
const runs = (ns: Sandbox, value: string, name = "web") =>
  eventually(async () => expect(await running(ns, name)).toEqual([value]));
const restarted = (ns: Sandbox, times: number) =>
  eventually(async () => expect(await tokenOf(ns)).toMatch(new RegExp(`-${times}$`)));

describe("watches", () => {
  test("a change wakes a pass over its namespace alone, through metadata-only watches", async ({ ns, proxy, run }) => {
    const other = await ns.sibling();
    await Promise.all([deploy(ns, app("1"), web()), deploy(other, app("1"), web())]);
    const loop = await run([...loopArgs({ ...ns, kubeconfig: proxy.kubeconfig }), "-n", other.name]);
    await loop.ready();
    // A replica that waits for the lead is ready too, and the first pass reads both namespaces.
    await eventually(async () => expect(await loop.passes()).toBeGreaterThan(0));
    const before = proxy.requests.length;

    await ns.apply(app("2"));
    await runs(ns, "2");

    const since = proxy.requests.slice(before).filter((request) => !isWatch(request));
    expect(since.filter(({ path }) => path.includes(other.name))).toEqual([]);
    const onSources = proxy.requests.filter((each) => isWatch(each) && /(configmaps|secrets)$/.test(each.path));
    expect(new Set(onSources.map(({ path }) => path)).size).toBe(4);
    for (const { accept } of onSources) expect(accept).toContain("as=PartialObjectMetadata");
    await loop.logged(`info: ${ns.name}/Deployment/web restarted: ConfigMap/app changed`);
    expect(await loop.metric("restamp_workloads", 'kind="Deployment"')).toBe(2);
    expect(await loop.metric("reloader_reload_executed_total", 'success="true"')).toBe(1);
  });

  test("churn in other sources, or in the metadata of its own, restarts nothing", async ({ ns, proxy, run }) => {
    await deploy(ns, app("1"), web());
    const loop = await run(loopArgs({ ...ns, kubeconfig: proxy.kubeconfig }));
    await loop.ready();
    const reads = () => proxy.requests.filter(to("GET", "/configmaps/app")).length;
    const before = reads();

    for (let beat = 0; beat < 10; beat++) await ns.apply(configMap("lock", { beat: `${beat}` }));
    await ns.apply(secret("token", { value: "x" }));
    // One read may serve any number of writes, so they go on until there have been several.
    let beat = 0;
    await eventually(async () => {
      const marks = { beat: `${beat++}` };
      await ns.patch("ConfigMap", "app", { metadata: { annotations: marks, labels: marks } });
      expect(reads()).toBeGreaterThan(before + 2);
    });
    expect(await tokenOf(ns)).toBeUndefined();
    expect(proxy.requests.filter(to("GET", "/configmaps/lock"))).toEqual([]);

    await ns.apply(app("2"));
    await runs(ns, "2");
  });

  test("a source that joins a label rule, leaves it, or is deleted wakes a pass", async ({ ns, run }) => {
    const plugin = (name: string) => configMap(name, { value: name }, { labels: { plugins: "web" } });
    const annotations = { "reloader.stakater.com/search-by-label": "plugins=web" };
    await deploy(ns, plugin("a"), deployment("web", { annotations }));
    await (await run([...loopArgs(ns), always])).ready();

    await ns.apply(plugin("b"));
    await restarted(ns, 1);
    await ns.patch("ConfigMap", "a", { metadata: { labels: null } });
    await restarted(ns, 2);
    await ns.delete("ConfigMap", "b");
    await restarted(ns, 3);
  });

  test("a write during the pass that first learns of its workload is not lost", async ({ ns, proxy, run }) => {
    await deploy(ns, app("1"), web());
    const stamping = proxy.hold(to("PATCH", "/deployments/web"));
    await run(loopArgs({ ...ns, kubeconfig: proxy.kubeconfig }));
    await stamping.arrived;
    await ns.nextSecond();
    await ns.apply(app("2"));
    stamping.release();
    await runs(ns, "2");
  });

  test("a watch that expired is followed by a pass for what it missed", async ({ ns, proxy, run }) => {
    await deploy(ns, app("1"), web());
    let expire!: () => void;
    const expired = new Promise<void>((resolve) => (expire = resolve));
    proxy.intercept(
      (request) => isWatch(request) && request.path.endsWith("/configmaps"),
      (exchange) => expired.then(() => answer(410)(exchange)),
    );
    await (await run(loopArgs({ ...ns, kubeconfig: proxy.kubeconfig }))).ready();
    await ns.apply(app("2"));
    expire();
    await runs(ns, "2");
  });

  test("an edit of a CSI driver's report wakes a pass", async ({ ns, proxy, run }) => {
    const csi = { driver: "secrets-store.csi.k8s.io", volumeAttributes: { secretProviderClass: "vault" } };
    const container = { volumeMounts: [{ name: "v", mountPath: "/v" }] };
    await ns.apply(web({ container, pod: { volumes: [{ name: "v", csi }] }, envFrom: [], replicas: 0 }));
    // The driver's CRDs are cluster-wide, so the proxy stands in for them.
    const reports = to("GET", "/secretproviderclasspodstatuses");
    proxy.intercept(reports, answer(200, { body: { kind: "List", items: [], metadata: { resourceVersion: "1" } } }));
    const watch = new Promise<Exchange>((resolve) =>
      proxy.intercept(reports, (exchange) => {
        exchange.response.writeHead(200, { "content-type": "application/json" }).flushHeaders();
        resolve(exchange);
      }),
    );
    const loop = await run([...loopArgs({ ...ns, kubeconfig: proxy.kubeconfig }), "--enable-csi-integration"]);
    await loop.ready();

    const edit = { type: "MODIFIED", object: { metadata: { namespace: ns.name, name: "a", resourceVersion: "2" } } };
    const passes = await loop.passes();
    (await watch).response.write(`${JSON.stringify(edit)}\n`);
    await eventually(async () => expect(await loop.passes()).toBeGreaterThan(passes));
  });

  test("with no right to watch or to write Events, it warns once and the schedule converges", async ({ ns, run }) => {
    const kubeconfig = await ns.kubeconfigFor([
      { apiGroups: ["", "apps", "batch"], resources: ["*"], verbs: ["get", "list", "patch"] },
    ]);
    await deploy(ns, app("1"), web());
    const loop = await run([...loopArgs({ ...ns, kubeconfig }), ...everySecond, always]);
    await loop.ready();
    for (const value of ["2", "3"]) {
      await ns.apply(app(value));
      await runs(ns, value);
    }
    const { stderr } = await loop.stop();
    expect(stderr.match(/^warn: changes will wait for --schedule.*watch configmaps/gm)).toHaveLength(1);
    expect(stderr.match(/^warn: Events are forbidden/gm)).toHaveLength(1);
  });
});

describe("pacing", () => {
  test("the queue moves as places free up, and a narrow pass counts rollouts elsewhere", async ({ ns, run }) => {
    const other = await ns.sibling();
    await Promise.all([deploy(ns, app("1"), web()), deploy(other, app("1"), web())]);
    const loop = await run([...loopArgs(ns), "-n", other.name, "--max-rollouts", "1"]);
    await loop.ready();

    await ns.kubelet.holdStarts();
    await ns.apply(app("2"));
    await restarted(ns, 1);
    await other.apply(app("2"));
    await loop.logged("queued behind --max-rollouts 1");
    expect(await tokenOf(other)).toBeUndefined();

    await ns.kubelet.release();
    await runs(other, "2");
  });

  test("a restart that waits for quiet is made with no further write", async ({ ns, run }) => {
    await deploy(ns, app("1"), web());
    const loop = await run([...loopArgs(ns), "--settle", "500ms"]);
    await loop.ready();
    await ns.apply(app("2"));
    await runs(ns, "2");
  });

  test("two replicas give one restart and one Event", async ({ ns, run }) => {
    await adopt(ns, [app("1"), web()]);
    const replicas = await Promise.all([1, 2].map(() => run([...loopArgs(ns), "--enable-ha"])));
    await Promise.all(replicas.map((loop) => loop.ready()));
    await ns.apply(app("2"));
    await runs(ns, "2");
    await Promise.all(replicas.map((loop) => loop.stop()));

    expect(await rollouts(ns)).toBe(2);
    expect((await ns.list("Event")).filter(({ reason }) => reason === "Reloaded")).toHaveLength(1);
  });
});

describe("the process", () => {
  test("it is live from the start, and ready after a pass, which it retries", async ({ ns, proxy, run }) => {
    proxy.intercept(to("GET", "/leases/restamp"), answer(400));
    const retry = proxy.hold(to("GET", "/leases/restamp"));
    const loop = await run([...loopArgs({ ...ns, kubeconfig: proxy.kubeconfig }), "--watch=false"]);
    await retry.arrived;
    const statuses = () =>
      Promise.all(["/healthz", "/live", "/readyz", "/debug/pprof/"].map(async (path) => (await loop.get(path)).status));

    expect(await statuses()).toEqual([200, 200, 503, 404]);
    expect(await loop.metric("restamp_passes_total", 'result="failure"')).toBe(1);
    expect(await loop.metric("restamp_last_success_timestamp_seconds")).toBeUndefined();
    retry.release();
    await loop.ready();
    expect(await loop.metric("restamp_last_success_timestamp_seconds")).toBeGreaterThan(0);
    expect(proxy.requests.filter(isWatch)).toEqual([]);
  });

  test("SIGTERM finishes the patch in hand, frees the Lease and exits 0", async ({ ns, proxy, onTestFinished }) => {
    await adopt(ns, [app("1"), web()]);
    await ns.apply(app("2"));
    const patch = proxy.hold(to("PATCH", "/deployments/web"));
    const { child, output, done } = spawnRestamp(inject("bin"), loopArgs({ ...ns, kubeconfig: proxy.kubeconfig }));
    onTestFinished(() => void child.kill("SIGKILL"));
    await patch.arrived;
    child.kill("SIGTERM");
    await eventually(() => expect(output.stderr).toContain("info: stopping"));
    patch.release();

    expect(await done).toMatchObject({ code: 0, stdout: "", stderr: expect.stringContaining("web restarted") });
    expect(await tokenOf(ns)).toMatch(/-1$/);
    expect((await ns.get("Lease", "restamp")).spec.holderIdentity).toBeFalsy();
    expect((await ns.list("Event")).map(({ reason }) => reason)).toContain("Reloaded");
  });

  test("a dry run logs each finding once, and writes nothing", async ({ ns, proxy, run }) => {
    await adopt(ns, [app("1"), web()]);
    await ns.apply(deployment("odd", { annotations: { ...auto, "restamp.io/cooldown": "soon" } }));
    const stamp = await stampOf(ns);
    const loop = await run([...loopArgs({ ...ns, kubeconfig: proxy.kubeconfig }), "--dry-run", "--settle", "1h"]);
    await loop.ready();
    for (const value of ["2", "3"]) {
      const passes = await loop.passes();
      await ns.apply(app(value));
      await eventually(async () => expect(await loop.passes()).toBeGreaterThan(passes));
    }
    expect(await loop.metric("reloader_reload_executed_total")).toBe(0);

    const { stderr } = await loop.stop();
    expect(stderr.match(/dry run: \S+ (restarted|invalid)/g)).toHaveLength(2);
    expect(proxy.requests.filter(({ method }) => method !== "GET")).toEqual([]);
    expect(await stampOf(ns)).toEqual(stamp);
  });

  test("a port that is taken, a bad address and a bad schedule each get one line", async ({ ns, proxy }) => {
    const taken = new URL(proxy.server).host;
    const attempts = [
      ["--metrics-addr", taken],
      ["--metrics-addr", "http"],
      ["--schedule", "often"],
    ];
    expect(await Promise.all(attempts.map((args) => restamp([...loopArgs(ns), ...args])))).toMatchObject([
      { code: 1, stderr: `error: --metrics-addr: cannot listen on ${taken} (EADDRINUSE)\n` },
      { code: 2, stderr: 'error: --metrics-addr: "http" is not an address such as :9090\n' },
      { code: 2, stderr: 'error: --schedule: "often" is not a cron expression such as "*/5 * * * *"\n' },
    ]);
  });
});
