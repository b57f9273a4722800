import pMap from "p-map";
import { expect } from "vitest";
import { configMap, type KubeObject, type Metadata, secret as secretOf } from "../../../support/objects.ts";
import { reconcile } from "../../../support/restamp.ts";
import type { Sandbox } from "../../../support/sandbox.ts";
import { anyWorkload, everyKind, mountReport, providerClass, templateIn } from "./builders.ts";
import {
  auto,
  autoOff,
  type Cases,
  checklist,
  cm,
  csi,
  named,
  secret,
  sources,
  type Step,
  using,
} from "./checklist.ts";
import { octopusFlag, testWithCrds } from "./crds.ts";

// These tests only check which change restarts which workload, so they need no controllers and no pods.
const test = testWithCrds({ controllers: false, kubelet: false });
const flags = [
  "--is-argo-rollouts",
  "--enable-csi-integration",
  octopusFlag,
  "--max-rollouts=0",
  "--trust-pod-age=false",
  "--events=false",
];
const steps = [cm, secret, csi];

function source(step: Step, name: string, value: string, metadata: Metadata = {}): KubeObject {
  if (step === csi) return mountReport(name, "pod", value, { labels: metadata.labels });
  return (step === cm ? configMap : secretOf)(name, { value }, metadata);
}

/** The checklist also picks sources by pattern and label. The other cases need only those that they name. */
function sourcesFor(cases: Cases): [string, Metadata][] {
  const isNamed = (name: string): boolean => JSON.stringify(cases).includes(`/${name}"`);
  return Object.entries(sources).filter(([name]) => cases === checklist || isNamed(name));
}

/** Every case as a workload of every kind, in one namespace. */
class Fleet {
  private marks = new Map<string, string>();

  constructor(
    private readonly ns: Sandbox,
    private readonly cases: Cases,
    private readonly args: string[],
  ) {}

  static async adopted(ns: Sandbox, cases: Cases, ...args: string[]): Promise<Fleet> {
    const config = sourcesFor(cases).flatMap(([name, metadata]) => [
      providerClass(name, metadata),
      ...steps.map((step) => source(step, name, "0", metadata)),
    ]);
    const workloads = everyKind.flatMap((kind) =>
      Object.entries(cases).map(([name, [options]]) => anyWorkload(kind, name, options)),
    );
    await pMap([...config, ...workloads], (object) => ns.apply(object), { concurrency: 8 });
    const fleet = new Fleet(ns, cases, args);
    fleet.marks = await fleet.readMarks();
    expect(await fleet.pass()).toEqual([]);
    return fleet;
  }

