import { describe, expect } from "vitest";
import type { KubeObject } from "../../../support/objects.ts";
import { answer, type Match, startProxy, to } from "../../../support/proxy.ts";
import { reconcile, type Report, restamp } from "../../../support/restamp.ts";
import { eventually, type Sandbox, test } from "../../../support/sandbox.ts";
import { adopt, app, auto, stampOf, web } from "../../../support/scenario.ts";
import { anyWorkload } from "./builders.ts";

function task(kind: string, options: Parameters<typeof anyWorkload>[2] = {}): KubeObject {
  return anyWorkload(kind, "task", {
    annotations: { ...auto, "restamp.io/rerun": "true" },
    envFrom: ["ConfigMap/app"],
    ...options,
  });
}

async function jobNames(ns: Sandbox): Promise<string[]> {
  return (await ns.list("Job")).map(({ metadata }) => metadata.name);
}

function completed(ns: Sandbox, name: string): Promise<KubeObject> {
  return eventually(async () => {
    const job = await ns.get("Job", name);
    expect(job.status.conditions).toContainEqual(expect.objectContaining({ type: "Complete" }));
    return job;
  });
}

/** What the pods of the one Job there is started with, once it has finished. */
async function ranWith(ns: Sandbox): Promise<(string | undefined)[]> {
  const names = await jobNames(ns);
  expect(names).toHaveLength(1);
  const { metadata } = await completed(ns, names[0]!);
  const pods = await ns.list("Pod", `batch.kubernetes.io/controller-uid=${metadata.uid}`);
  return Promise.all(pods.map(async (pod) => (await ns.podStartedWith(pod, "ConfigMap/app"))?.value));
}

/** Simulates a pass that dies at the first matching request: from then on, its requests about Jobs are refused. */
async function dyingAt(ns: Sandbox, match: Match): Promise<Report> {
  const proxy = await startProxy(ns.cluster, ns.kubeconfig);
  let dead = false;
  proxy.intercept((request) => (dead ||= match(request)) && request.path.includes("/batch/"), answer(400), Infinity);
  return reconcile(ns, "--kubeconfig", proxy.kubeconfig).finally(() => proxy.close());
}

/** These match the request that creates a Job, and the patch that records that the Job has begun. */
const creates =
  (name: RegExp): Match =>
  (request) =>
    to("POST", "/jobs")(request) && name.test(JSON.parse(request.body).metadata.name);
const marksBegun: Match = ({ method, path, body }) =>
  method === "PATCH" && path.includes("/batch/") && !/rollout|managedFields/.test(body);

describe("a task that has not asked to run again", () => {
  const plain = (kind: string, name: string, annotations = {}) =>
    anyWorkload(kind, name, { annotations: { ...auto, ...annotations }, envFrom: ["ConfigMap/app"] });
  const uids = async (ns: Sandbox) => (await ns.list("Job")).map(({ metadata }) => metadata.uid);

  test("is left as it is, and its row and doctor say how to opt in", async ({ ns }) => {
    await adopt(ns, [app("A"), plain("CronJob", "billing"), plain("Job", "migration")]);
    const before = await uids(ns);
    await ns.nextSecond();
    await ns.apply(app("B"));
    const report = await reconcile(ns);
    expect(report.row("billing")).toMatchObject({
      outcome: "restamped",
      reason: expect.stringContaining("its next run reads the new config"),
    });
    expect(report.row("migration").reason).toMatch(/it ran with the old config.*restamp.io\/rerun/);
    expect(await uids(ns)).toEqual(before);
    const { stdout } = await restamp(["doctor", "--kubeconfig", ns.kubeconfig, "-n", ns.name]);
    expect(stdout).toContain(`${ns.name}/CronJob/billing is not run when its config changes`);
  });

  test("runs under --rerun-jobs, unless it says no or another controller owns it", async ({ ns }) => {
    const [owner] = await ns.apply(app("A"));
    const owned = plain("Job", "owned", { "restamp.io/rerun": "true" });
    owned.metadata.ownerReferences = [
      { apiVersion: "v1", kind: "ConfigMap", name: "app", uid: owner!.metadata.uid, controller: true },
    ];
    await adopt(ns, [plain("Job", "asked"), plain("Job", "refuses", { "restamp.io/rerun": "false" }), owned]);
    await ns.nextSecond();
    await ns.apply(app("B"));
    const report = await reconcile(ns, "--rerun-jobs");
    expect(report.outcomes).toEqual({ asked: "restarted", refuses: "restamped", owned: "restamped" });
    expect(report.row("owned").reason).toContain("It belongs to ConfigMap/app");
  });
});

