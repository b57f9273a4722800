import pMap from "p-map";
import { expect } from "vitest";
import { configMap, type KubeObject, type Metadata, secret as secretOf } from "../../../support/objects.ts";
import { reconcile } from "../../../support/restamp.ts";
import type { Sandbox } from "../../../support/sandbox.ts";
import { anyWorkload, everyKind, mountReport, providerClass, templateIn } from "./builders.ts";
import { type Cases, cm, csi, secret, sources, type Step } from "./checklist.ts";
import { octopusFlag } from "./crds.ts";

const flags = [
  "--rerun-jobs",
  "--is-argo-rollouts",
  "--enable-csi-integration",
  octopusFlag,
  "--max-rollouts=0",
  "--trust-pod-age=false",
  "--events=false",
];
export const steps = [cm, secret, csi];

export function source(step: Step, name: string, value: string, metadata: Metadata = {}): KubeObject {
  if (step === csi) return mountReport(name, "pod", value, { labels: metadata.labels });
  return (step === cm ? configMap : secretOf)(name, { value }, metadata);
}

/** Every case as a workload of each kind, in one namespace. */
export class Fleet {
  private marks = new Map<string, string>();

  constructor(
    private readonly ns: Sandbox,
    private readonly cases: Cases,
    private readonly args: string[],
    private readonly kinds: string[],
  ) {}

  static adopted(ns: Sandbox, cases: Cases, ...args: string[]): Promise<Fleet> {
    return Fleet.ofKinds(everyKind, ns, cases, ...args);
  }

  static async ofKinds(kinds: string[], ns: Sandbox, cases: Cases, ...args: string[]): Promise<Fleet> {
    const config = Object.entries(sources).flatMap(([name, metadata]) => [
      providerClass(name, metadata),
      ...steps.map((step) => source(step, name, "0", metadata)),
    ]);
    const workloads = kinds.flatMap((kind) =>
      Object.entries(cases).map(([name, [options]]) => anyWorkload(kind, name, options)),
    );
    await pMap([...config, ...workloads], (object) => ns.apply(object), { concurrency: 8 });
    const fleet = new Fleet(ns, cases, args, kinds);
    fleet.marks = await fleet.readMarks();
    expect(await fleet.pass()).toEqual([]);
    return fleet;
  }

  async edit(step: Step, value: string): Promise<void> {
    const edited = Object.entries(sources).filter(([name]) => name !== "still");
    await this.ns.apply(...edited.map(([name, metadata]) => source(step, name, value, metadata)));
  }

  /** The workloads that a pass restarted, going by the cluster. Its report has to agree. */
  async pass(...args: string[]): Promise<string[]> {
    const report = await reconcile(this.ns, ...flags, ...this.args, ...args);
    const [before, after] = [this.marks, (this.marks = await this.readMarks())];
    const restarted = [...after.keys()].filter((cell) => after.get(cell) !== before.get(cell)).sort();
    const acted = report.workloads.filter(({ outcome }) => !["current", "adopted", "restamped"].includes(outcome));
    expect(acted.map(({ kind, name, outcome }) => `${kind}/${name} ${outcome}`).sort()).toEqual(
      restarted.map((cell) => `${cell} restarted`).sort(),
    );
    return restarted;
  }

  due(step: Step, kinds = this.kinds): string[] {
    const names = Object.entries(this.cases).flatMap(([name, [, ...due]]) => (due.includes(step) ? name : []));
    return cells(names, kinds);
  }

  async editEachKind(): Promise<void> {
    for (const step of steps) {
      await this.edit(step, "1");
      expect(await this.pass(), step).toEqual(this.due(step));
    }
  }

  async editOnlyLabels(): Promise<void> {
    await this.ns.apply(...steps.map((step) => source(step, "app", "1", { labels: { only: "labels" } })));
    expect(await this.pass()).toEqual([]);
  }

  /** For each workload, what a restart can change: its UID, its pod template and the Jobs that it owns. */
  private async readMarks(): Promise<Map<string, string>> {
    const objects = (await Promise.all(everyKind.map((kind) => this.ns.list(kind)))).flat();
    const owners = objects.flatMap(({ metadata }) => metadata.ownerReferences?.[0].uid ?? []);
    const markOf = (object: KubeObject): string =>
      JSON.stringify([object.metadata.uid, templateIn(object), owners.filter((uid) => uid === object.metadata.uid)]);
    const unowned = objects.filter(({ metadata }) => !metadata.ownerReferences);
    return new Map(unowned.map((object) => [`${object.kind}/${object.metadata.name}`, markOf(object)]));
  }
}

export function cells(names: string[], kinds = everyKind): string[] {
  return kinds.flatMap((kind) => names.map((name) => `${kind}/${name}`)).sort();
}
