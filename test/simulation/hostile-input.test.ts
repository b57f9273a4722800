import fc from "fast-check";
import { expect, test } from "vitest";
import { workloadKeys } from "../../src/core/selection/keys.ts";
import { takeTurn } from "../../src/pass/turn.ts";
import { configMap, deployment } from "../support/objects.ts";
import { patience, runs } from "../support/property-runs.ts";
import { garbage, soupOf } from "../support/random-text.ts";
import { lease } from "./manifests.ts";
import { contextFor, policyFor } from "./passes.ts";
import { simulatedWorld } from "./simulated/world.ts";
import { damagedStamps, fullStamp } from "./stamps.ts";

const stampKey = "restamp.io/stamp";
const auto = { "reloader.stakater.com/auto": "true" };
/** All the annotations of an object may add up to 256 KiB. */
const room = 250 * 1024;

/**
 * Two workloads whose config has changed, one of which then gets this patch. Checks that the other is restarted, that
 * all that is said and written stays small, and that passes come to rest. Gives the first outcome of the hostile one.
 */
async function besideNeighbour(patch: object) {
  const world = simulatedWorld();
  const warnings: string[] = [];
  const context = { ...contextFor(world, ["--settle=0s"]), warnOnce: (line: string) => void warnings.push(line) };
  const configure = async (value: string) => {
    for (const name of ["app", "next-door"]) await world.apply("argo", configMap(name, { value }));
  };
  await world.apply("restamp", lease);
  await configure("1");
  await world.apply("argo", deployment("hostile", { annotations: auto, envFrom: ["ConfigMap/app"] }));
  await world.apply("argo", deployment("neighbour", { annotations: auto, envFrom: ["ConfigMap/next-door"] }));
  await world.settle();
  await takeTurn(context);
  await world.wait(2000);
  await configure("2");
  await world.patch("tenant", "Deployment", "hostile", patch);
  const stampNow = async () => (await world.list("Deployment"))[0]!.metadata.annotations[stampKey];
  const planted = await stampNow();

  const { outcomes, errors } = await takeTurn(context);
  const [hostile, neighbour] = ["hostile", "neighbour"].map((name) => outcomes.find((each) => each.name === name));
  expect([errors, neighbour?.outcome]).toEqual([[], "restarted"]);
  expect(hostile?.outcome, hostile?.reason).not.toBe("failed");
  expect(JSON.stringify([hostile, warnings]).length).toBeLessThan(20_000);
  const written = await stampNow();
  if (hostile?.outcome === "invalid") expect(written).toBe(planted);
  if (written !== planted) expect(Buffer.byteLength(written)).toBeLessThan(16 * 1024);

  await world.settle();
  const again = (await takeTurn(context)).outcomes.map(({ outcome }) => outcome);
  expect(again).not.toContain("failed");
  if (hostile?.outcome === "restarted") expect(again).not.toContain("restarted");
  return hostile;
}

const onWorkload = (annotations: object) => ({ metadata: { annotations } });
const onTemplate = (annotations: object) => ({ spec: { template: onWorkload(annotations) } });
const filled = (unit: string, length = room) => unit.repeat(Math.floor(length / unit.length));
const numbered = (count: number, item: (index: number) => string) => Array.from({ length: count }, (_, i) => item(i));

const knownKeys = workloadKeys(policyFor().keys);
const pieces = [
  ..."a1,;=!()[]{}*.|\\/ \n",
  "true",
  "1h",
  "9".repeat(20),
  "Deployment/",
  "hostile",
  "{1000}",
  "__proto__",
];

test("a hostile annotation costs only its own workload", { timeout: patience }, async () => {
  const floods = fc
    .tuple(soupOf(pieces, 3), fc.constantFrom(400, 4000, room))
    .map(([unit, size]) => filled(unit || " ", size));
  const key = fc.constantFrom(...knownKeys, "restamp.io/restart", "restamp.io/nothing", stampKey);
  const cases = fc.tuple(fc.constantFrom(onWorkload, onTemplate), key, fc.oneof(soupOf(pieces), garbage, floods));
  const property = fc.asyncProperty(fc.noBias(cases), async ([place, name, value]) => {
    const outcome = await besideNeighbour(place({ [name]: value }));
    if (outcome?.outcome === "invalid") expect(outcome.reason).toContain(name);
  });
  await fc.assert(property, runs(60));
});

test("a hostile stamp costs only its own workload", { timeout: patience }, async () => {
  const property = fc.asyncProperty(damagedStamps(simulatedWorld().now()), async (text) => {
    expect(await besideNeighbour(onWorkload({ [stampKey]: text }))).toBeDefined();
  });
  await fc.assert(property, runs(60));
});

const reload = "configmap.reloader.stakater.com/reload";
const forged = (fields: object) =>
  onWorkload({
    [stampKey]: JSON.stringify({
      ...fullStamp(simulatedWorld().now()),
      sources: { "ConfigMap/app": { digest: "d" } },
      ...fields,
    }),
  });
const projected = { sources: numbered(10_000, String).map((name) => ({ configMap: { name } })) };
const volumeMounts = numbered(10_000, String).map((path) => ({ name: "all", mountPath: `/${path}` }));
const manyMounts = { containers: [{ name: "app", volumeMounts }], volumes: [{ name: "all", projected }] };

test.for<[string, object, string]>([
  ["nested repeats in a pattern", onWorkload({ [reload]: "((a{100}){100}){100}" }), "invalid"],
  ["250,000 open brackets", onWorkload({ [reload]: filled("(") }), "invalid"],
  ["a list that never closes", onWorkload({ [reload]: `[${filled("a,")}[` }), "invalid"],
  ["many large repeats", onWorkload({ [reload]: numbered(500, (i) => `${i}.{1000}`).join() }), "invalid"],
  ["30,000 names", onWorkload({ [reload]: numbered(30_000, (i) => `n${i}`).join() }), "invalid"],
  [
    "30,000 exclusions",
    onWorkload({ "configmaps.exclude.reloader.stakater.com/reload": numbered(30_000, (i) => `n${i}`).join() }),
    "restarted",
  ],
  [
    "2,000 unknown annotations",
    onWorkload(Object.fromEntries(numbered(2000, (i) => `restamp.io/k${i}`).map((key) => [key, ""]))),
    "restarted",
  ],
  [
    "a stamp of 250,000 brackets",
    onWorkload({ [stampKey]: filled("[", room / 2) + filled("]", room / 2) }),
    "restarted",
  ],
  ["a stamp from a far future version", onWorkload({ [stampKey]: '{"v":1e308}' }), "blocked"],
  ["the highest count in a token", onTemplate({ "restamp.io/restart": `${"0".repeat(32)}-999999999` }), "restarted"],
  ["the highest count in a stamp", forged({ count: 999_999_999 }), "restarted"],
  [
    "the longest list in a stamp",
    forged({ owed: { since: 0, from: 0, sources: numbered(64, (i) => `a/${i}`) } }),
    "restarted",
  ],
  ["Unicode classes in a pattern", onWorkload({ [reload]: `(?i)${"[B-\\x{1e942}]".repeat(35)}` }), "invalid"],
  ["10,000 mounts of 10,000 sources", { spec: { template: { spec: manyMounts } } }, "blocked"],
])("%s: only that workload pays", async ([, patch, outcome]) => {
  expect((await besideNeighbour(patch))?.outcome).toBe(outcome);
});