test("a task runs only once another consumer has proven the value", async ({ ns }) => {
  const waves = ["--canary=5", "--soak=1s"];
  await adopt(ns, [app("A"), task("CronJob"), web()]);
  await ns.apply(app("B"));
  expect((await reconcile(ns, ...waves)).outcomes).toEqual({ web: "restarted", task: "deferred" });
  expect((await reconcile(ns, ...waves, "--wait")).outcomes.task).toBe("restarted");
});

describe("a CronJob", () => {
  test("starts one Job that it owns, without GitOps tracking metadata", async ({ ns }) => {
    const cronJob = task("CronJob");
    cronJob.spec.jobTemplate.metadata = {
      labels: { team: "a", "app.kubernetes.io/instance": "shop", "kustomize.toolkit.fluxcd.io/name": "shop" },
      annotations: { ...auto, "argocd.argoproj.io/tracking-id": "shop:batch/CronJob:shop/task" },
    };
    await adopt(ns, [app("A"), cronJob]);
    expect(await jobNames(ns)).toEqual([]);

    await ns.apply(app("B"));
    expect((await reconcile(ns, "--dry-run")).outcomes).toEqual({ task: "restarted" });
    expect((await reconcile(ns)).row("task")).toMatchObject({ outcome: "restarted", changed: ["ConfigMap/app"] });
    expect((await reconcile(ns)).outcomes).toEqual({ task: "current" });
    expect(await ranWith(ns)).toEqual(["B"]);

    const [{ metadata }] = (await ns.list("Job")) as [KubeObject];
    expect(metadata.ownerReferences).toMatchObject([{ kind: "CronJob", name: "task", controller: true }]);
    expect(metadata.labels).toEqual({ team: "a" });
    expect(metadata.annotations).toEqual({ ...auto, "cronjob.kubernetes.io/instantiate": "manual" });
  });

  test.for<[string, Match]>([
    ["before", creates(/^task-/)],
    ["after", marksBegun],
  ])("starts one Job though a pass dies %s creating it, and its TTL is zero", async ([, moment], { ns }) => {
    await adopt(ns, [app("A"), task("CronJob", { job: { ttlSecondsAfterFinished: 0 } })]);
    await ns.apply(app("B"));
    expect((await dyingAt(ns, moment)).outcomes).toEqual({ task: "failed" });
    await Promise.all((await jobNames(ns)).map((name) => completed(ns, name)));
    const started = await jobNames(ns);

    const proxy = await startProxy(ns.cluster, ns.kubeconfig);
    const outcome = async () => (await reconcile(ns, "--kubeconfig", proxy.kubeconfig)).outcomes.task;
    expect(await outcome()).toBe("restarted");
    await eventually(async () => expect(await jobNames(ns)).toEqual([]));
    expect(await outcome()).toBe("current");
    await proxy.close();
    const created = proxy.requests.filter((request) => to("POST", "/jobs")(request) && request.status === 201);
    expect(started.length + created.length).toBe(1);
  });

  test("defers its run while it is suspended", async ({ ns }) => {
    await adopt(ns, [app("A"), task("CronJob", { spec: { suspend: true } })]);
    await ns.apply(app("B"));
    expect((await reconcile(ns)).row("task")).toMatchObject({
      outcome: "deferred",
      reason: "ConfigMap/app changed; it is suspended",
    });
    expect(await jobNames(ns)).toEqual([]);

    await ns.apply(task("CronJob"));
    expect((await reconcile(ns)).outcomes).toEqual({ task: "restarted" });
    expect(await ranWith(ns)).toEqual(["B"]);
  });

  test("waits under Forbid for an active Job, and uses none of the rollout budget meanwhile", async ({ ns }) => {
    await adopt(ns, [app("A"), task("CronJob", { spec: { concurrencyPolicy: "Forbid" } })]);
    await ns.kubelet.holdJobs();
    await ns.apply(app("B"));
    await reconcile(ns);
    const [first] = await jobNames(ns);

    await ns.apply(web());
    await ns.rolledOut("Deployment", "web");
    await reconcile(ns);
    await ns.apply(app("C"));
    const report = await reconcile(ns, "--max-rollouts=1");
    expect(report.outcomes).toEqual({ task: "deferred", web: "restarted" });
    expect(report.row("task").reason).toContain(`waits for ${first} to finish`);

    await ns.kubelet.release();
    await completed(ns, first!);
    expect((await reconcile(ns)).outcomes.task).toBe("restarted");
    expect(await jobNames(ns)).toHaveLength(2);
  });
});

