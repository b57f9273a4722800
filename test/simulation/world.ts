import type { Api } from "../../src/kube/api.ts";
import type { KubeObject } from "../support/objects.ts";

export type Data = Record<string, string>;

/** One namespace that a history is played in, simulated or real. */
export interface World {
  readonly namespace: string;
  /** What Restamp talks to. */
  readonly api: Api;
  now(): number;
  wait(ms: number): Promise<void>;
  list(kind: string): Promise<KubeObject[]>;
  /** Server-side apply, with force. */
  apply(manager: string, object: KubeObject): Promise<unknown>;
  patch(manager: string, kind: string, name: string, mergePatch: object): Promise<unknown>;
  delete(kind: string, name: string): Promise<void>;
  /** `kubectl rollout undo`, where it has something to go back to. */
  undo(kind: string, name: string): Promise<void>;
  /** Keeps new pods Pending, or lets them start. */
  holdStarts(held: boolean): Promise<void>;
  /** Lets the controllers and the kubelet do all they can, or where they can be rationed, this many rounds. */
  settle(rounds?: number): Promise<void>;
  /** The data of each source at the moment the pod started, or `undefined` if it has not. */
  startedWith(pod: KubeObject): Promise<Record<string, Data> | undefined>;
}
