import { describe, expect } from "vitest";
import type { Sandbox } from "../support/namespace.ts";
import { configMap } from "../support/objects.ts";
import { isLive, isReady } from "../support/rollout.ts";
import { app, appContainer, logOf, seen, untilSeen } from "./support/app.ts";
import { eventually, test } from "./support/fixtures.ts";
import {
  adopted,
  evaluateIn,
  finished,
  installChart,
  installKustomized,
  podsOfRestamp,
  render,
} from "./support/install.ts";

const settings = (value: string) => configMap("app", { value });
/** Such as a warning about a missing right. */
const trouble = /^(\S+ )?(warn|error)\b|forbidden/im;

const stopRestamp = `fs.readdirSync("/proc")
  .filter((pid) => Number(pid) && fs.readFileSync("/proc/" + pid + "/cmdline", "utf8").split("\\0")[2] === "run")
  .map((pid) => process.kill(pid, "SIGSTOP"))`;

/** Each installs Restamp into `home` to look after `ns`, and returns the name of its workload. */
const forms = {
  overlay: {
    async cronJob(home: Sandbox, ns: Sandbox) {
      await installKustomized(home, { resources: ["kustomize/overlays/cronjob"], watch: [ns] });
      return "restamp";
    },
    async twoReplicas(home: Sandbox, ns: Sandbox) {
      const components = ["kustomize/components/high-availability"];
      await installKustomized(home, { resources: ["kustomize/overlays/loop"], components, watch: [ns] });
      return "restamp";
    },
  },
  chart: {
    cronJob: (home: Sandbox, ns: Sandbox) => installChart(home, { values: { mode: "cronjob" }, watch: [ns] }),
    twoReplicas: (home: Sandbox, ns: Sandbox) =>
      installChart(home, { values: { reloader: { deployment: { replicas: 2 } } }, watch: [ns] }),
  },
};

describe.for(["overlay", "chart"] as const)("installed from the %s", (form) => {
  test("the CronJob delivers a change when run by hand, and on its schedule", async ({ ns, newNamespace }) => {
    const home = await newNamespace();
    const name = await forms[form].cronJob(home, ns);
    const suspend = (suspend: boolean) => home.patch("CronJob", name, { spec: { suspend } });
    const runByHand = async (job: string) => {
      await home.kubectl(["create", "job", job, `--from=cronjob/${name}`]);
      const { exitCode, log } = await finished(home, job);
      expect(exitCode, log).toBe(0);
      expect(log).not.toMatch(trouble);
      return log;
    };
    await suspend(true);
    await ns.apply(settings("1"), app("web"));
    await untilSeen(ns, "web", ["1"]);
    await runByHand("first");
    await adopted(ns, "web");

    await ns.apply(settings("2"));
    expect(await runByHand("second")).toMatch(/Deployment\/web +restarted/);
    // The Job waited for the rollout.
    expect(await seen(ns, "web")).toEqual(["2"]);

    await ns.apply(settings("3"));
    await suspend(false);
    await untilSeen(ns, "web", ["3"]);
    expect(await ns.revisions("Deployment", "web")).toHaveLength(3);
  });

  test("the loop's second replica takes over when the first is killed", async ({ ns, newNamespace }) => {
    const home = await newNamespace();
    await ns.apply(settings("1"), app("web"));
    await untilSeen(ns, "web", ["1"]);
    const name = await forms[form].twoReplicas(home, ns);
    // Nothing in a container can stop its process 1, so Restamp must not be that process here.
    await home.patch("Deployment", name, { spec: { template: { spec: { shareProcessNamespace: true } } } });
    await eventually(async () => {
      const pods = await podsOfRestamp(home);
      expect(pods.map((pod) => isReady(pod) && pod.spec.shareProcessNamespace)).toEqual([true, true]);
    });
    await adopted(ns, "web");
    await ns.apply(settings("2"));
    await untilSeen(ns, "web", ["2"]);

    const pods = await podsOfRestamp(home);
    const logs = await Promise.all(pods.map((pod) => logOf(home, pod, "restamp")));
    expect(logs.join("")).not.toMatch(trouble);
    const restarted = /Deployment\/web restarted/;
    const [actor] = pods.filter((_, index) => restarted.test(logs[index]!));
    const [survivor] = pods.filter((pod) => pod !== actor);
    // No replacement may start, or that one could be the one that acts.
    await home.apply({ apiVersion: "v1", kind: "ResourceQuota", metadata: { name }, spec: { hard: { pods: "0" } } });
    await eventually(async () => expect((await home.get("ResourceQuota", name)).status.hard).toBeDefined());
    // A stopped process cannot answer SIGTERM, so it dies without handing anything over.
    expect(await evaluateIn(home, actor!, stopRestamp)).toBe("[ true ]");
    await home.kubectl(["delete", "pod", actor!.metadata.name, "--force", "--grace-period=0"]);

    await ns.apply(settings("3"));
    await untilSeen(ns, "web", ["3"]);
    expect((await podsOfRestamp(home)).filter(isLive)).toMatchObject([{ metadata: { uid: survivor!.metadata.uid } }]);
    expect(await ns.revisions("Deployment", "web")).toHaveLength(3);
  });
});

test("the sidecar restarts its own pod", async ({ ns }) => {
  const env = { RESTAMP_SCHEDULE: "*/5 * * * * *" };
  const objects = await render(ns, { resources: ["manifests/sidecar"], env });
  const { metadata, spec } = objects.find(({ kind }) => kind === "Deployment")!.spec.template;
  metadata.labels.app = "my-app";
  Object.assign(spec.containers[0], appContainer());
  spec.containers[0].securityContext.runAsUser = 1000;
  await ns.apply(...objects);
  await untilSeen(ns, "my-app", ["hello"], "GREETING");
  await adopted(ns, "my-app");
  expect(await logOf(ns, (await ns.pods("my-app"))[0]!, "restamp")).not.toMatch(trouble);

  await ns.apply(configMap("my-app", { GREETING: "goodbye" }));
  await untilSeen(ns, "my-app", ["goodbye"], "GREETING");
  expect(await ns.revisions("Deployment", "my-app")).toHaveLength(2);
});

test("the hook Job ends once its Application has the change, and leaves others alone", async ({
  ns,
  newNamespace,
  cli,
}) => {
  const home = await newNamespace();
  const annotations = {
    "reloader.stakater.com/auto": "true",
    "argocd.argoproj.io/tracking-id": `shop:apps/Deployment:${ns.name}/web`,
  };
  await ns.apply(settings("1"), app("web", { annotations, probe: true }), app("other"));
  await Promise.all([untilSeen(ns, "web", ["1"]), untilSeen(ns, "other", ["1"])]);
  expect((await cli.reconcile(["--state-namespace", home.name])).summary).toEqual({ adopted: 2 });

  await ns.apply(settings("2"));
  await installKustomized(home, {
    resources: ["kustomize/base", "jobs/argocd"],
    watch: [ns],
    env: { ARGOCD_APP: "shop" },
  });
  const { exitCode, log } = await finished(home, "restamp-argocd");
  expect(exitCode, log).toBe(0);
  expect(log).not.toMatch(trouble);
  expect([await seen(ns, "web"), await seen(ns, "other")]).toEqual([["2"], ["1"]]);
});
