import { describe, expect } from "vitest";
import { eventually } from "../../support/eventually.ts";
import { configMap } from "../../support/objects.ts";
import { reconcile } from "../../support/restamp.ts";
import { adopt, app, auto, deploy, rollouts, stampOf, web } from "../../support/scenario.ts";
import { loopArgs, test } from "../runner/running.ts";
import { anyWorkload } from "./kinds/builders.ts";

const noStamp = { metadata: { annotations: { "restamp.io/stamp": null } } };
const task = (kind) => anyWorkload(kind, "task", { annotations: auto, envFrom: ["ConfigMap/app"] });

async function operated(ns, workload) {
  const [{ metadata }] = await ns.apply(configMap("operator", {}));
  workload.metadata.ownerReferences = [
    { apiVersion: "v1", kind: "ConfigMap", name: "operator", uid: metadata.uid, controller: true },
  ];
  return workload;
}

describe("beside an operator", () => {
  test("that puts back the template and the annotations, and keeps no revision, an edit gets one attempt", async ({
    ns,
  }) => {
    await adopt(ns, [app("A"), await operated(ns, web({ spec: { revisionHistoryLimit: 0 } }))]);
    await ns.kubelet.holdStarts();
    await ns.nextSecond();
    await ns.apply(app("B"));
    expect((await reconcile(ns)).outcomes).toEqual({ web: "restarted" });
    await eventually(async () => expect(await ns.pods("web")).toHaveLength(2));
    await ns.patch("Deployment", "web", { ...noStamp, spec: { template: { metadata: { annotations: null } } } });
    await eventually(async () => expect(await rollouts(ns)).toBe(1));

    for (let pass = 0; pass < 2; pass++) {
      expect((await reconcile(ns)).row("web")).toMatchObject({
        outcome: "stale",
        reason: expect.stringContaining("strategy: evict"),
      });
      await ns.patch("Deployment", "web", noStamp);
    }
  });

  test("that wipes a StatefulSet's stamp, a key that is removed restarts it", async ({ ns }) => {
    await adopt(ns, [configMap("app", { value: "A", old: "1" }), await operated(ns, web({}, "StatefulSet"))]);
    await ns.patch("StatefulSet", "web", noStamp);
    await ns.patch("ConfigMap", "app", { data: { old: null } });
    expect((await reconcile(ns)).outcomes).toEqual({ web: "restarted" });
    await ns.rolledOut("StatefulSet", "web");
    expect(await ns.startedWith("web", "ConfigMap/app")).toEqual([{ value: "A" }]);
  });
});

test("a Deployment that was restored without managedFields costs an idle pass no pods", async ({ ns, proxy }) => {
  await adopt(ns, [app("A"), web()]);
  const { annotations } = (await ns.get("Deployment", "web")).metadata;
  await ns.delete("Deployment", "web");
  await ns.nextSecond();
  await ns.kubectl(["create", "--filename=-"], { input: JSON.stringify(web({ annotations })) });
  expect((await reconcile(ns, "--kubeconfig", proxy.kubeconfig)).outcomes).toEqual({ web: "current" });
  expect(proxy.requests.filter(({ path }) => /pods|replicasets/.test(path))).toEqual([]);
});

describe("under the loop", () => {
  test("a deploy that also removes a key rolls once, and a removal after it rolls again", async ({ ns, run }) => {
    await adopt(ns, [configMap("app", { value: "A", old: "1", older: "1" }), web()]);
    const loop = await run([...loopArgs(ns), "--settle", "1s"]);
    await loop.ready();
    await ns.patch("Deployment", "web", { metadata: { annotations: { "restamp.io/hold": "true" } } });
    await ns.patch("ConfigMap", "app", { data: { older: null } });
    await ns.apply(web({ image: "app:2" }));
    await eventually(async () => expect((await stampOf(ns)).sources["ConfigMap/app"].values).not.toContain("older"));
    await ns.patch("Deployment", "web", { metadata: { annotations: { "restamp.io/hold": null } } });
    expect(await rollouts(ns)).toBe(2);

    await ns.patch("ConfigMap", "app", { data: { old: null } });
    await eventually(async () => expect(await ns.startedWith("web", "ConfigMap/app")).toEqual([{ value: "A" }]));
    expect(await rollouts(ns)).toBe(3);
  });

  /** No pass runs until the writes are made, since another holder has the Lease. */
  async function betweenPasses(ns, run, write) {
    await deploy(ns, app("A"));
    await (await run([...loopArgs(ns), "--rerun-jobs"])).ready();
    const hold = (holderIdentity) => {
      const renewTime = new Date().toISOString().replace("Z", "000Z");
      return ns.patch("Lease", "restamp", { spec: { holderIdentity, renewTime, leaseDurationSeconds: 60 } });
    };
    await eventually(async () => expect((await ns.get("Lease", "restamp")).spec.holderIdentity).toBeFalsy());
    await hold("test");
    await ns.nextSecond();
    await ns.nextSecond();
    await write();
    await hold(null);
  }

  test.for(["Job", "CronJob"])("a %s runs for an edit right after its creation", async (kind, { ns, run }) => {
    await betweenPasses(ns, run, () => ns.apply(task(kind), app("B")));
    await eventually(async () => expect((await stampOf(ns, "task", kind)).count).toBe(1));
  });

  test("a Job does not run again for an edit right before its creation", async ({ ns, run }) => {
    await betweenPasses(ns, run, () => ns.apply(app("B"), task("Job")));
    await eventually(async () => expect(await stampOf(ns, "task", "Job")).toBeDefined());
    const stamp = await stampOf(ns, "task", "Job");
    expect([stamp.count, stamp.pending]).toEqual([0, undefined]);
  });
});

test("a task that is edited before its first stamp runs only if it has asked to", async ({ ns }) => {
  await reconcile(ns);
  await ns.nextSecond();
  const refusing = anyWorkload("CronJob", "refuses", {
    annotations: { ...auto, "restamp.io/rerun": "false" },
    envFrom: ["ConfigMap/app"],
  });
  await ns.apply(app("A"), task("CronJob"), refusing);
  await ns.nextSecond();
  await ns.apply(app("B"));
  expect((await reconcile(ns, "--rerun-jobs")).outcomes).toEqual({ task: "restarted", refuses: "adopted" });
  expect(await ns.list("Job")).toHaveLength(1);
});
