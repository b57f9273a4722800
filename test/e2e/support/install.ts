import { mkdtemp, writeFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { expect } from "vitest";
import { parseAllDocuments } from "yaml";
import { run } from "../../support/control-plane/processes.ts";
import type { Sandbox } from "../../support/namespace.ts";
import type { KubeObject } from "../../support/objects.ts";
import { defaultEnv } from "../../support/restamp.ts";
import { currentTarget, root, testLabel } from "../harness/target.ts";
import { logOf } from "./app.ts";
import { eventually } from "./fixtures.ts";

export interface InstallOptions {
  /** The namespaces that it looks after. Without them it sees all, which only a test in `alone/` may allow. */
  watch?: Sandbox[];
  /** Variables for Restamp's container, over `defaultEnv`. `undefined` gives the product's own default. */
  env?: NodeJS.ProcessEnv;
}

export interface KustomizeOptions extends InstallOptions {
  /** Folders, from the project's root. */
  resources: string[];
  components?: string[];
}

const restampPods = "app.kubernetes.io/name=restamp";

/**
 * Builds shipped manifests with kustomize, for the namespace `home`. Only the image, the variables and the names of
 * cluster-wide objects change, so that installs can stand side by side.
 */
export async function render(home: Sandbox, options: KustomizeOptions): Promise<KubeObject[]> {
  const folder = await mkdtemp(join(home.cluster.directory, "kustomization-"));
  const paths = (names: string[] = []): string[] => names.map((name) => relative(folder, join(root, name)));
  const kustomization = {
    namespace: home.name,
    resources: paths(options.resources),
    components: paths(options.components),
  };
  await writeFile(join(folder, "kustomization.yaml"), JSON.stringify(kustomization));
  const built = await run(home.cluster.binaries.kustomize, ["build", folder]);
  const objects: KubeObject[] = parseAllDocuments(built).map((document) => document.toJS());

  const variables = variablesOf(options);
  for (const object of objects) {
    if (object.kind.startsWith("ClusterRole")) {
      object.metadata.name += `-${home.name}`;
      object.metadata.labels = { ...object.metadata.labels, [testLabel]: home.name };
      if (object.roleRef) object.roleRef.name += `-${home.name}`;
    }
    const { template } = object.spec?.jobTemplate?.spec ?? object.spec ?? {};
    const container = template?.spec.containers.find(({ name }: any) => name === "restamp");
    if (!container) continue;
    container.image = currentTarget().image + (container.image.endsWith("-git") ? "-git" : "");
    container.env = [
      ...container.env.filter(({ name }: any) => !(name in variables)),
      ...Object.entries(variables).map(([name, value]) => ({ name, value })),
    ];
  }
  return objects;
}

/** Applies shipped manifests into `home`, which then admits only pods that meet the restricted standard. */
export async function installKustomized(home: Sandbox, options: KustomizeOptions): Promise<void> {
  await enforceRestricted(home);
  await home.applyAs("install", ...(await render(home, options)));
}

/** Installs the chart into `home` with the real Helm. Its workload is called `restamp-` and that namespace's name. */
export async function installChart(home: Sandbox, options: InstallOptions & { values?: object } = {}): Promise<string> {
  await enforceRestricted(home);
  const release = `restamp-${home.name}`;
  const [, repository, tag] = /^(.+):([^:/]+)$/.exec(currentTarget().image) ?? [];
  const ours = {
    image: { repository, tag },
    reloader: { rbac: { labels: { [testLabel]: home.name } }, deployment: { env: { open: variablesOf(options) } } },
  };
  const file = join(home.cluster.directory, `${release}.json`);
  await writeFile(file, JSON.stringify(ours));
  await home.helm(["install", release, join(root, "manifests/chart"), `--values=${file}`, "--values=-"], {
    input: JSON.stringify(options.values ?? {}),
  });
  return release;
}

export function podsOfRestamp(home: Sandbox): Promise<KubeObject[]> {
  return home.list("Pod", restampPods);
}

/** Runs JavaScript in a pod of Restamp's, whose default image has no shell, and returns the value that it printed. */
export async function evaluateIn(home: Sandbox, { metadata, spec }: KubeObject, script: string): Promise<string> {
  const node = spec.containers[0].image.endsWith("-git") ? "node" : "/nodejs/bin/node";
  return (await home.kubectl(["exec", metadata.name, "--", node, "--print", script])).trim();
}

/** Waits for a Job of Restamp's to end, and returns how it ended and what it logged. */
export async function finished(home: Sandbox, job: string): Promise<{ exitCode: number; log: string }> {
  const pod = await eventually(async () => {
    const [pod] = await home.list("Pod", `job-name=${job}`);
    expect(pod?.status.containerStatuses?.[0].state, `the pod of ${job}`).toHaveProperty("terminated");
    return pod!;
  });
  return {
    exitCode: pod.status.containerStatuses[0].state.terminated.exitCode,
    log: await logOf(home, pod, "restamp"),
  };
}

/** Waits until Restamp has stamped a workload, after which a change is one that it must act on. */
export function adopted(ns: Sandbox, name: string, kind = "Deployment"): Promise<void> {
  return eventually(async () =>
    expect((await ns.get(kind, name)).metadata.annotations, `${kind}/${name}`).toHaveProperty(["restamp.io/stamp"]),
  );
}

function variablesOf({ watch, env }: InstallOptions): Record<string, string> {
  const all = { ...defaultEnv, RESTAMP_NAMESPACES: watch?.map(({ name }) => name).join(), ...env };
  return JSON.parse(JSON.stringify(all));
}

async function enforceRestricted(home: Sandbox): Promise<void> {
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  await home.patch("Namespace", home.name, { metadata: { labels } });
}
