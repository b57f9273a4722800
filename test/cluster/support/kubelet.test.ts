import { expect } from "vitest";
import { kubeletScenarios } from "../../support/kubelet-scenarios.ts";
import { configMap, deployment } from "../../support/objects.ts";
import { isReady } from "../../support/rollout.ts";
import { eventually, test } from "../../support/sandbox.ts";

const envFrom = ["ConfigMap/app"];

test.for(Object.keys(kubeletScenarios))("%s", async (name, { ns }) => {
  await ns.kubelet.setFirstBackOff(1000);
  await kubeletScenarios[name]!({
    ns,
    container: () => ({}),
    valueIn: async (pod) => (await ns.podStartedWith(pod, "ConfigMap/app"))?.value,
    kill: (pod) => ns.kubelet.restartInPlace(pod),
  });
});

test("a back-off that is held lasts until the test restarts the container", async ({ ns }) => {
  await ns.kubelet.setFirstBackOff(1);
  await ns.kubelet.holdBackOffs();
  await ns.apply(configMap("app", { value: "crash" }), deployment("web", { envFrom }));
  await eventually(async () => expect(JSON.stringify(await ns.pods("web"))).toContain("CrashLoopBackOff"));
  await ns.apply(configMap("app", { value: "2" }));
  await ns.nextSecond();
  const [pod] = await ns.pods("web");
  expect(pod!.status.containerStatuses).toMatchObject([{ ready: false, restartCount: 1 }]);

  expect((await ns.kubelet.restartInPlace(pod!)).status.containerStatuses).toMatchObject([
    { ready: true, restartCount: 2 },
  ]);
});

test("a container is not Ready before its probe's initial delay", async ({ ns }) => {
  const readinessProbe = { tcpSocket: { port: 80 }, initialDelaySeconds: 1 };
  await ns.apply(deployment("web", { container: { readinessProbe } }));
  await ns.rolledOut("Deployment", "web");
  const [pod] = await ns.pods("web");
  const { lastTransitionTime } = pod!.status.conditions.find(({ type }: any) => type === "Ready");
  expect(isReady(pod!)).toBe(true);
  expect(lastTransitionTime > pod!.status.containerStatuses[0].state.running.startedAt).toBe(true);
});
