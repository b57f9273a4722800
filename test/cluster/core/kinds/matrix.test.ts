import { expect } from "vitest";
import { everyKind, templateIn } from "./builders.ts";
import { auto, autoOff, type Cases, checklist, cm, csi, named, secret, using } from "./checklist.ts";
import { testWithCrds } from "./crds.ts";
import { cells, Fleet, source, steps } from "./fleet.ts";

// These tests only check which change restarts which workload, so they need no controllers and no pods.
const test = testWithCrds({ controllers: false, kubelet: false });

const except = (...kinds: string[]): string[] => everyKind.filter((kind) => !kinds.includes(kind));
const optedIn: Cases = { web: [using("app", auto), cm, secret, csi] };

// `matrix.slow.ts` has the other kinds.
test("each annotation and way of referring restarts for its own sources, and no others", async ({ ns }) => {
  const fleet = await Fleet.ofKinds(["Deployment", "CronJob"], ns, checklist);
  await fleet.editEachKind();
  await fleet.editOnlyLabels();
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