  async edit(step: Step, value: string): Promise<void> {
    const edited = sourcesFor(this.cases).filter(([name]) => name !== "still");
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

  due(step: Step, kinds = everyKind): string[] {
    const names = Object.entries(this.cases).flatMap(([name, [, ...due]]) => (due.includes(step) ? name : []));
    return cells(names, kinds);
  }

  async editEachKind(): Promise<void> {
    for (const step of steps) {
      await this.edit(step, "1");
      expect(await this.pass(), step).toEqual(this.due(step));
    }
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

function cells(names: string[], kinds = everyKind): string[] {
  return kinds.flatMap((kind) => names.map((name) => `${kind}/${name}`)).sort();
}

const except = (...kinds: string[]): string[] => everyKind.filter((kind) => !kinds.includes(kind));
const optedIn: Cases = { web: [using("app", auto), cm, secret, csi] };

test("each annotation and way of referring restarts every kind for its own sources, and no others", async ({ ns }) => {
  const fleet = await Fleet.adopted(ns, checklist);
  await fleet.editEachKind();

  await ns.apply(...steps.map((step) => source(step, "app", "1", { labels: { only: "labels" } })));
  expect(await fleet.pass()).toEqual([]);
});

test("each of several changes in a row restarts", async ({ ns }) => {
  const fleet = await Fleet.adopted(ns, { ...optedIn, named: [{ annotations: named(cm, "app") }, cm] });
  for (const [step, value] of [
    [cm, "1"],
    [cm, "0"],
    [csi, "1"],
    [csi, "2"],
  ] as const) {
    await fleet.edit(step, value);
    expect(await fleet.pass()).toEqual(fleet.due(step));
  }
});

test("env-vars sets one variable, and a change of labels or of strategy restarts nothing", async ({ ns }) => {
  const env = [
    { name: "STAKATER_APP_CONFIGMAP", value: "f83e" },
    { name: "NODE", valueFrom: { fieldRef: { apiVersion: "v1", fieldPath: "spec.nodeName" } } },
  ];
  const templateAnnotations = { ...auto, "reloader.stakater.com/last-reloaded-from": "{}" };
  const cases: Cases = { ...optedIn, kept: [{ envFrom: [`${cm}/app`], container: { env }, templateAnnotations }, cm] };
  const fleet = await Fleet.adopted(ns, cases, "--reload-strategy=env-vars");
  await fleet.editEachKind();

  const variable = (count: number) => ({ name: "RESTAMP_RESTART", value: expect.stringMatching(`^\\w{32}-${count}$`) });
  for (const kind of except("Job", "CronJob")) {
    const [web, kept] = [templateIn(await ns.get(kind, "web")), templateIn(await ns.get(kind, "kept"))];
    expect([web.spec.containers[0].env, web.metadata.annotations], kind).toEqual([[variable(3)], undefined]);
    expect(kept.spec.containers[0].env, kind).toEqual([...env, variable(1)]);
    expect(kept.metadata.annotations, kind).toEqual(templateAnnotations);
  }

  await ns.apply(source(cm, "app", "1", { labels: { only: "labels" } }));
  expect(await fleet.pass()).toEqual([]);
  expect(await fleet.pass("--reload-strategy=annotations")).toEqual([]);
  await fleet.edit(cm, "2");
  expect(await fleet.pass("--reload-strategy=annotations")).toEqual(fleet.due(cm));
});

test("--auto-reload-all restarts every workload that has not opted out, except Jobs and CronJobs", async ({ ns }) => {
  const fleet = await Fleet.adopted(ns, { bare: [using("app")], off: [using("app", autoOff)] }, "--auto-reload-all");
  await fleet.edit(cm, "1");
  expect(await fleet.pass()).toEqual(cells(["bare"], except("Job", "CronJob")));
});

test.for([true, false])(
  "creating or deleting a named source obeys --reload-on-create and --reload-on-delete=%s",
  async (on, { ns }) => {
    const cases: Cases = { web: [{ annotations: { ...named(cm, "late"), ...named(secret, "late") } }] };
    const fleet = await Fleet.adopted(ns, cases, `--reload-on-create=${on}`, `--reload-on-delete=${on}`);
    for (const step of [cm, secret]) {
      await ns.apply(source(step, "late", "0"));
      expect(await fleet.pass()).toEqual(on ? cells(["web"]) : []);
      await ns.delete(step, "late");
      expect(await fleet.pass()).toEqual(on ? cells(["web"]) : []);
    }
  },
);

test.for<[string, Cases]>([
  ["--resources-to-ignore=secrets", { web: [using("app", auto), cm, csi] }],
  ["--resources-to-ignore=configmaps", { web: [using("app", auto), secret, csi] }],
  ["--enable-csi-integration=false", { web: [using("app", auto), cm, secret] }],
  ["--resource-label-selector=reload=yes", { no: [using("app", auto)], yes: [using("labelled", auto), ...steps] }],
])("%s hides some sources, and the rest still restart", async ([flag, cases], { ns }) => {
  await (await Fleet.adopted(ns, cases, flag)).editEachKind();
});

test("--ignored-workload-types skips built-in and custom kinds alike", async ({ ns }) => {
  const fleet = await Fleet.adopted(ns, optedIn);
  await fleet.edit(cm, "1");
  const ignored = ["CronJob", "DaemonSet", "Rollout", "Octopus"];
  expect(await fleet.pass("--ignored-workload-types=cronjobs,ds,rollouts,octopus")).toEqual(
    fleet.due(cm, except(...ignored)),
  );
  expect(await fleet.pass()).toEqual(fleet.due(cm, ignored));
});

test("a namespace that is ignored, unselected or out of scope is left alone", async ({ ns }) => {
  const other = await ns.sibling();
  const [fleet, outside] = await Promise.all([Fleet.adopted(ns, optedIn), Fleet.adopted(other, optedIn)]);
  await outside.edit(cm, "1");
  const scopes = [
    [],
    ["-n", other.name, "--namespaces-to-ignore", other.name],
    ["-n", other.name, "--namespace-selector", `kubernetes.io/metadata.name=${ns.name}`],
  ];
  for (const [index, scope] of scopes.entries()) {
    await fleet.edit(cm, `${index + 1}`);
    expect(await fleet.pass(...scope)).toEqual(fleet.due(cm));
  }
  expect(await outside.pass()).toEqual(outside.due(cm));
});
