import type { KubeObject, PodTemplate, Resource, Strings } from "./objects.ts";
import type { Pins } from "./pins.ts";

export interface WorkloadId {
  kind: string;
  namespace: string;
  name: string;
}

/** A row of the kinds table: all that differs between kinds of workload. */
export interface Kind<Shape extends KubeObject = KubeObject> {
  name: string;
  /** As in kubectl, such as `deploy`. */
  shortName?: string;
  resource: Resource;
  templatePath: readonly string[];
  /** The flag that asked for it. Such a kind may not be served, and its plural is whatever the cluster says. */
  flag?: string;
  /** An install that did not ask for it passes it over where it is not served, or may not be listed. */
  optional?: boolean;
  /** A restart runs it again, so only its own annotations can opt it in. */
  runsToCompletion?: boolean;
  /** The objects that it starts, for a kind whose runs may not overlap. */
  runs?: { resource: Resource; isGoing(run: KubeObject): boolean };
  /** Where its past templates are kept, and how to tell which is in force. Without them its pods are not read. */
  revisions?: {
    resource: Resource;
    /** They hold a copy of the workload's annotations, kept up to date. */
    copyStamp: boolean;
    newest(workload: Workload, revisions: Revision[]): Revision | undefined;
  };
  /** It has no revisions that Restamp knows, and its pods are read only to check that a rollout restarted them. */
  verifiesRestart?: boolean;
  progress(object: Shape): Progress;
  /** The name of the strategy for this object, if a token on its template will not restart it. */
  ownStrategy?(object: Shape): string | undefined;
  /** Whether another controller or a hook runs it, whatever its annotations say. */
  isLeftAlone?(object: Shape): boolean;
  /** For a kind that can take its pod template from another object. */
  workloadRef?: {
    targetOf(object: Shape): TemplateRef | undefined;
    /** The object as if the template were its own. */
    withTemplate(object: Shape, template: PodTemplate, target: KubeObject): Shape;
  };
}

export interface TemplateRef {
  resource: Resource;
  name: string;
  templatePath: readonly string[];
}

/** How far a workload's controller has come with the present template. */
export interface Progress {
  state: "done" | "rolling" | "failed";
  /** The controller has seen the present spec. */
  observed: boolean;
  wanted: number;
  available: number;
  /** Why a change of template will not replace every pod, such as a pause. */
  held?: string;
  /** Why a restart cannot even begin. */
  closed?: string;
  /** No run may start while another is going. */
  exclusive?: boolean;
  /** When its schedule last started a run. */
  lastScheduledAt?: number;
  /** The name of the present template's revision, where the status tells. */
  revision?: string;
  /** A new pod starts before the one that it replaces is gone. */
  overlaps?: boolean;
  /** The pods of other revisions get no traffic, and its controller removes them after a delay. */
  retiresOldPods?: boolean;
  /** Its status does not count updated pods, so `done` does not show that its controller has acted. */
  presumed?: boolean;
  /** `minReadySeconds`, in milliseconds. */
  minReady?: number;
  /** Its controller replaces no pod while one is not ready. */
  waitsForReady?: boolean;
  /** Why the API server refuses its new pods, as for a full quota. */
  refused?: string;
  /** How the rollout failed, where the kind can say more than that it passed its deadline. */
  failure?: string;
}

/** `<hash>-<count>` on a pod template. */
export interface Token {
  hash: string;
  count: number;
}

export interface Template {
  /** Leaves out tokens, so that it moves with a deploy and not with a restart. */
  fingerprint: string;
  token?: Token;
  /** Where Reloader has restarted it: a hash of its marks, and the fingerprint without them. */
  reloader?: { mark: string; fingerprint: string };
}

export interface Workload {
  kind: Kind;
  namespace: string;
  name: string;
  uid: string;
  resourceVersion: string;
  createdAt: number;
  /** The object that is responsible for it, as `Kind/name`. */
  owner?: string;
  labels?: Strings;
  /** The Argo CD tracking id, if it has one. */
  trackingId?: string;
  /** Labels that all of its pods and revisions have. */
  matchLabels?: Strings;
  template: Template;
  /** When each field manager that owns part of the template last wrote anything. */
  templateWrites: { by: string; at: number }[];
  /** Where the token's variable is or would go, as a JSON pointer below `containers`. */
  variableSlot: string;
  /** Its metadata has annotations, without which a JSON patch cannot add one. */
  annotated: boolean;
  /** One of its containers has a readiness probe, so a pod that does not work is not taken for available. */
  hasProbe: boolean;
  /** The image of its first container. */
  image: string;
  ownStrategy?: string;
  progress: Progress;
  stampText?: string;
  /** Another field manager wrote the stamp, as a rollback does, so a newer one may exist. */
  stampWoundBack: boolean;
  /** That manager has written nothing since it created the workload. */
  stampCameWithIt?: boolean;
  /** The state's copy of the stamp, where the workload's own was erased or is older. */
  stampCopy?: string;
}

