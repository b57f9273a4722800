import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Api, type KubeObject, tolerate } from "./control-plane/api.ts";
import { writeKubeconfig } from "./control-plane/kubeconfig.ts";
import { configAtStart } from "./control-plane/kubelet/config.ts";
import { backOffAnnotation, type Hold, holdAnnotation, holds } from "./control-plane/kubelet/holds.ts";
import { restartInPlace } from "./control-plane/kubelet/lifecycle.ts";
import { run } from "./control-plane/processes.ts";
import type { Cluster } from "./control-plane/start.ts";
import { collectionPath, Discovery } from "./discovery.ts";
import { eventually } from "./eventually.ts";
import { grant, type PolicyRule } from "./rbac.ts";
import { isLive, rolloutGap } from "./rollout.ts";

const connections = new Map<string, { api: Api; discovery: Discovery }>();

/** A namespace of its own on a control plane, with an administrator's verbs. The demo uses it without vitest. */
export class Sandbox {
  /** For requests that no method here makes. */
  readonly api: Api;
  private readonly discovery: Discovery;

  /** Controls of the simulated kubelet, for this namespace alone. A hold lasts until `release`. */
  readonly kubelet = {
    /** New pods stay Pending, and read their config only once they are released. */
    holdStarts: (): Promise<void> => this.setHolds(["starts"], "true"),
    holdTerminations: (): Promise<void> => this.setHolds(["terminations"], "true"),
    holdJobs: (): Promise<void> => this.setHolds(["jobs"], "true"),
    /** A container that has crashed twice stays in CrashLoopBackOff. */
    holdBackOffs: (): Promise<void> => this.setHolds(["back-offs"], "true"),
    /** Replaces the ten seconds of the first back-off, from which the later ones double. */
    setFirstBackOff: (ms: number): Promise<void> => this.annotate({ [backOffAnnotation]: `${ms}` }),
    /** Kills the pod's containers, or ends their back-off, and returns the pod once they have started again. */
    restartInPlace: (pod: KubeObject): Promise<KubeObject> => restartInPlace(this.api, this.cluster.directory, pod),
    /** Lifts the named holds, or all of them. */
    release: (...only: Hold[]): Promise<void> => this.setHolds(only.length > 0 ? only : holds, null),
  };

  private constructor(
    readonly cluster: Cluster,
    readonly name: string,
    /** An administrator's kubeconfig, whose context names this namespace. */
    readonly kubeconfig: string,
  ) {
    if (!connections.has(cluster.directory)) {
      const api = new Api(cluster);
      connections.set(cluster.directory, { api, discovery: new Discovery(api) });
    }
    ({ api: this.api, discovery: this.discovery } = connections.get(cluster.directory)!);
  }

  static async create(
    cluster: Cluster,
    name = `test-${randomBytes(5).toString("hex")}`,
    labels?: Record<string, string>,
  ): Promise<Sandbox> {
    const sandbox = new Sandbox(cluster, name, await writeKubeconfig(cluster, { token: cluster.token }, name));
    await sandbox.api.post("/api/v1/namespaces", { metadata: { name, labels } });
    return sandbox;
  }

  sibling(name?: string): Promise<Sandbox> {
    return Sandbox.create(this.cluster, name);
  }

  apply(...objects: KubeObject[]): Promise<KubeObject[]> {
    return this.applyAs("test", ...objects);
  }

  /** Server-side apply with force, in order, into this namespace unless the object names another. */
  async applyAs(manager: string, ...objects: KubeObject[]): Promise<KubeObject[]> {
    const applied: KubeObject[] = [];
    for (const object of objects) {
      const served = await this.discovery.find(object.kind, object.apiVersion);
      const collection = collectionPath(served, object.metadata.namespace ?? this.name);
      applied.push(await this.api.apply(`${collection}/${object.metadata.name}`, object, manager));
    }
    return applied;
  }

  /** The object, or `undefined` if there is none. */
  async get(kind: string, name: string): Promise<any> {
    return this.api.get(await this.path(kind, name)).catch(tolerate(404));
  }

  async list(kind: string, labelSelector = ""): Promise<KubeObject[]> {
    const served = await this.discovery.find(kind);
    const list = await this.api.get(`${collectionPath(served, this.name)}?${new URLSearchParams({ labelSelector })}`);
    return list.items.map((item: object) => ({ apiVersion: served.apiVersion, kind, ...item }));
  }

  async patch(
    kind: string,
    name: string,
    mergePatch: object,
    { manager = "test", subresource }: { manager?: string; subresource?: string } = {},
  ): Promise<KubeObject> {
    const path = (await this.path(kind, name)) + (subresource ? `/${subresource}` : "");
    return this.api.patch(`${path}?${new URLSearchParams({ fieldManager: manager })}`, mergePatch);
  }

