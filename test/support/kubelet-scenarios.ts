import { expect } from "vitest";
import { eventually } from "./eventually.ts";
import type { Sandbox } from "./namespace.ts";
import { configMap, deployment, type KubeObject, podTemplate } from "./objects.ts";
import { isReady } from "./rollout.ts";

/** What a scenario needs from a node, simulated or real. */
export interface TestNode {
  ns: Sandbox;
  /** The fields of a container that obeys the values in `control-plane/kubelet/app.ts`, with a probe if asked. */
  container(options: { probe: boolean }): object;
  /** The variable `value` as the pod's process has it. */
  valueIn(pod: KubeObject): Promise<string | undefined>;
  kill(pod: KubeObject): Promise<unknown>;
}

const envFrom = ["ConfigMap/app"];
const app = (value: string) => configMap("app", { value });
const containerOf = (pod: KubeObject) => pod.status.containerStatuses?.[0];
const readySince = (pod: KubeObject) =>
  Date.parse(pod.status.conditions.find(({ type }: any) => type === "Ready").lastTransitionTime);

/** Deploys the app, and returns every state that its one pod went through until `done`. */
async function statesUntil(node: TestNode, probe: boolean, done: (pod: KubeObject) => boolean): Promise<KubeObject[]> {
  const { ns } = node;
  const states: KubeObject[] = [];
  const events = ns.api.watch(`/api/v1/namespaces/${ns.name}/pods`);
  // The first read opens the watch.
  let next = events.next();
  await ns.apply(deployment("web", { envFrom, container: node.container({ probe }) }));
  for (; ; next = events.next()) {
    states.push((await next).value.object);
    if (done(states.at(-1)!)) break;
  }
  await events.return(undefined);
  return states;
}

async function runningPod(node: TestNode): Promise<KubeObject> {
  await node.ns.apply(app("1"));
  const pod = (await statesUntil(node, false, isReady)).at(-1)!;
  await eventually(async () => expect(await node.valueIn(pod)).toBe("1"));
  return pod;
}

const isBackingOff = (pod: KubeObject) => containerOf(pod)?.state.waiting?.reason === "CrashLoopBackOff";

/** What Restamp relies on a kubelet to do. `npm test` runs these on the simulated one, `test:e2e` on the real one. */
export const kubeletScenarios: Record<string, (node: TestNode) => Promise<void>> = {
  async "a container that exits at once is restarted, then backs off, and its pod stays Running"(node) {
    await node.ns.apply(app("crash"));
    const pod = (await statesUntil(node, false, isBackingOff)).at(-1)!;
    expect(pod.status.phase).toBe("Running");
    expect(isReady(pod)).toBe(false);
    expect(containerOf(pod)).toMatchObject({ ready: false, lastState: { terminated: { exitCode: 1 } } });
    expect(containerOf(pod).restartCount).toBeGreaterThanOrEqual(1);
  },

  async "a container without probes is Ready before it crashes, and again after"(node) {
    await node.ns.apply(app("crash-after-4s"));
    const states = await statesUntil(node, false, (pod) => isReady(pod) && containerOf(pod).restartCount > 0);
    const [first, again] = [states.find(isReady)!, states.at(-1)!];
    expect(containerOf(first).restartCount).toBe(0);
    const { startedAt, finishedAt, exitCode } = containerOf(again).lastState.terminated;
    expect([exitCode, startedAt]).toEqual([1, containerOf(first).state.running.startedAt]);
    expect(Date.parse(finishedAt) - Date.parse(startedAt)).toBeGreaterThanOrEqual(3000);
    expect(Date.parse(containerOf(again).state.running.startedAt)).toBeGreaterThanOrEqual(Date.parse(finishedAt));
    expect(states.slice(states.indexOf(first)).map(isReady)).toContain(false);
    expect(readySince(again)).toBeGreaterThan(readySince(first));
  },

  async "a rollout to a value that crashes late completes, and the good pod goes"(node) {
    const { ns } = node;
    const good = await runningPod(node);
    await ns.apply(app("crash-after-4s"));
    await ns.patch("Deployment", "web", { spec: { template: { metadata: { annotations: { again: "1" } } } } });
    await eventually(async () => {
      const pods = await ns.pods("web");
      expect(pods.map(({ metadata }) => metadata.uid)).not.toContain(good.metadata.uid);
      expect(containerOf(pods[0]!).restartCount).toBeGreaterThan(0);
    });
  },

  async "a container that fails its readiness probe runs, and is neither Ready nor restarted"(node) {
    await node.ns.apply(app("never-ready"));
    await statesUntil(node, true, (pod) => containerOf(pod)?.state.running);
    await node.ns.nextSecond();
    await node.ns.nextSecond();
    const [pod] = await node.ns.pods("web");
    expect(isReady(pod!)).toBe(false);
    expect(containerOf(pod!)).toMatchObject({ ready: false, started: true, restartCount: 0, state: { running: {} } });
  },

  async "a container that restarts in place reads its variables again, in the same pod"(node) {
    const before = await runningPod(node);
    await node.ns.apply(app("2"));
    await node.ns.nextSecond();
    expect(await node.valueIn(before)).toBe("1");

    await node.kill(before);
    await eventually(async () => {
      const [pod] = await node.ns.pods("web");
      const { uid, creationTimestamp } = before.metadata;
      expect(pod).toMatchObject({
        metadata: { uid, creationTimestamp },
        status: { startTime: before.status.startTime },
      });
      const { startedAt } = containerOf(before).state.running;
      expect(containerOf(pod!)).toMatchObject({
        ready: true,
        restartCount: 1,
        lastState: { terminated: { startedAt } },
      });
      expect(await node.valueIn(pod!)).toBe("2");
    });
  },

  async "a crash-looping container recovers by itself once its value is corrected"(node) {
    await node.ns.apply(app("crash"));
    const crashing = (await statesUntil(node, false, isBackingOff)).at(-1)!;
    await node.ns.apply(app("2"));
    await eventually(async () => {
      const [pod] = await node.ns.pods("web");
      expect([pod!.metadata.uid, isReady(pod!), await node.valueIn(pod!)]).toEqual([crashing.metadata.uid, true, "2"]);
    });
  },

  async "a container whose source was deleted keeps running, but cannot restart"(node) {
    const running = await runningPod(node);
    await node.ns.delete("ConfigMap", "app");
    await node.ns.nextSecond();
    expect(await node.valueIn(running)).toBe("1");

    await node.kill(running);
    await eventually(async () => {
      const [pod] = await node.ns.pods("web");
      expect([pod!.status.phase, isReady(pod!)]).toEqual(["Running", false]);
      expect(containerOf(pod!).state.waiting?.reason).toBe("CreateContainerConfigError");
    });
  },

  async "a pod that never restarts fails for good"({ ns, container }) {
    const template = podTemplate("task", {
      envFrom,
      container: container({ probe: false }),
      pod: { restartPolicy: "Never" },
    });
    const spec = { backoffLimit: 0, template };
    await ns.apply(app("crash"), { apiVersion: "batch/v1", kind: "Job", metadata: { name: "task" }, spec });
    await eventually(async () => expect((await ns.get("Job", "task")).status.failed).toBe(1));
    expect(await ns.list("Pod")).toMatchObject([
      { status: { phase: "Failed", containerStatuses: [{ restartCount: 0, state: { terminated: { exitCode: 1 } } }] } },
    ]);
  },
};