/** A ReplicaSet or a ControllerRevision. */
export interface Revision {
  name: string;
  uid: string;
  number: number;
  /** For one that has replicas of its own: a number that rises whenever it is scaled. */
  scaled?: number;
  createdAt: number;
  template: Template;
  stampText?: string;
}

/** A pod that is neither terminating nor finished. */
export interface Pod {
  name: string;
  uid: string;
  createdAt: number;
  /** The name of its revision. */
  revision?: string;
  ready: boolean;
  crashLooping: boolean;
  /** When each container that has started first did so. Zero stands for a time that is no longer known. */
  starts: Map<string, number>;
  node?: string;
  /** The volumes that its containers mount, injected ones included. */
  volumes?: string[];
  /** When it last turned ready or unready. */
  readyChangedAt?: number;
  /** A container has started, and fails its probes. A pod on a lost node is unready without that. */
  failsProbes?: boolean;
  /** Why none of its containers has started, for a reason that no config has a part in, such as `Unschedulable`. */
  unplaced?: string;
  /** Why a container cannot be created, such as `CreateContainerConfigError`. */
  startError?: string;
  lastCrash?: Crash;
  /** When a container last restarted in place. It read its variables again then. */
  restartedAt?: number;
  reload?: PodReload;
  /** The versions that its spec names, by their sources. It never sees a change to those sources. */
  versions?: Record<string, string>;
}

/** How far the last reload of a pod has come. */
export interface PodReload {
  /** That of the token which it belongs to. */
  count: number;
  step: "prompted" | "sent" | "done";
  /** When the kubelet was first prompted or, after that step, when the reload was sent. */
  at: number;
  writtenAt: number;
  /** How many attempts the application refused. */
  refused: number;
  /** How many attempts failed on the way to the application. */
  lost: number;
}

/** The last time that one of a pod's containers ended while it should have run. */
export interface Crash {
  container: string;
  /** Such as `Error` or `OOMKilled`. */
  reason?: string;
  exitCode?: number;
  at: number;
  ranFor: number;
  /** How often that container has ended. */
  count: number;
}

/** A workload's pods and revisions. A missing list means no right to read it. */
export interface PodFacts {
  revisions?: Revision[];
  pods?: Pod[];
  /** For a kind with `verifiesRestart`: the pods that it owns or selects, which may not be all of them. */
  matchedPods?: Pod[];
  /** The names of its unfinished runs, if its runs may not overlap. */
  runs?: string[];
  /** When the newest of its runs was created. */
  lastRunAt?: number;
  /** Where an immutable source was replaced: the other pods in the namespace that use it. */
  neighbours?: Pick<Pod, "node" | "createdAt">[];
  /** The pins that a new pod gets, where the policy is there to apply them. */
  pins?: Pins;
  watched?: Watched;
  /** They were left unread, because the restart may have to wait anyway. */
  unread?: boolean;
  /** Why a read failed for any other reason. */
  unreadable?: string;
}

/** What the loop's watches have lately seen. It orders writes that share a second, and dates those that leave no time. */
export interface Watched {
  /** The resourceVersion with which the workload got its present template. */
  deployVersion?: number;
  /** The last write to a source, by its id. */
  writeTo(id: string): WatchedWrite | undefined;
}

export interface WatchedWrite {
  version: number;
  /** When it was reported, by a clock that may be a second behind. */
  at: number;
  /** It neither created nor deleted the source. */
  isEdit: boolean;
}

export function idOf({ kind, namespace, name }: Workload): WorkloadId {
  return { kind: kind.name, namespace, name };
}

/** `Deployment/web`. */
export function refOf({ kind, name }: Pick<Workload, "kind" | "name">): string {
  return `${kind.name}/${name}`;
}

/** `shop/Deployment/web`. */
export function pathOf({ kind, namespace, name }: WorkloadId): string {
  return `${namespace}/${kind}/${name}`;
}
