import { expect, test } from "vitest";
import { toKey } from "../../../src/core/stamp/digest.ts";
import { rollBack } from "../../../src/operator/versions.ts";
import { takeTurn } from "../../../src/pass/turn.ts";
import { contextFor, through } from "../passes.ts";
import { flags } from "./check.ts";
import type { Setting } from "./cluster.ts";
import type { Tenant } from "./history.ts";
import { PinnedCluster } from "./pinned.ts";

const day = 86_400;

/** One Recreate Deployment with one pod for each namespace given, adopted and pinned. */
async function fleetIn(...namespaces: Tenant[]) {
  const cluster = new PinnedCluster(
    namespaces.map((namespace) => ({
      namespace,
      kind: "Deployment",
      replicas: 1,
      optsInBy: "annotation",
      recreates: true,
    })),
  );
  const context = () =>
    through(cluster.api, {
      ...contextFor({ api: cluster.api, namespace: "restamp" }, [...flags, "--pin"]),
      scope: { ignoredNamespaces: [] },
      key: toKey(Buffer.from("a key that only Restamp has")),
    });
  const after = async (seconds: number, act: () => unknown) => {
    cluster.now += seconds * 1000;
    cluster.settle();
    await act();
    cluster.settle();
  };
  const patch = (index: number, template: object) =>
    after(2, () => cluster.storeOf(index).patch("person", "Deployment", `w${index}`, { spec: { template } }));
  const fleet = {
    async passes(count: number, seconds = 31) {
      for (let made = 0; made < count; made++) await after(seconds, () => takeTurn(context()));
    },
    /** Writes the value, and lets it go as far as it does. */
    async edit(namespace: Tenant, value: string, setting: Setting = "app") {
      await fleet.write(namespace, value, setting);
      await fleet.passes(6);
    },
    write: (namespace: Tenant, value: string, setting: Setting = "app") =>
      after(2, () => cluster.write(namespace, setting, value)),
    deploy: (index: number) =>
      patch(index, {
        spec: { containers: [{ ...cluster.workload(index)!.spec.template.spec.containers[0], image: "app:2" }] },
      }),
    dropToken: (index: number) => patch(index, { metadata: { annotations: null } }),
    async rollBack(namespace: Tenant) {
      await after(2, () => rollBack(context(), namespace, "ConfigMap/app", undefined));
      await fleet.passes(3);
    },
    running: (setting: Setting = "app") =>
      namespaces.flatMap((_, index) => cluster.pods(index).map((pod) => cluster.valuesIn(pod)[setting])),
  };
  await fleet.passes(2);
  return fleet;
}

test("a failure elsewhere does not take back a workload that has long run the value", async () => {
  const fleet = await fleetIn("east", "west");
  await fleet.edit("east", "good-1");
  await fleet.passes(2, day);
  await fleet.write("west", "good-1");
  await fleet.edit("west", "crashes-1", "login");
  expect(fleet.running()[0]).toBe("good-1");
});

test("a person's rollback stays in its namespace, also after an edit of an unused key, and outlasts a deploy", async () => {
  const fleet = await fleetIn("east", "west");
  await fleet.write("west", "good-1");
  await fleet.edit("east", "good-1");
  await fleet.edit("east", "good-2", "tick");
  await fleet.rollBack("east");
  expect(fleet.running()).toEqual(["good-0", "good-1"]);
  await fleet.deploy(0);
  await fleet.passes(4);
  expect(fleet.running()).toEqual(["good-0", "good-1"]);
});

test("a rollback brings no halted Secret along", async () => {
  const fleet = await fleetIn("east", "east", "east");
  await fleet.edit("east", "good-1");
  await fleet.edit("east", "crashes-1", "login");
  await fleet.rollBack("east");
  expect(fleet.running("login").filter((value) => value === "crashes-1")).toHaveLength(1);
});

test("a workload that was rolled back is helped again when a deploy brings the halted value", async () => {
  const fleet = await fleetIn("east");
  await fleet.edit("east", "crashes-1");
  await fleet.deploy(0);
  expect(fleet.running()).toEqual(["crashes-1"]);
  await fleet.passes(3);
  expect(fleet.running()).toEqual(["good-0"]);
});

test("a rollback passes over a version that was never proven", async () => {
  const fleet = await fleetIn("east", "east");
  await fleet.write("east", "good-typo");
  await fleet.passes(1, 2);
  await fleet.write("east", "good-2");
  await fleet.passes(1, 2);
  await fleet.passes(8);
  await fleet.rollBack("east");
  expect(fleet.running()).toEqual(["good-0", "good-0"]);
});

test.for([
  ["two changes", ["good-1", "good-2"], 31],
  ["a day", ["good-1"], day],
] as const)("a template that recurs after %s gets the live source", async ([, values, seconds]) => {
  const fleet = await fleetIn("east");
  for (const value of values) await fleet.edit("east", value);
  await fleet.passes(2, seconds);
  await fleet.dropToken(0);
  expect(fleet.running()).toEqual([values.at(-1)]);
});
