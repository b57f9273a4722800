import { expect } from "vitest";
import { anyWorkload, csiVolume, mounting, mountReport, providerClass } from "../cluster/core/kinds/builders.ts";
import type { Fleet } from "../cluster/strategies/git/fleet.ts";
import { configMap, deployment, type KubeObject, secret } from "../support/objects.ts";
import { answer, type Match, to } from "../support/proxy.ts";
import { eventually } from "../support/sandbox.ts";
import { app, auto, deploy, rollouts, running, tokenOf, web } from "../support/scenario.ts";
import type { Install } from "./install.ts";

/** A state in which one version of Restamp can leave a cluster for another. */
export interface State {
  /** Brings the cluster into the state, with the version that is installed first. */
  arrange(install: Install, git: Fleet): Promise<unknown>;
  /** What a further pass says, by workload. Absent where the restart is half done, since that pass must finish it. */
  outcomes?: Record<string, string>;
  /** Lets the second version go on from there, and checks that the change gives exactly one restart. */
  carryOn?(install: Install, git: Fleet): Promise<unknown>;
}

const closedWindow = "--window=0 0 29 2 *";
const openWindow = "--window=* * * * *";
const argo = "--is-argo-rollouts";

const consumer = (kind: string, name = "web", options = {}) =>
  anyWorkload(kind, name, { annotations: auto, envFrom: ["ConfigMap/app"], ...options });
const byLabel = (selector: string) => ({ "reloader.stakater.com/search-by-label": selector });

async function expectPass(install: Install, outcomes: Record<string, string>, ...args: string[]): Promise<void> {
  const report = await install.pass(...args);
  expect(report.outcomes, report.stdout).toEqual(outcomes);
}

async function adopt(install: Install, ...objects: KubeObject[]): Promise<void> {
  await deploy(install.ns, ...objects);
  expect(Object.keys((await install.pass()).summary)).toEqual(["adopted"]);
}

/** Adopts the workloads with the ConfigMap `app` at "A", and then changes it. */
async function change(install: Install, workloads: KubeObject[], value = "B"): Promise<void> {
  await adopt(install, app("A"), ...workloads);
  await install.ns.apply(app(value));
}

/** Restamp has made a pass, then `web` is deployed, and then its config changes before the next pass. */
async function changeBeforeFirstSight(install: Install): Promise<void> {
  await install.pass();
  await deploy(install.ns, app("A"), web());
  await install.ns.nextSecond();
  await install.ns.apply(app("B"));
}

/** Pod starts are held first, so the rollout stays in progress. */
async function startRollout(install: Install, outcomes: Record<string, string>): Promise<void> {
  await install.ns.kubelet.holdStarts();
  await expectPass(install, outcomes);
  await eventually(async () => expect(await install.ns.pods(Object.keys(outcomes)[0]!)).toHaveLength(2));
}

async function expectOneRollout(install: Install, name = "web"): Promise<void> {
  await install.ns.kubelet.release();
  await install.ns.rolledOut("Deployment", name);
  expect((await install.pass()).outcomes[name]).toMatch(/^(current|restamped)$/);
  expect(await rollouts(install.ns, name)).toBe(2);
}

async function restartsOnce(install: Install, ...args: string[]): Promise<void> {
  await expectPass(install, { web: "restarted" }, ...args);
  await expectOneRollout(install);
}

const restartsOnceTheWindowOpens = (install: Install) => restartsOnce(install, openWindow);

async function syncRollsOnce(install: Install, git: Fleet): Promise<void> {
  await git.sync();
  await expectOneRollout(install);
  expect(await git.commits()).toHaveLength(1);
}

async function useGit(install: Install, git: Fleet): Promise<void> {
  await git.start({ "cluster/apps.yaml": git.placed(web()) });
  install.flags.push(...git.flags);
}

/** ConfigMaps with the label `plugin=NAME`. */
function plugins(label: string, count: number, nameLength = 0): KubeObject[] {
  return Array.from({ length: count }, (_, index) =>
    configMap(`${label}-${index}`.padEnd(nameLength, "x"), { value: "A" }, { labels: { plugin: label } }),
  );
}

const longNames = plugins("long", 3, 250);
const edited = (source: KubeObject): KubeObject => ({ ...source, data: { value: "B" } });

