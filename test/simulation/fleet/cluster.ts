import {
  backOff,
  crashedStatus,
  exitedStatus,
  runningStatus,
  waitingStatus,
} from "../../support/control-plane/kubelet/status.ts";
import { configMap, type KubeObject, secret, workload } from "../../support/objects.ts";
import { dataOf, lease } from "../manifests.ts";
import { runControllers } from "../simulated/controllers.ts";
import { Cluster, type Store } from "../simulated/store.ts";
import { type Member, tenants } from "./history.ts";

/** Where each value that a container reads is kept. `extra` and `padding` stand for many that are written together. */
const settings = {
  app: ["ConfigMap", "app", "value"],
  tick: ["ConfigMap", "app", "tick"],
  login: ["Secret", "login", "value"],
  user: ["Secret", "login", "user"],
  padding: ["Secret", "login", "padding-0"],
  extra: ["ConfigMap", "extra-0", "value"],
  board: ["ConfigMap", "board", "value"],
} as const;

export type Setting = keyof typeof settings;
export type Values = Partial<Record<Setting, string>>;

export const isSecret = (setting: Setting) => settings[setting][0] === "Secret";
export const auto = "reloader.stakater.com/auto";
export const crashesAfter = 12_000;
export const firstValue = "good-0";

const numbered = (prefix: string, count = 0) => Array.from({ length: count }, (_, index) => `${prefix}-${index}`);
const unschedulable = { type: "PodScheduled", status: "False", reason: "Unschedulable" };

/** The tenants' namespaces, a third with the shared ConfigMap, and a kubelet that knows what each container read. */
export class FleetCluster extends Cluster {
  /** Without a node to spare, new pods stay Pending. */
  hasNodes = true;
  private readonly values = new Map<number, Values>();
  private readonly runs = new Map<string, { values: Values; since: number }>();

  /** `padding` is how many more keys the Secret `login` has. */
  constructor(
    readonly members: Member[],
    readonly padding = 0,
  ) {
    super();
    this.store("restamp").apply("restamp", lease);
    this.write("boards", "board", firstValue);
    this.consent(true);
    for (const tenant of tenants) {
      for (const setting of ["app", "tick", "login", "user", "padding", "extra"] as const)
        this.write(tenant, setting, firstValue);
    }
    this.now += 2000;
    members.forEach((member, index) => this.store(member.namespace).apply("argo", manifestOf(member, `w${index}`)));
  }

  /** Each setting has a writer of its own, which leaves the other keys as they are. */
  write(namespace: string, setting: Setting, value: string): void {
    const [kind, name, key] = settings[setting];
    const extras = this.members.map((each) => (each.namespace === namespace && each.extraSources) || 0);
    const names = setting === "extra" ? numbered("extra", Math.max(...extras)) : [name];
    const keys = setting === "padding" ? numbered("padding", this.padding) : [key];
    const data = Object.fromEntries(keys.map((each) => [each, value]));
    this.forgetValues();
    for (const each of names)
      this.store(namespace).apply(setting, (kind === "Secret" ? secret : configMap)(each, data));
  }

  read(namespace: string, setting: Setting): string | undefined {
    const [kind, name, key] = settings[setting];
    const source = this.store(namespace).get(kind, name);
    return source && dataOf({ ...source, data: source.data?.[key] && { [key]: source.data[key] } })[key];
  }

  consent(isGiven: boolean): void {
    const annotations = { "restamp.io/share-with": isGiven ? tenants.join() : null };
    this.store("boards").patch("person", "ConfigMap", "board", { metadata: { annotations } });
  }

  storeOf(index: number): Store {
    return this.store(this.members[index]!.namespace);
  }

  workload(index: number): KubeObject | undefined {
    return this.storeOf(index).get(this.members[index]!.kind, `w${index}`);
  }

  pods(index: number): KubeObject[] {
    const name = `w${index}`;
    return this.storeOf(index)
      .list("Pod")
      .filter(({ metadata }) => metadata.labels.app === name);
  }

  /** What a container of this member would read if it started now. */
  valuesFor(index: number): Values {
    if (!this.values.has(index)) this.values.set(index, this.readAll(index));
    return this.values.get(index)!;
  }

  /** For a source that was changed other than by `write`. */
  forgetValues(): void {
    this.values.clear();
  }

