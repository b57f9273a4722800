import type { Api } from "../../../src/kube/api.ts";
import type { KubeObject } from "../../support/objects.ts";
import { apiOver } from "../simulated/api.ts";
import { FleetCluster, indexIn, type Values } from "./cluster.ts";
import { type Member, type MemberAction, tenants } from "./history.ts";
import { FleetOracle } from "./oracle.ts";

const appVolume = ({ spec }: KubeObject): string => spec.volumes[0].configMap.name;

/** The fleet on a cluster with the admission policy, which test/cluster/pins runs for real. Only `app` is followed. */
export class PinnedCluster extends FleetCluster {
  onNewPod?: (pod: KubeObject) => void;
  /** Breakage: the policy fails open. */
  static isPolicyOn = true;

  constructor(members: Member[], padding?: number) {
    super(members, padding);
    for (const store of tenants.map((tenant) => this.store(tenant))) {
      const put = store.put.bind(store);
      store.put = (object) => {
        if (object.kind !== "Pod" || object.metadata.uid) return put(object);
        const pod = put(this.admitted(object, store.get("PinTable", "restamp")?.revisions));
        this.onNewPod?.(pod);
        return pod;
      };
    }
  }

  get api(): Api {
    const api = apiOver(this);
    return {
      ...api,
      resources: async (version) =>
        version.startsWith("admission") ? [{ name: "mutatingadmissionpolicybindings" }] : undefined,
      get: async (address) => (address.namespace ? api.get(address) : {}),
    } as Api;
  }

  /** The ConfigMap that the pod mounts as `app`, if it exists. */
  mountedBy(pod: KubeObject): KubeObject | undefined {
    return this.store(pod.metadata.namespace).get("ConfigMap", appVolume(pod));
  }

  protected override valuesReadBy(pod: KubeObject): Values {
    const [live, { value, tick }] = [super.valuesReadBy(pod), this.mountedBy(pod)!.data];
    return { ...live, app: value, ...(live.tick && { tick }) };
  }

  private admitted(pod: KubeObject, revisions = {}): KubeObject {
    const {
      ownerReferences: [{ kind, name, uid }],
      labels,
      annotations,
    } = pod.metadata;
    const workload = kind === "ReplicaSet" ? name.replace(/-[^-]*$/, "") : name;
    const pins =
      revisions[`${uid}/${labels["controller-revision-hash"] ?? ""}`] ??
      revisions[`${kind}/${workload}/${pod.spec.containers[0].image}/${annotations?.["restamp.io/restart"]}`];
    const version = PinnedCluster.isPolicyOn && pins?.["ConfigMap/app"];
    return version ? { ...pod, spec: { ...pod.spec, volumes: [{ name: "app", configMap: { name: version } }] } } : pod;
  }
}

/** With pins a pod need not have what its sources say, so this oracle has two rules of its own in place of the waves'. */
export class PinOracle extends FleetOracle {
  private readonly pinCounts = { shieldedPods: 0, rollbacks: 0, removedVersions: 0 };
  /** The workloads that a pass has pinned since they were last deployed or opted in. */
  private readonly pinned = new Set<number>();
  /** The values of `app` that each workload was given or has run. */
  private readonly had = new Set<string>();
  private readonly served = new Set<string>();
  private fault?: string;

  constructor(
    protected override readonly cluster: PinnedCluster,
    members: Member[],
  ) {
    super(cluster, members);
    cluster.onNewPod = (pod) => this.checkNewPod(pod);
  }

  override get seen(): Record<string, number> {
    const isVersionGone = ({ type, object }) => type === "DELETED" && object.metadata.labels?.["restamp.io/version"];
    return { ...this.pinCounts, removedVersions: this.cluster.events.filter(isVersionGone).length };
  }

  override observe(): void {
    if (this.fault) this.fail(this.fault);
    super.observe();
    for (const index of this.cluster.members.keys()) {
      if (!this.isManaged(index)) this.pinned.delete(index);
      for (const pod of this.cluster.pods(index)) {
        if (!this.cluster.mountedBy(pod))
          this.fail(`${pod.metadata.name} cannot start, since ${appVolume(pod)} is gone`);
        const { app = "" } = this.cluster.valuesIn(pod);
        this.had.add(`${index} ${app}`);
        if (pod.status.containerStatuses?.[0].ready) this.served.add(app);
      }
    }
  }

  override noteAction(index: number, action: MemberAction): void {
    super.noteAction(index, action);
    // A revision with no pin gets the live source, and so does a workload that has no pod to lose.
    if (["deploy", "undo", "scale to zero"].includes(action)) this.pinned.delete(index);
  }

  override afterPass(...[rows, sight]: Parameters<FleetOracle["afterPass"]>): void {
    super.afterPass(rows, sight);
    for (const { name, outcome, cause } of rows) {
      const index = indexIn(name);
      if (cause === "rolled-back") this.pinCounts.rollbacks++;
      if (["adopted", "current", "restamped", "restarted"].includes(outcome) && cause !== "rolled-back") {
        this.had.add(`${index} ${this.cluster.valuesFor(index).app}`);
        if (sight.isClear && outcome !== "restarted") this.pinned.add(index);
      }
    }
  }

  override checkRestart(): void {}

  private checkNewPod(pod: KubeObject): void {
    const index = indexIn(pod.metadata.name);
    const value = this.cluster.mountedBy(pod)?.data.value;
    if (!value) this.fault ??= `${pod.metadata.name} is pinned to ${appVolume(pod)}, which does not exist`;
    if (!this.pinned.has(index)) return;
    if (value !== this.cluster.valuesFor(index).app) this.pinCounts.shieldedPods++;
    const isProven = this.served.has(value) && value.startsWith("good") && appVolume(pod) !== "app";
    if (!this.had.has(`${index} ${value}`) && !isProven)
      this.fault ??= `${pod.metadata.name} got the unproven value ${value} while its workload waited`;
  }
}
