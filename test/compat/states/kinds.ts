import { expect } from "vitest";
import { mountReport } from "../../cluster/core/kinds/builders.ts";
import { answer, to } from "../../support/proxy.ts";
import { eventually } from "../../support/sandbox.ts";
import { tokenOf } from "../../support/scenario.ts";
import type { State, States } from "./state.ts";
import { expectOutcomes, expectPass, restartsOnce } from "./steps.ts";

const argo = ["--is-argo-rollouts"];

/** A run that a release began is finished, although nothing asks for tasks to be run again. */
const interruptedTask: State = {
  outcomes: { task: "restarted" },
  isDue: true,
  async carryOn(install) {
    const { ns } = install;
    await ns.kubelet.release();
    await expectPass(install, { task: "current" });
    const jobs = await ns.list("Job");
    expect(jobs).toHaveLength(1);
    const job = jobs[0]!.metadata;
    await eventually(async () => expect((await ns.get("Job", job.name)).status.succeeded).toBe(1));
    const pods = await ns.list("Pod", `batch.kubernetes.io/controller-uid=${job.uid}`);
    expect(await Promise.all(pods.map((pod) => ns.podStartedWith(pod, "ConfigMap/app")))).toEqual([{ value: "B" }]);
  },
};

/** Tasks and custom resources, whose restarts can be left half done. */
export const kinds: States = {
  "deferred while a CronJob is suspended": {
    flags: ["--rerun-jobs"],
    outcomes: { task: "deferred" },
    async carryOn(install) {
      await install.ns.patch("CronJob", "task", { spec: { suspend: false } });
      await expectPass(install, { task: "restarted" });
      await expectPass(install, { task: "current" });
      expect(await install.ns.list("Job")).toHaveLength(1);
    },
  },
  "a CronJob's run requested, and not started": interruptedTask,
  "a Job copied, and not yet deleted": interruptedTask,
  "a Job deleted, and not yet created again": interruptedTask,
  "a Job created again, and its copy not yet deleted": interruptedTask,

  "a SecretProviderClass adopted": {
    flags: ["--enable-csi-integration"],
    outcomes: { web: "current" },
    async carryOn(install) {
      await install.ns.apply(mountReport("vault", (await install.ns.pods("web"))[0]!.metadata.name, "2"));
      await restartsOnce(install);
    },
  },
  "an Argo Rollout given restartAt": { flags: argo, outcomes: { web: "current" } },
  "an Argo Rollout whose Deployment has the token": { flags: argo, outcomes: { web: "current" } },
  "an Argo Rollout whose Deployment still lacks the token": {
    flags: argo,
    outcomes: { web: "restarted" },
    isDue: true,
    async carryOn(install) {
      await expectPass(install, { web: "current" });
      expect(await tokenOf(install.ns, "base")).toMatch(/-1$/);
    },
  },
  "a DeploymentConfig not yet instantiated": {
    // A CRD cannot have this subresource, so the proxy answers for it.
    prepare: ({ proxy }) => proxy.intercept(to("POST", "/instantiate"), answer(201, { body: {} }), Infinity),
    outcomes: { web: "restarted" },
    isDue: true,
    async carryOn(install) {
      expectOutcomes(await install.watchedPass(), { web: "current" });
      expect(install.proxy.requests.filter(to("POST", "/instantiate"))).toHaveLength(1);
    },
  },
};
