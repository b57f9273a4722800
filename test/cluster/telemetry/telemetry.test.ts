import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { configMap, deployment } from "../../support/objects.ts";
import { answer, to } from "../../support/proxy.ts";
import { passArgs, reconcile, reportOf, restamp, start } from "../../support/restamp.ts";
import { eventually, type Sandbox } from "../../support/sandbox.ts";
import { adopt, app, auto, deploy, stampOf, tokenOf, web } from "../../support/scenario.ts";
import { startReceiver } from "../../unit/telemetry/receiver.ts";
import { loopArgs, sample, test } from "../runner/running.ts";

const odd = deployment("odd", { annotations: { ...auto, "restamp.io/cooldown": "soon" }, replicas: 0 });
const lastSuccess = "restamp_last_success_timestamp_seconds";

async function eventsIn(ns: Sandbox): Promise<string[]> {
  const ours = (await ns.list("Event")).filter(({ source }) => source.component === "restamp");
  return ours.map(({ type, reason, involvedObject }) => `${involvedObject.name} ${type} ${reason}`).sort();
}

describe("Events and alerts", () => {
  test("a restart gives an Event that kubectl describe shows, and an alert", async ({ ns, onTestFinished }) => {
    const { env, posts } = await startReceiver(onTestFinished);
    await adopt(ns, [app("1"), web()]);
    await ns.apply(app("2"));

    await restamp([...passArgs(ns), "--dry-run"], { env });
    expect([await eventsIn(ns), posts]).toEqual([[], []]);

    await restamp(passArgs(ns), { env: { ...env, ALERT_ADDITIONAL_INFO: "prod" } });
    expect(await ns.kubectl(["describe", "deployment", "web"])).toMatch(
      /Normal +Reloaded +\S+ +restamp +restarted: ConfigMap\/app changed/,
    );
    expect(posts.map(({ body }) => body)).toEqual([
      `prod : Restamp: 1 Reloaded\nReloaded ${ns.name}/Deployment/web: ConfigMap/app changed`,
    ]);
  });

  test("one-shot runs warn once of each trouble, with no write to the workload", async ({ ns, onTestFinished }) => {
    const { env, posts } = await startReceiver(onTestFinished);
    await adopt(ns, [app("1"), web({ spec: { updateStrategy: { type: "OnDelete" } } }, "DaemonSet")]);
    await ns.apply(app("2"));
    await reconcile(ns, "--events=false");
    await ns.apply(odd, deployment("lost", { annotations: auto, envFrom: ["ConfigMap/gone"], replicas: 0 }));

    for (let run = 0; run < 3; run++) await restamp(passArgs(ns), { env });

    expect(await eventsIn(ns)).toEqual(["lost Warning Blocked", "odd Warning Invalid", "web Warning Stale"]);
    expect(posts).toHaveLength(1);
    expect(posts[0]!.body).toContain("its pods require ConfigMap/gone");
    expect([await stampOf(ns, "odd"), await stampOf(ns, "lost")]).toEqual([undefined, undefined]);

    await ns.patch("Deployment", "odd", { metadata: { annotations: { "restamp.io/cooldown": "later" } } });
    await restamp(passArgs(ns), { env });
    expect(posts.map(({ body }) => body).slice(1)).toEqual([expect.stringMatching(/^Restamp: 1 Invalid\n.*"later"/)]);
  });

  test("a suspected stale gives one Event and no alert", async ({ ns, proxy, onTestFinished }) => {
    const { env, posts } = await startReceiver(onTestFinished);
    await deploy(ns, app("1"), web());
    await ns.nextSecond();
    await ns.apply(app("2"));
    const args = [...passArgs({ ...ns, kubeconfig: proxy.kubeconfig }), "--first-sight-window", "0s"];

    for (let run = 0; run < 2; run++) expect(reportOf(await restamp(args, { env })).outcomes).toEqual({ web: "stale" });

    expect([await eventsIn(ns), posts]).toEqual([["web Warning Stale"], []]);
    expect(proxy.requests.filter(to("POST", "/events"))).toHaveLength(1);
  });

  test("a halt gives an Event and an alert that name the source", async ({ ns, run, onTestFinished }) => {
    const { env, posts } = await startReceiver(onTestFinished);
    await adopt(ns, [app("1"), web(), deployment("worker", { annotations: auto, envFrom: ["ConfigMap/app"] })]);
    const loop = await run([...loopArgs(ns), "--max-rollouts", "1"], env);
    await ns.apply(configMap("app", { value: "crash" }));
    await loop.logged("halted until ConfigMap/app is corrected");
    await loop.stop();

    expect(await eventsIn(ns)).toEqual(["web Normal Reloaded", "web Warning RolloutFailed", "worker Warning Halted"]);
    expect((await ns.list("Event")).find(({ reason }) => reason === "Halted")!.message).toContain("ConfigMap/app");
    expect(posts.at(-1)!.body).toMatch(/^Halted \S+worker: .*halted until ConfigMap\/app is corrected/m);
  });

  test("flapping gives a warning in the log and an Event", async ({ ns, run }) => {
    await adopt(ns, [app("0"), web()]);
    const loop = await run([...loopArgs(ns), "--trust-pod-age=false"]);
    for (let count = 1; count <= 5; count++) {
      await ns.apply(app(`${count}`));
      await eventually(async () => expect(await tokenOf(ns)).toMatch(new RegExp(`-${count}$`)));
    }
    await ns.apply(app("6"));
    await loop.logged(`warn: ${ns.name}/Deployment/web deferred: ConfigMap/app changed; flapping`);
    await loop.stop();
    expect(await eventsIn(ns)).toEqual([...Array(5).fill("web Normal Reloaded"), "web Warning Flapping"]);
  });

  test("a dead receiver neither holds up nor fails a restart, and its URL is not logged", async ({
    ns,
    onTestFinished,
  }) => {
    const receiver = await startReceiver(onTestFinished);
    const unanswered: any[] = [];
    receiver.respond = (response) => unanswered.push(response);
    await adopt(ns, [app("1"), web()]);
    await ns.apply(app("2"));
    const { done } = start([...passArgs(ns), "--log-level", "debug"], { env: receiver.env });

    await eventually(() => expect(unanswered).toHaveLength(1));
    expect(await tokenOf(ns)).toMatch(/-1$/);
    expect((await ns.get("Lease", "restamp")).spec.holderIdentity).toBeFalsy();
    unanswered[0].writeHead(404).end();

    const { code, stdout, stderr } = await done;
    expect([code, stderr]).toEqual([0, expect.stringContaining("warn: an alert did not reach the webhook")]);
    expect(stdout + stderr).not.toContain("s3cr3t");
  });
});