  /** Like kubectl, it has the garbage collector delete what the object owns. */
  async delete(kind: string, name: string): Promise<void> {
    await this.api.delete(await this.path(kind, name), { propagationPolicy: "Background" });
  }

  /** Waits until the controller has seen the spec, every pod is updated and ready, and the old pods are gone. */
  rolledOut(kind: string, name: string): Promise<KubeObject> {
    return eventually(async () => {
      const workload = await this.api.get(await this.path(kind, name));
      const selector = Object.entries(workload.spec.selector.matchLabels).map((label) => label.join("="));
      const gap = rolloutGap(workload, await this.list("Pod", selector.join(",")));
      if (gap) throw new Error(`${kind}/${name} in ${this.name} has not rolled out: ${gap}`);
      return workload;
    });
  }

  /** The pods labelled `app=name` that are neither terminating nor finished. */
  async pods(name: string): Promise<KubeObject[]> {
    return (await this.list("Pod", `app=${name}`)).filter(isLive);
  }

  /** For each live pod, the data of a source such as `ConfigMap/x` at its latest start; `undefined` if it had none. */
  async startedWith(name: string, source: string): Promise<(Record<string, string> | undefined)[]> {
    return Promise.all((await this.pods(name)).map((pod) => this.podStartedWith(pod, source)));
  }

  /** The same for one pod, which may have finished or be gone. */
  async podStartedWith(pod: KubeObject, source: string): Promise<Record<string, string> | undefined> {
    return (await configAtStart(this.cluster.directory, pod))?.[source];
  }

  /** The ReplicaSets or ControllerRevisions that a workload owns, oldest revision first. */
  async revisions(kind: string, name: string): Promise<KubeObject[]> {
    const { uid } = (await this.api.get(await this.path(kind, name))).metadata;
    const number = ({ revision, metadata }: KubeObject): number =>
      revision ?? Number(metadata.annotations["deployment.kubernetes.io/revision"]);
    return (await this.list(kind === "Deployment" ? "ReplicaSet" : "ControllerRevision"))
      .filter(({ metadata }) => metadata.ownerReferences?.some((owner: any) => owner.uid === uid))
      .sort((a, b) => number(a) - number(b));
  }

  /** Waits until the API server's clock is in a later second, since its timestamps are no finer than that. */
  async nextSecond(): Promise<void> {
    const start = await this.api.now();
    // It runs on this machine, so the local clock tells when to ask again.
    do await sleep(Math.max(5, start + 1000 - Date.now()));
    while ((await this.api.now()) <= start);
  }

  /** Runs the real kubectl in this namespace and returns its stdout. A failure throws, with its stderr. */
  kubectl(args: string[], options: { input?: string } = {}): Promise<string> {
    return this.runTool(this.cluster.binaries.kubectl, args, options);
  }

  helm(args: string[], options: { input?: string } = {}): Promise<string> {
    return this.runTool(this.cluster.binaries.helm, args, options);
  }

  /** A kubeconfig for a new ServiceAccount that has these rights in this namespace, and no others. */
  async kubeconfigFor(rules: PolicyRule[]): Promise<string> {
    const account = `account-${randomBytes(4).toString("hex")}`;
    await this.apply({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: account } });
    await this.grant(account, rules);
    return this.kubeconfigOf(account);
  }

  /** Gives a ServiceAccount these rights in this namespace, and waits until the authorizer honours them. */
  grant(account: string, rules: PolicyRule[], accountNamespace = this.name): Promise<void> {
    return grant(this.api, this.name, { name: account, namespace: accountNamespace }, rules);
  }

  /** A kubeconfig for an existing ServiceAccount, whose context names the account's namespace. */
  async kubeconfigOf(account: string, namespace = this.name): Promise<string> {
    return writeKubeconfig(this.cluster, { token: await this.tokenOf(account, namespace) }, namespace);
  }

  async tokenOf(account: string, namespace = this.name): Promise<string> {
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${account}/token`;
    return (await this.api.post(path, { spec: {} })).status.token;
  }

  private async path(kind: string, name: string): Promise<string> {
    return `${collectionPath(await this.discovery.find(kind), this.name)}/${name}`;
  }

  private setHolds(which: readonly Hold[], value: "true" | null): Promise<void> {
    return this.annotate(Object.fromEntries(which.map((hold) => [holdAnnotation(hold), value])));
  }

  private async annotate(annotations: Record<string, string | null>): Promise<void> {
    await this.api.patch(`/api/v1/namespaces/${this.name}`, { metadata: { annotations } });
  }

  private runTool(program: string, args: string[], options: { input?: string }): Promise<string> {
    // Nothing else is inherited, so the user's plugins, caches, proxies and clusters stay out of it.
    const home = join(this.cluster.directory, `home-${this.name}`);
    const env = { PATH: process.env.PATH, HOME: home, KUBECONFIG: this.kubeconfig };
    return run(program, args, { ...options, env });
  }
}
