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

export type SourceName = "app" | "login" | "board";
/** The value of each source that a workload reads. */
export type Values = Partial<Record<SourceName, string>>;

export const auto = "reloader.stakater.com/auto";
const crashesAfter = 12_000;

/** The tenants' namespaces, a third with the shared ConfigMap, and a kubelet that knows what each container read. */
export class FleetCluster extends Cluster {
  private readonly runs = new Map<string, { values: Values; since: number }>();

  constructor(private readonly members: Member[]) {
    super();
    this.store("restamp").apply("restamp", lease);
    this.write("boards", "board", "good-0");
    this.consent(true);
    for (const tenant of tenants) for (const source of ["app", "login"] as const) this.write(tenant, source, "good-0");
    this.now += 2000;
    members.forEach((member, index) => this.store(member.namespace).apply("argo", manifestOf(member, `w${index}`)));
    this.settle();
  }

  write(namespace: string, name: SourceName, value: string): void {
    this.store(namespace).apply("argo", (name === "login" ? secret : configMap)(name, { value }));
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
    return this.storeOf(index)
      .list("Pod")
      .filter(({ metadata }) => metadata.labels.app === `w${index}`);
  }

  /** What a container of this member would read if it started now. */
  valuesFor(index: number): Values {
    const [store, { sharesBoard }] = [this.storeOf(index), this.members[index]!];
    const board = sharesBoard ? { board: this.store("boards").get("ConfigMap", "board")!.data.value } : {};
    return {
      app: store.get("ConfigMap", "app")!.data.value,
      login: dataOf(store.get("Secret", "login")!).value,
      ...board,
    };
  }

  valuesIn({ metadata }: KubeObject): Values {
    return this.runs.get(metadata.uid)!.values;
  }

  /** Starts the pod's container, or starts it again in place after a clean exit. */
  start(index: number, pod: KubeObject): void {
    const [store, values] = [this.storeOf(index), this.valuesFor(index)];
    const ended = pod.status.phase === "Pending" ? pod : { ...pod, status: exitedStatus(pod, 0, store.timestamp) };
    const status = Object.values(values).some((value) => value.startsWith("crashes-")) ? crashedStatus : runningStatus;
    this.runs.set(pod.metadata.uid, { values, since: this.now });
    store.put({ ...pod, status: status(ended, "", store.timestamp) });
  }

  settle(): void {
    for (let before = -1; before !== this.version;) {
      before = this.version;
      for (const index of this.members.keys()) for (const pod of this.pods(index)) this.runKubelet(index, pod);
      for (const tenant of tenants) runControllers(this.store(tenant));
    }
  }

  private runKubelet(index: number, pod: KubeObject): void {
    if (pod.status.phase === "Pending") return this.start(index, pod);
    const { values, since } = this.runs.get(pod.metadata.uid)!;
    const isDoomed = Object.values(values).some((value) => value.startsWith("crashes later-"));
    if (!isDoomed || !pod.status.containerStatuses[0].state.running || this.now < since + crashesAfter) return;
    const at = new Date(since + crashesAfter).toISOString();
    this.storeOf(index).put({
      ...pod,
      status: waitingStatus({ ...pod, status: exitedStatus(pod, 1, at) }, backOff, at),
    });
  }
}

function manifestOf({ kind, replicas, optsInBy, evicts, sharesBoard }: Member, name: string): KubeObject {
  const annotations = {
    ...(optsInBy === "annotation" && { [auto]: "true" }),
    ...(evicts && { "restamp.io/strategy": "evict" }),
    ...(sharesBoard && optsInBy === "annotation" && sharing),
  };
  return workload(kind, name, {
    replicas,
    annotations,
    labels: { [optsInBy]: sharesBoard ? "shares" : "plain" },
    envFrom: ["Secret/login"],
    container: { volumeMounts: [{ name: "app", mountPath: "/etc/value", subPath: "value" }] },
    pod: { volumes: [{ name: "app", configMap: { name: "app" } }] },
  });
}

const sharing = { "configmap.reloader.stakater.com/reload": "board", "restamp.io/source-namespaces": "boards" };

export const rulesFile = JSON.stringify({
  workloads: [
    { match: { selector: "rule" }, annotations: { [auto]: "true" } },
    { match: { selector: "rule=shares" }, annotations: sharing },
  ],
});