const createsJob =
  (name: RegExp): Match =>
  (request) =>
    to("POST", "/jobs")(request) && name.test(JSON.parse(request.body).metadata.name);

function interruptedJob(kind: "Job" | "CronJob", moment: Match): State {
  return {
    async arrange(install) {
      await change(install, [consumer(kind, "task")]);
      expect((await install.dieAt(moment)).outcomes).toEqual({ task: "failed" });
    },
    async carryOn(install) {
      const { ns } = install;
      const acted = (await install.pass()).workloads.filter(({ outcome }) => outcome !== "current");
      expect(acted).toMatchObject([{ name: "task", outcome: "restarted" }]);
      await expectPass(install, { task: "current" });
      const jobs = await ns.list("Job");
      expect(jobs).toHaveLength(1);
      await eventually(async () => {
        const pods = await ns.list("Pod", `batch.kubernetes.io/controller-uid=${jobs[0]!.metadata.uid}`);
        expect(await Promise.all(pods.map((pod) => ns.podStartedWith(pod, "ConfigMap/app")))).toEqual([{ value: "B" }]);
      });
    },
  };
}

const withWorkloadRef = [
  anyWorkload("Deployment", "base", { replicas: 0, envFrom: ["ConfigMap/app"] }),
  consumer("Rollout", "web", {
    spec: { template: undefined, workloadRef: { apiVersion: "apps/v1", kind: "Deployment", name: "base" } },
  }),
];