describe("a Job", () => {
  test("is recreated with the same name, spec and labels", async ({ ns }) => {
    const given = { backoffLimit: 2, ttlSecondsAfterFinished: 3600 };
    await adopt(ns, [app("A"), task("Job", { labels: { team: "a" }, job: given })]);
    const old = await completed(ns, "task");

    await ns.apply(app("B"));
    expect((await reconcile(ns)).outcomes).toEqual({ task: "restarted" });
    expect((await reconcile(ns)).outcomes).toEqual({ task: "current" });
    expect(await ranWith(ns)).toEqual(["B"]);

    const { metadata, spec } = await ns.get("Job", "task");
    expect(spec).toMatchObject({ ...given, suspend: false, template: { spec: old.spec.template.spec } });
    expect(metadata.labels).toEqual({ team: "a" });
    expect(metadata.annotations).toEqual({
      ...auto,
      "restamp.io/rerun": "true",
      "restamp.io/stamp": expect.any(String),
    });
    // The tool that deployed the Job can apply it again, although its template is immutable.
    await ns.apply(task("Job", { labels: { team: "a" }, job: given }));
  });

  test.for<[string, Match]>([
    ["saving the copy", creates(/-restamp-/)],
    ["deleting the old Job", to("DELETE", "/jobs/task")],
    ["creating the new Job", creates(/^task$/)],
    ["deleting the copy", ({ method, path }) => method === "DELETE" && path.includes("-restamp-")],
    ["resuming the new Job", marksBegun],
  ])("runs once when a pass dies before %s", async ([, moment], { ns }) => {
    await adopt(ns, [app("A"), task("Job")]);
    await completed(ns, "task");
    await ns.apply(app("B"));
    expect((await dyingAt(ns, moment)).outcomes).toEqual({ task: "failed" });

    const restarted = (await reconcile(ns)).workloads.filter(({ outcome }) => outcome !== "current");
    expect(restarted).toMatchObject([{ name: "task", outcome: "restarted", changed: ["ConfigMap/app"] }]);
    expect((await reconcile(ns)).outcomes).toEqual({ task: "current" });
    expect(await ranWith(ns)).toEqual(["B"]);
  });

  test("is not recreated when someone deployed a Job of that name in the meantime", async ({ ns }) => {
    await adopt(ns, [app("A"), task("Job")]);
    await ns.apply(app("B"));
    await dyingAt(ns, creates(/^task$/));
    const [deployed] = await ns.apply(task("Job"));

    expect((await reconcile(ns)).summary).toEqual({ adopted: 1, current: 1 });
    expect((await ns.list("Job")).map(({ metadata }) => metadata.uid)).toEqual([deployed!.metadata.uid]);
  });

  test("stays suspended, and keeps a selector of its own", async ({ ns }) => {
    const job = { suspend: true, manualSelector: true, selector: { matchLabels: { app: "task" } } };
    await adopt(ns, [app("A"), task("Job", { job })]);
    await ns.apply(app("B"));
    expect((await reconcile(ns)).outcomes).toEqual({ task: "restarted" });
    expect((await ns.get("Job", "task")).spec).toMatchObject(job);
  });

  test("is not run for an edit from before the install, and Helm and Argo CD hooks are ignored", async ({ ns }) => {
    const hook = (name: string, key: string) => anyWorkload("Job", name, { annotations: { ...auto, [key]: "x" } });
    await ns.apply(app("A"), task("Job"), hook("helm", "helm.sh/hook"), hook("argo", "argocd.argoproj.io/hook"));
    await ns.nextSecond();
    await ns.apply(app("B"));
    expect((await reconcile(ns)).outcomes).toEqual({ task: "adopted" });
  });
});

