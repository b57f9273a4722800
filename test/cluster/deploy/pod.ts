import { expect, inject } from "vitest";
import { freePorts } from "../../support/control-plane/processes.ts";
import type { KubeObject } from "../../support/objects.ts";
import { authorized } from "../../support/rbac.ts";
import { start } from "../../support/restamp.ts";
import { eventually, type Sandbox } from "../../support/sandbox.ts";
import { containerOf, templateOf } from "../../unit/deploy/render.ts";

/** Applies what was rendered, and waits until the authorizer honours each of its roles. */
export async function install(ns: Sandbox, objects: KubeObject[]): Promise<void> {
  // By its label, every other test on the shared control plane would find this install and obey it.
  const isShared = ns.cluster.server === inject("cluster").server;
  const unlabelled = (object: KubeObject) =>
    isShared && object.kind === "ConfigMap" ? { ...object, metadata: { ...object.metadata, labels: {} } } : object;
  await ns.applyAs("install", ...objects.map(unlabelled));
  for (const { metadata, roleRef, subjects } of objects.filter(({ kind }) => kind.endsWith("Binding"))) {
    const namespace = metadata.namespace ?? ns.name;
    const { rules } = objects.find(({ kind, metadata }) => kind === roleRef.kind && metadata.name === roleRef.name)!;
    await authorized(ns.api, namespace, { namespace, ...subjects[0] }, rules.at(-1));
  }
}

/** The arguments and variables that a kubelet would give Restamp's container. */
function commandOf(workload: KubeObject, namespace: string) {
  const fields = { "metadata.name": `${workload.metadata.name}-0`, "metadata.namespace": namespace };
  const env = {};
  const expand = (text) => text.replace(/\$\((\w+)\)/g, (reference, name) => env[name] ?? reference);
  for (const { name, value, valueFrom } of containerOf(workload).env) {
    env[name] = valueFrom ? fields[valueFrom.fieldRef.fieldPath] : expand(value);
  }
  return { args: containerOf(workload).args.map(expand), env };
}

/** Starts Restamp as a workload's pod would, with a token of its ServiceAccount. */
export async function startPod(ns: Sandbox, workload: KubeObject, extraEnv = {}) {
  const namespace = workload.metadata.namespace ?? ns.name;
  const { args, env } = commandOf(workload, namespace);
  const address = `127.0.0.1:${await freePorts(1)}`;
  // Outside a pod the token comes in a kubeconfig, the port must be free, and nobody wants to wait for quiet.
  const standIns = {
    PATH: process.env.PATH,
    KUBECONFIG: await ns.kubeconfigOf(templateOf(workload).spec.serviceAccountName, namespace),
    RESTAMP_METRICS_ADDR: address,
    RESTAMP_SETTLE: "0s",
  };
  const termination = new AbortController();
  const { done } = start(args, { env: { ...env, ...standIns, ...extraEnv }, signal: termination.signal });

  /** Its report, once it has ended well and without a warning, such as one about a missing right. */
  const succeeded = async (): Promise<string> => {
    const { code, stdout, stderr } = await done;
    expect(stderr).not.toMatch(/\b(warn|error):|forbidden/im);
    expect(code, stdout + stderr).toBe(0);
    return stdout;
  };
  const probe = async ({ httpGet }) => expect((await fetch(`http://${address}${httpGet.path}`)).status).toBe(200);
  const { livenessProbe, readinessProbe } = containerOf(workload);

  return {
    succeeded,
    /** Lets a loop run until its probes pass and `work` is done, then stops it as a kubelet would. */
    async during(work: () => Promise<unknown>): Promise<void> {
      try {
        await eventually(() => Promise.all([livenessProbe, readinessProbe].filter(Boolean).map(probe)));
        await work();
      } finally {
        termination.abort();
        await succeeded();
      }
    },
  };
}

export async function runPod(...args: Parameters<typeof startPod>): Promise<string> {
  return (await startPod(...args)).succeeded();
}