export const states: Record<string, State> = {
  "adopted, with every sort of source entry": {
    async arrange(install) {
      const env = [
        { name: "PASSWORD", valueFrom: { secretKeyRef: { name: "db", key: "password" } } },
        { name: "EXTRA", valueFrom: { configMapKeyRef: { name: "absent", key: "extra", optional: true } } },
      ];
      const ignored = { labels: { plugin: "a" }, annotations: { "reloader.stakater.com/ignore": "true" } };
      const annotations = { ...auto, ...byLabel("plugin=a"), "secret.reloader.stakater.com/reload": "d.*-tls" };
      await adopt(
        install,
        app("A"),
        ...plugins("a", 1),
        configMap("ignored", { value: "A" }, ignored),
        secret("db", { password: "hunter2", unused: "x" }),
        secret("db-tls", { key: "private" }),
        web({ annotations, container: { env } }),
      );
    },
    outcomes: { web: "current" },
    async carryOn(install) {
      await install.ns.apply(secret("db", { password: "rotated", unused: "x" }));
      await restartsOnce(install);
    },
  },
  "a change that no pass has seen": {
    arrange: (install) => change(install, [web()]),
    carryOn: (install) => restartsOnce(install),
  },
  "restarted and rolled out": {
    async arrange(install) {
      await change(install, [web()]);
      await restartsOnce(install);
    },
    outcomes: { web: "current" },
  },
  "a rule with one digest for its many members": {
    arrange: (install) => adopt(install, ...plugins("a", 51), deployment("web", { annotations: byLabel("plugin=a") })),
    outcomes: { web: "current" },
    async carryOn(install) {
      await install.ns.apply(...plugins("a", 1).map(edited));
      await restartsOnce(install);
    },
  },
  "a full stamp with one digest for all ConfigMaps": {
    async arrange(install) {
      const annotations = { "configmap.reloader.stakater.com/reload": "a-.*,b-.*" };
      await adopt(install, ...plugins("a", 30, 250), ...plugins("b", 30, 250), deployment("web", { annotations }));
    },
    outcomes: { web: "current" },
  },
  "blocked by a missing source": {
    async arrange(install) {
      await adopt(install, app("A"), web());
      await install.ns.delete("ConfigMap", "app");
      await expectPass(install, { web: "blocked" });
    },
    outcomes: { web: "blocked" },
  },

  "pending until the window opens": {
    async arrange(install) {
      install.flags.push(closedWindow);
      await change(install, [web()]);
      await expectPass(install, { web: "deferred" });
    },
    outcomes: { web: "deferred" },
    carryOn: restartsOnceTheWindowOpens,
  },
  "pending for more sources than the stamp can name": {
    async arrange(install) {
      install.flags.push(closedWindow);
      await adopt(install, ...longNames, deployment("web", { annotations: byLabel("plugin=long") }));
      await install.ns.apply(...longNames.map(edited));
      await expectPass(install, { web: "deferred" });
    },
    outcomes: { web: "deferred" },
    carryOn: restartsOnceTheWindowOpens,
  },
  "pending since first sight": {
    async arrange(install) {
      install.flags.push(closedWindow);
      await changeBeforeFirstSight(install);
      await expectPass(install, { web: "deferred" });
    },
    outcomes: { web: "deferred" },
    carryOn: restartsOnceTheWindowOpens,
  },
  "pending since first sight, and changed again": {
    async arrange(install, git) {
      await states["pending since first sight"]!.arrange(install, git);
      await install.ns.apply(app("C"));
      await expectPass(install, { web: "deferred" });
    },
    outcomes: { web: "deferred" },
    carryOn: restartsOnceTheWindowOpens,
  },
  "deferred by the budget": {
    async arrange(install) {
      install.flags.push("--max-rollouts=1");
      await change(install, [consumer("Deployment", "api"), web()]);
      await startRollout(install, { api: "restarted", web: "deferred" });
    },
    outcomes: { api: "current", web: "deferred" },
    async carryOn(install) {
      await expectOneRollout(install, "api");
      await expectOneRollout(install, "web");
    },
  },
  "deferred while a CronJob is suspended": {
    async arrange(install) {
      await change(install, [consumer("CronJob", "task", { spec: { suspend: true } })]);
      await expectPass(install, { task: "deferred" });
    },
    outcomes: { task: "deferred" },
    async carryOn(install) {
      await install.ns.apply(consumer("CronJob", "task"));
      await expectPass(install, { task: "restarted" });
      await expectPass(install, { task: "current" });
      expect(await install.ns.list("Job")).toHaveLength(1);
    },
  },

  "committed to Git": {
    async arrange(install, git) {
      await useGit(install, git);
      await change(install, [web()]);
      await expectPass(install, { web: "committed" });
    },
    outcomes: { web: "deferred" },
    carryOn: syncRollsOnce,
  },
  "committed to Git at first sight": {
    async arrange(install, git) {
      await useGit(install, git);
      await changeBeforeFirstSight(install);
      await expectPass(install, { web: "committed" });
    },
    outcomes: { web: "deferred" },
    carryOn: syncRollsOnce,
  },
  "rolling out from Git": {
    async arrange(install, git) {
      await states["committed to Git"]!.arrange(install, git);
      await install.ns.kubelet.holdStarts();
      await git.sync();
      await startRollout(install, { web: "restamped" });
    },
    outcomes: { web: "current" },
    carryOn: syncRollsOnce,
  },
  "rolling out by a variable": {
    async arrange(install) {
      install.flags.push("--reload-strategy=env-vars");
      await change(install, [web()]);
      await startRollout(install, { web: "restarted" });
    },
    outcomes: { web: "current" },
    carryOn: (install) => expectOneRollout(install),
  },
  "one of two pods evicted": {
    async arrange(install) {
      install.flags.push("--reload-strategy=evict", "--kubeconfig", install.proxy.kubeconfig);
      await change(install, [web({ replicas: 2 }, "StatefulSet")]);
      await install.ns.kubelet.holdStarts();
      await expectPass(install, { web: "restarted" });
      await eventually(async () => expect(await running(install.ns)).toEqual(["A", undefined]));
    },
    outcomes: { web: "current" },
    async carryOn(install) {
      await install.ns.kubelet.release();
      expect((await install.pass("--wait")).code).toBe(0);
      expect(await running(install.ns)).toEqual(["B", "B"]);
      expect(install.proxy.requests.filter(to("POST", "/eviction"))).toHaveLength(2);
    },
  },
  "told to a webhook": {
    async arrange(install) {
      install.flags.push(`--webhook-url=${await install.webhook()}`);
      await change(install, [web()]);
      await expectPass(install, { web: "notified" });
    },
    outcomes: { web: "current" },
  },

  "halted by pods that crash": {
    async arrange(install) {
      install.flags.push("--max-rollouts=1");
      await change(install, [consumer("Deployment", "api"), web()], "crash");
      await expectPass(install, { api: "restarted", web: "deferred" });
      await eventually(async () => expect(JSON.stringify(await install.ns.pods("api"))).toContain("CrashLoopBackOff"));
      await expectPass(install, { api: "stale", web: "blocked" });
    },
    outcomes: { api: "stale", web: "blocked" },
    async carryOn(install) {
      await install.ns.apply(app("C"));
      await expectPass(install, { api: "restarted", web: "restarted" }, "--max-rollouts=2");
      await expectOneRollout(install);
    },
  },
  "past its progress deadline": {
    async arrange(install) {
      await change(install, [web()]);
      await startRollout(install, { web: "restarted" });
      await install.ns.patch("Deployment", "web", { spec: { progressDeadlineSeconds: 1 } });
      await eventually(async () =>
        expect(JSON.stringify((await install.ns.get("Deployment", "web")).status)).toContain("DeadlineExceeded"),
      );
      await expectPass(install, { web: "stale" });
    },
    outcomes: { web: "stale" },
  },
  "pods known to be stale": {
    async arrange(install) {
      await change(install, [web({ spec: { updateStrategy: { type: "OnDelete" } } }, "StatefulSet")]);
      await expectPass(install, { web: "restarted" });
      await expectPass(install, { web: "stale" });
    },
    outcomes: { web: "stale" },
  },
  "pods suspected to be stale": {
    async arrange(install) {
      await deploy(install.ns, app("A"), web());
      await install.ns.nextSecond();
      await install.ns.apply(app("B"));
      await expectPass(install, { web: "stale" });
    },
    outcomes: { web: "stale" },
  },

  "a CronJob's run requested, and not started": interruptedJob("CronJob", createsJob(/^task-/)),
  "a Job copied, and not yet deleted": interruptedJob("Job", to("DELETE", "/jobs/task")),
  "a Job deleted, and not yet created again": interruptedJob("Job", createsJob(/^task$/)),
  "a Job created again, and its copy not yet deleted": interruptedJob(
    "Job",
    ({ method, path }) => method === "DELETE" && path.includes("-restamp-"),
  ),

  "a SecretProviderClass adopted": {
    async arrange(install) {
      const { ns } = install;
      install.flags.push("--enable-csi-integration");
      await deploy(ns, providerClass("vault"), web({ ...mounting(csiVolume("vault")), envFrom: [] }));
      await adopt(install, mountReport("vault", (await ns.pods("web"))[0]!.metadata.name, "1"));
    },
    outcomes: { web: "current" },
    async carryOn(install) {
      await install.ns.apply(mountReport("vault", (await install.ns.pods("web"))[0]!.metadata.name, "2"));
      await restartsOnce(install);
    },
  },
  "an Argo Rollout given restartAt": {
    async arrange(install) {
      install.flags.push(argo);
      const annotations = { ...auto, "reloader.stakater.com/rollout-strategy": "restart" };
      await change(install, [consumer("Rollout", "web", { annotations })]);
      await expectPass(install, { web: "restarted" });
    },
    outcomes: { web: "current" },
  },
  "an Argo Rollout whose Deployment has the token": {
    async arrange(install) {
      install.flags.push(argo);
      await change(install, withWorkloadRef);
      await expectPass(install, { web: "restarted" });
    },
    outcomes: { web: "current" },
  },
  "an Argo Rollout whose Deployment still lacks the token": {
    async arrange(install) {
      install.flags.push(argo);
      await change(install, withWorkloadRef);
      expect((await install.dieAt(to("PATCH", "/deployments/base"))).outcomes).toEqual({ web: "failed" });
    },
    async carryOn(install) {
      await expectPass(install, { web: "restarted" });
      await expectPass(install, { web: "current" });
      expect(await tokenOf(install.ns, "base")).toMatch(/-1$/);
    },
  },
  "a DeploymentConfig not yet instantiated": {
    async arrange(install) {
      await change(install, [consumer("DeploymentConfig", "web", { spec: { triggers: [] } })]);
      expect((await install.dieAt(to("POST", "/instantiate"))).outcomes).toEqual({ web: "failed" });
    },
    async carryOn(install) {
      // A CRD cannot have this subresource, so the proxy answers for it.
      install.flags.push("--kubeconfig", install.proxy.kubeconfig);
      install.proxy.intercept(to("POST", "/instantiate"), answer(201, { body: {} }), Infinity);
      await expectPass(install, { web: "restarted" });
      await expectPass(install, { web: "current" });
      expect(install.proxy.requests.filter(to("POST", "/instantiate")).map(({ status }) => status)).toEqual([400, 201]);
    },
  },
};