describe("metrics of one-shot runs", () => {
  test("a refused patch is a ReloadFail, and does not spoil the pass for the others", async ({ ns, proxy }) => {
    await adopt(ns, [app("1"), web(), deployment("worker", { annotations: auto, envFrom: ["ConfigMap/app"] })]);
    await ns.apply(app("2"));
    proxy.intercept(to("PATCH", "/deployments/worker"), answer(422));
    const file = join(ns.cluster.directory, `${ns.name}.prom`);
    const env = { METRICS_COUNT_BY_NAMESPACE: "enabled" };
    await restamp([...passArgs({ ...ns, kubeconfig: proxy.kubeconfig }), "--metrics-file", file], { env });

    const text = await readFile(file, "utf8");
    expect(await eventsIn(ns)).toEqual(["web Normal Reloaded", "worker Warning ReloadFail"]);
    for (const success of ['success="true"', 'success="false"']) {
      expect(sample(text, "reloader_reload_executed_total", success)).toBe(1);
      expect(sample(text, "reloader_reload_executed_total_by_namespace", success, ns.name)).toBe(1);
    }
    expect(sample(text, "restamp_workloads", 'outcome="failed"', 'cause="write"')).toBe(1);
    expect(sample(text, "restamp_api_requests_total", 'method="PATCH"', 'code="422"')).toBe(1);
    expect(sample(text, lastSuccess)).toBeGreaterThan(0);
  });

  test("the last success outlasts a failed run, on a gateway and in a file", async ({ ns, proxy, onTestFinished }) => {
    const { url, posts } = await startReceiver(onTestFinished);
    const file = join(ns.cluster.directory, `${ns.name}.prom`);
    const args = [...passArgs({ ...ns, kubeconfig: proxy.kubeconfig }), "--pushgateway", url, "--metrics-file", file];
    await restamp(args);
    proxy.intercept(to("GET", "/leases/restamp"), answer(400));
    expect((await restamp(args)).code).toBe(1);

    expect(posts.map(({ method, path }) => `${method} ${path}`)).toEqual(Array(2).fill("POST /metrics/job/restamp"));
    expect(posts[1]!.body).not.toContain(lastSuccess);
    expect(sample(posts[1]!.body, "restamp_passes_total", 'result="failure"')).toBe(1);
    expect(sample(posts[0]!.body, lastSuccess)).toBeGreaterThan(0);
    expect(sample(await readFile(file, "utf8"), lastSuccess)).toBe(sample(posts[0]!.body, lastSuccess));
  });

  test("neither a hook nor a dry run passes for the install's last success", async ({ ns, onTestFinished }) => {
    const { url, posts } = await startReceiver(onTestFinished);
    await reconcile(ns, "--pushgateway", url, "--dry-run");
    await reconcile(ns, "--pushgateway", `${url}/metrics/job/restamp/cluster/prod`, "--argocd-app", "shop");

    expect(posts.map(({ path }) => path)).toEqual([
      `/metrics/job/restamp/cluster/prod/hook@base64/${Buffer.from("Application shop").toString("base64url")}`,
    ]);
    expect(posts[0]!.body).not.toMatch(/restamp_last_success|restamp_workloads/);
  });
});