describe("with the rights of Reloader's stock role, a pass", () => {
  const rule = (group: string, resources: string, verbs: string) => ({
    apiGroups: [group],
    resources: resources.split(" "),
    verbs: verbs.split(" "),
  });
  const withoutJobs = [
    rule("", "configmaps secrets", "get list watch"),
    rule("apps", "deployments daemonsets statefulsets", "get list update patch"),
    rule("", "events", "create patch"),
  ];
  const stock = [
    ...withoutJobs,
    rule("batch", "cronjobs", "get list"),
    rule("batch", "jobs", "get list create delete"),
  ];

  test("restarts for a change, and says what more rights would add", async ({ ns }) => {
    const as = ["--kubeconfig", await ns.kubeconfigFor(stock)];
    await ns.apply(app("A"), web(), task("Job"), { ...task("CronJob"), metadata: { name: "cron", annotations: auto } });
    await ns.rolledOut("Deployment", "web");
    expect((await reconcile(ns, ...as)).outcomes.web).toBe("adopted");

    await ns.apply(app("B"));
    const report = await reconcile(ns, ...as);
    expect(report).toMatchObject({ code: 0, outcomes: { web: "restarted", task: "blocked", cron: "blocked" } });
    expect(report.row("cron").reason).toContain('RBAC does not grant "patch" on "cronjobs"');
    expect(report.stderr.match(/may not list pods/g)).toHaveLength(1);

    await ns.rolledOut("Deployment", "web");
    expect((await reconcile(ns, ...as)).outcomes.web).toBe("current");
    expect(await stampOf(ns)).toMatchObject({ count: 1 });
  });

  test("skips the kinds that it may not list", async ({ ns }) => {
    await ns.apply(app("A"), web(), task("Job"));
    const report = await reconcile(ns, "--kubeconfig", await ns.kubeconfigFor(withoutJobs));
    expect([report.code, report.outcomes]).toEqual([0, { web: "adopted" }]);
    expect(report.stderr.match(/passing over cronjobs,.*jobs, which Restamp may not list/g)).toHaveLength(1);
  });
});

test("a recreated Job's fields still belong to whoever applied them", async ({ ns }) => {
  const labelled = (version: string) => JSON.stringify(task("Job", { labels: { version } }));
  const apply = (version: string) =>
    ns.kubectl(["apply", "--server-side", "--field-manager=helm", "-f", "-"], { input: labelled(version) });
  await ns.apply(app("A"));
  await apply("1");
  await completed(ns, "task");
  await reconcile(ns);
  await ns.apply(app("B"));
  expect((await reconcile(ns)).outcomes).toEqual({ task: "restarted" });

  await apply("2");
  expect((await ns.get("Job", "task")).metadata.labels.version).toBe("2");
  expect((await reconcile(ns)).outcomes).toEqual({ task: "current" });
});