  private readAll(index: number): Values {
    const { namespace, sharesBoard, usesBusyKey, extraSources } = this.members[index]!;
    const uses = { tick: usesBusyKey, padding: this.padding, extra: extraSources, board: sharesBoard };
    const used = (Object.keys(settings) as Setting[]).filter((each) => !(each in uses) || uses[each]);
    return Object.fromEntries(used.map((each) => [each, this.read(each === "board" ? "boards" : namespace, each)]));
  }

  /** What the pod's latest container read, and when. It is absent until one has started. */
  runOf({ metadata }: KubeObject): { values: Values; since: number } | undefined {
    return this.runs.get(metadata.uid);
  }

  valuesIn(pod: KubeObject): Values {
    return this.runOf(pod)?.values ?? {};
  }

  /** Ends a container that runs, and starts it again in place at once. */
  restartContainer(index: number, pod: KubeObject, exitCode: number): void {
    if (!this.runOf(pod)) return;
    this.start(index, { ...pod, status: exitedStatus(pod, exitCode, this.storeOf(index).timestamp) });
  }

  settle(): void {
    for (let before = -1; before !== this.version;) {
      before = this.version;
      for (const tenant of tenants) {
        for (const pod of this.store(tenant).list("Pod")) this.runKubelet(indexIn(pod.metadata.name), pod);
        runControllers(this.store(tenant));
      }
    }
  }

  protected valuesReadBy(pod: KubeObject): Values {
    return this.valuesFor(indexIn(pod.metadata.name));
  }

  protected start(index: number, pod: KubeObject): void {
    const [store, values] = [this.storeOf(index), this.valuesReadBy(pod)];
    const status = Object.values(values).some((value) => value.startsWith("crashes-")) ? crashedStatus : runningStatus;
    const conditions = pod.status.conditions?.filter((each) => each !== unschedulable);
    this.runs.set(pod.metadata.uid, { values, since: this.now });
    store.put({ ...pod, status: status({ ...pod, status: { ...pod.status, conditions } }, "", store.timestamp) });
  }

  private runKubelet(index: number, pod: KubeObject): void {
    if (this.runOf(pod)) this.supervise(index, pod);
    else if (this.hasNodes) this.start(index, pod);
    else if (!pod.status.conditions)
      this.storeOf(index).put({ ...pod, status: { ...pod.status, conditions: [unschedulable] } });
  }

  /** A container that has crashed stays in its back-off, so that only a new pod brings a correction. */
  protected supervise(index: number, pod: KubeObject): void {
    const { values, since } = this.runOf(pod)!;
    const isDoomed = Object.values(values).some((value) => value.startsWith("crashes later-"));
    if (!isDoomed || !pod.status.containerStatuses[0].state.running || this.now < since + crashesAfter) return;
    const at = new Date(since + crashesAfter).toISOString();
    this.storeOf(index).put({
      ...pod,
      status: waitingStatus({ ...pod, status: exitedStatus(pod, 1, at) }, backOff, at),
    });
  }
}

/** The member that a workload or a pod of this name belongs to. */
export function indexIn(name: string): number {
  return Number(/^w(\d+)/.exec(name)![1]);
}

function manifestOf(member: Member, name: string): KubeObject {
  const { kind, replicas, optsInBy, evicts, sharesBoard, recreates, usesBusyKey, extraSources } = member;
  const annotations = {
    ...(optsInBy === "annotation" && { [auto]: "true" }),
    ...(evicts && { "restamp.io/strategy": "evict" }),
    ...(sharesBoard && optsInBy === "annotation" && sharing),
  };
  return workload(kind, name, {
    replicas,
    annotations,
    labels: { [optsInBy]: sharesBoard ? "shares" : "plain" },
    envFrom: ["Secret/login", ...numbered("ConfigMap/extra", extraSources)],
    container: {
      volumeMounts: [{ name: "app", mountPath: "/etc/value", subPath: "value" }],
      env: usesBusyKey ? [{ name: "TICK", valueFrom: { configMapKeyRef: { name: "app", key: "tick" } } }] : undefined,
    },
    pod: { volumes: [{ name: "app", configMap: { name: "app" } }] },
    spec: { strategy: recreates && kind === "Deployment" ? { type: "Recreate" } : undefined },
  });
}

const sharing = { "configmap.reloader.stakater.com/reload": "board", "restamp.io/source-namespaces": "boards" };

export const rulesFile = JSON.stringify({
  workloads: [
    { match: { selector: "rule" }, annotations: { [auto]: "true" } },
    { match: { selector: "rule=shares" }, annotations: sharing },
  ],
});
