import type { KubeObject } from "../../support/objects.ts";
import { isLive } from "../../support/rollout.ts";
import { type History, type SourceId, sourceIds } from "../history.ts";
import { dataOf, ignoreKey } from "../manifests.ts";
import type { Data, World } from "../world.ts";

// What really happened. The oracle imports nothing from src/, and reads neither stamps nor `managedFields`.

export interface SourceState {
  uid: string;
  data: Data;
  plugin: boolean;
  ignored: boolean;
}

export type Config = Partial<Record<SourceId, SourceState>>;

export interface Pod {
  object: KubeObject;
  /** In whole seconds. */
  created: number;
  /** What it started with, and the first moment at which it had. */
  start?: { config: Config; moment: number };
}

export interface Moment {
  index: number;
  at: number;
  config: Config;
  workloads: Record<string, { object: KubeObject; pods: Pod[] }>;
}

/** Something that was done after the moment `after`, at some time from the second `from` to the second `to`. */
export interface Act {
  after: number;
  from: number;
  to: number;
  by: string;
  /** A source's id or a workload's name. */
  on: string;
  what: "write" | "deploy" | "undo" | "wipe";
}

export interface Pass {
  /** The first and the last moment that it may have read. */
  from: number;
  to: number;
  /** By workload, if it ran from start to end with nothing in between. */
  outcomes?: Record<string, { outcome: string; cause: string; reason: string }>;
}

export interface Restart {
  workload: string;
  from: number;
  to: number;
}

export class Timeline {
  readonly moments: Moment[] = [];
  readonly acts: Act[] = [];
  readonly passes: Pass[] = [];
  readonly restarts: Restart[] = [];
  private readonly starts = new Map<string, Pod["start"]>();

  constructor(
    private readonly world: World,
    readonly history: History,
  ) {}

  get last(): Moment {
    return this.moments.at(-1)!;
  }

  async act(what: Act["what"], on: string, by: string, action: () => Promise<unknown>): Promise<void> {
    const second = () => Math.floor(this.world.now() / 1000);
    const from = second();
    await action();
    this.acts.push({ what, on, by, after: this.moments.length - 1, from, to: second() });
  }

  async observe(): Promise<void> {
    const kinds = ["ConfigMap", "Secret", "Pod", ...new Set(this.history.workloads.map(({ kind }) => kind))];
    const [configMaps, secrets, pods, ...workloads] = await Promise.all(kinds.map((kind) => this.world.list(kind)));
    const moment: Moment = { index: this.moments.length, at: this.world.now(), config: {}, workloads: {} };
    for (const source of [...configMaps!, ...secrets!]) {
      const { name, uid, labels, annotations } = source.metadata;
      const state = { uid, data: dataOf(source), plugin: !!labels?.plugin, ignored: !!annotations?.[ignoreKey] };
      moment.config[`${source.kind}/${name}` as SourceId] = state;
    }
    for (const object of workloads.flat()) moment.workloads[object.metadata.name] = { object, pods: [] };
    for (const object of pods!.filter(isLive)) {
      const { uid, labels, creationTimestamp } = object.metadata;
      if (!this.starts.get(uid)) this.starts.set(uid, await this.startOf(object, moment));
      const pod = { object, created: Date.parse(creationTimestamp) / 1000, start: this.starts.get(uid) };
      moment.workloads[labels.app]!.pods.push(pod);
    }
    this.moments.push(moment);
  }

  /** The kubelet tells the data. The labels are those of the moment, since no pod starts in a step that relabels. */
  private async startOf(pod: KubeObject, { config, index }: Moment): Promise<Pod["start"]> {
    const data = await this.world.startedWith(pod);
    const present = sourceIds.filter((id) => data?.[id]);
    const states = present.map((id) => [id, { ...(config[id] ?? this.last.config[id]), data: data![id] }]);
    return data && { config: Object.fromEntries(states), moment: index };
  }
}
