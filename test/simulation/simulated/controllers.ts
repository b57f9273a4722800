import type { KubeObject } from "../../support/objects.ts";
import { isReady } from "../../support/rollout.ts";
import type { Store } from "./store.ts";

// Each controller takes one step a round, so that a history can catch a rollout at any stage.

const revisionKey = "deployment.kubernetes.io/revision";
const hashLabel = "controller-revision-hash";
const progressDeadline = 600_000;
const nodes = 2;

export function runControllers(store: Store): void {
  for (const deployment of store.list("Deployment")) syncDeployment(store, deployment);
  for (const set of [...store.list("StatefulSet"), ...store.list("DaemonSet")]) syncSet(store, set);
}

/** Oldest first. */
export function revisionsOf(store: Store, workload: KubeObject): KubeObject[] {
  const kind = workload.kind === "Deployment" ? "ReplicaSet" : "ControllerRevision";
  return store.ownedBy(workload, kind).sort((a, b) => numberOf(a) - numberOf(b));
}

export function templateIn(revision: KubeObject): any {
  return (revision.data ?? revision).spec.template;
}

function numberOf({ revision, metadata }: KubeObject): number {
  return revision ?? Number(metadata.annotations[revisionKey]);
}

const texts = new WeakMap<object, string>();

function textOf(template: object): string {
  return texts.get(template) ?? texts.set(template, JSON.stringify(template)).get(template)!;
}

/** The revision with the present template, which is renumbered if it is not the last. */
function newestRevision(store: Store, workload: KubeObject, mayCreate: boolean): KubeObject | undefined {
  const { kind, metadata, spec } = workload;
  const revisions = revisionsOf(store, workload);
  const found = revisions.find((each) => textOf(templateIn(each)) === textOf(spec.template));
  if (!found && !mayCreate) return undefined;
  const last = revisions.at(-1);
  if (found && found === last && workload.status.observedGeneration === metadata.generation) return found;

  const number = (last ? numberOf(last) : 0) + Number(!found || found !== last);
  const base = found?.metadata ?? { ...childOf(workload), name: `${metadata.name}-r${store.version}` };
  const { template } = spec;
  if (kind !== "Deployment") {
    const data = { spec: { template } };
    return store.put({ apiVersion: "apps/v1", kind: "ControllerRevision", metadata: base, revision: number, data });
  }
  // Annotations are copied and overwritten, and never removed.
  const annotations = { ...base.annotations, ...metadata.annotations, [revisionKey]: String(number) };
  const itsSpec = found?.spec ?? { template, replicas: 0 };
  return store.put({ apiVersion: "apps/v1", kind: "ReplicaSet", metadata: { ...base, annotations }, spec: itsSpec });
}

function syncDeployment(store: Store, deployment: KubeObject): void {
  const { replicas: wanted = 1, paused, strategy } = deployment.spec;
  const podsOf = (set: KubeObject) => store.ownedBy(set, "Pod");
  const allPods = () => revisionsOf(store, deployment).flatMap(podsOf);
  const recreates = strategy?.type === "Recreate";
  const before = store.version;
  const newest = newestRevision(store, deployment, !paused && (!recreates || allPods().length === 0));
  const revised = store.version > before && revisionsOf(store, deployment).length !== deployment.status.revisions;

  const sets = revisionsOf(store, deployment);
  const total = sets.reduce((sum, { spec }) => sum + spec.replicas, 0);
  const active = sets.filter(({ spec }) => spec.replicas > 0);
  const old = active.filter((set) => set !== newest);
  const scale = (set: KubeObject | undefined, by: number) =>
    set && by !== 0 && store.put({ ...set, spec: { ...set.spec, replicas: set.spec.replicas + by } });

  if (wanted === 0) active.forEach((set) => scale(set, -set.spec.replicas));
  else if (paused) scale(active.at(-1) ?? newest ?? sets.at(-1), active.length > 1 ? 0 : wanted - total);
  else if (old.length === 0) scale(newest, wanted - total);
  else if (recreates) old.forEach((set) => scale(set, -set.spec.replicas));
  else if (newest!.spec.replicas < wanted && total <= wanted) scale(newest, 1);
  else {
    const unhealthy = old.find((set) => podsOf(set).some((pod) => !isReady(pod)));
    const spare = total - wanted - (newest!.spec.replicas - podsOf(newest!).filter(isReady).length);
    if (spare > 0) scale(unhealthy ?? old[0], -1);
  }

  for (const set of revisionsOf(store, deployment)) {
    const pods = podsOf(set).sort((a, b) => Number(isReady(b)) - Number(isReady(a)));
    for (const { metadata } of pods.slice(set.spec.replicas)) store.delete("Pod", metadata.name);
    for (let count = pods.length; count < set.spec.replicas; count++) {
      createPod(store, set, `${set.metadata.name}-${store.version}`, set.spec.template);
    }
  }

  const pods = allPods();
  const counts = {
    revisions: sets.length,
    replicas: pods.length,
    updatedReplicas: newest ? podsOf(newest).length : 0,
    availableReplicas: pods.filter(isReady).length,
  };
  const complete = [counts.replicas, counts.updatedReplicas, counts.availableReplicas].every((n) => n === wanted);
  const [last] = deployment.status.conditions ?? [];
  const progressed = revised || Object.entries(counts).some(([field, count]) => deployment.status[field] !== count);
  const condition = (reason: string) =>
    last?.reason === reason && !progressed ? last : { type: "Progressing", reason, lastUpdateTime: store.timestamp };
  let progressing = last;
  if (paused) progressing = condition("DeploymentPaused");
  else if (complete) progressing = condition("NewReplicaSetAvailable");
  else if (progressed || !last || last.reason === "DeploymentPaused") progressing = condition("ReplicaSetUpdated");
  else if (last.reason === "ReplicaSetUpdated" && store.now - Date.parse(last.lastUpdateTime) > progressDeadline) {
    progressing = condition("ProgressDeadlineExceeded");
  }
  report(store, deployment, { ...counts, conditions: [progressing] });
}

/** A StatefulSet waits for each pod in order. A DaemonSet replaces an old pod that is not ready at once. */
function syncSet(store: Store, set: KubeObject): void {
  const ordered = set.kind === "StatefulSet";
  const { replicas: wanted = ordered ? 1 : nodes, updateStrategy } = set.spec;
  const partition = updateStrategy?.rollingUpdate?.partition ?? 0;
  const newest = newestRevision(store, set, true)!;
  const current = store.get("ControllerRevision", set.status.currentRevision) ?? newest;
  const labelOf = ({ metadata }: KubeObject) => (ordered ? metadata.name : metadata.name.split("-").at(-1));
  const isUpdated = (pod: KubeObject) => pod.metadata.labels[hashLabel] === labelOf(newest);

  const names = Array.from({ length: wanted }, (_, ordinal) => `${set.metadata.name}-${ordinal}`);
  const slots = names.map((name) => store.get("Pod", name));
  const gap = slots.findIndex((pod) => !pod || (ordered && !isReady(pod)));
  const surplus = store.ownedBy(set, "Pod").find((pod) => !slots.includes(pod));
  if (gap >= 0 && !slots[gap]) {
    const revision = gap < partition ? current : newest;
    createPod(store, set, names[gap]!, templateIn(revision), { [hashLabel]: labelOf(revision) });
  } else if (gap < 0 && surplus) store.delete("Pod", surplus.metadata.name);
  else if (gap < 0 && updateStrategy?.type !== "OnDelete") {
    const old = (slots as KubeObject[]).slice(partition).filter((pod) => !isUpdated(pod));
    const next = old.find((pod) => !isReady(pod)) ?? (slots.every((pod) => isReady(pod!)) ? old.at(-1) : undefined);
    if (next) store.delete("Pod", next.metadata.name);
  }

  const pods = store.ownedBy(set, "Pod");
  const [updated, ready] = [pods.filter(isUpdated).length, pods.filter(isReady).length];
  const currentRevision = (updated === wanted && ready === wanted ? newest : current).metadata.name;
  const status = ordered
    ? { replicas: pods.length, updatedReplicas: updated, readyReplicas: ready, currentRevision }
    : { desiredNumberScheduled: wanted, updatedNumberScheduled: updated, numberAvailable: ready };
  report(store, set, status);
}

function report(store: Store, workload: KubeObject, counts: object): void {
  const status = { ...counts, observedGeneration: workload.metadata.generation };
  if (JSON.stringify(status) !== JSON.stringify(workload.status)) store.put({ ...workload, status });
}

function childOf({ apiVersion, kind, metadata: { name, uid }, spec }: KubeObject) {
  return {
    labels: spec.template.metadata.labels,
    ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
  };
}

function createPod(store: Store, owner: KubeObject, name: string, template: any, labels = {}): void {
  const metadata = {
    ...template.metadata,
    ...childOf(owner),
    name,
    labels: { ...template.metadata.labels, ...labels },
  };
  store.put({ apiVersion: "v1", kind: "Pod", metadata, spec: template.spec, status: { phase: "Pending" } });
}
