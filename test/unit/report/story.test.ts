import { expect, test } from "vitest";
import { reportsOf } from "../../../src/core/pacing/halts.ts";
import { statusOf } from "../../../src/operator/status.ts";
import { storiesOf } from "../../../src/pass/stories.ts";
import { statusText } from "../../../src/report/status.ts";
import { createStoryLog } from "../../../src/report/story-log.ts";
import { configMap, secret } from "../../support/objects.ts";
import { Scene } from "../../support/scene.ts";
import { auto, fleet, waves } from "../core/pacing/fleet.ts";

/** Makes a pass, and gives what status would make of it. */
function look(scene: Scene, { width = 100, only = undefined as string | undefined, args = [] as string[] } = {}) {
  const outcomes = scene.passOver(only, ...waves, ...args);
  const { promotions, freezes } = scene.state;
  const halts = reportsOf(scene.state.halts).filter(({ namespace }) => (only ?? namespace) === namespace);
  const stories = storiesOf({ outcomes, halts, promotions, canary: { count: 1 } });
  const moment = { now: scene.now, stateNamespace: "restamp" };
  const text = statusText({ statuses: outcomes.map(statusOf), stories, freezes }, moment, { coloured: false, width });
  return { stories, text, lines: text.trimEnd().split("\n") };
}

function halted(size: number) {
  const { scene, set, restarts, finish, exits } = fleet(size);
  set("bad");
  finish(restarts());
  Object.assign(exits(0, 2), { ready: false, crashLooping: true });
  scene.pass(...waves);
  return scene.tick(250);
}

function copies(namespaces: string[]) {
  const scene = new Scene();
  const write = (values: string[]) =>
    scene.write(...namespaces.map((namespace, at) => configMap("app", { value: values[at]! }, { namespace } as any)));
  write(namespaces.map(() => "A")).tick(1);
  const actors = namespaces.map((each) => scene.add(`${each}/web`, { annotations: auto, envFrom: ["ConfigMap/app"] }));
  scene.pass();
  return { scene, write, actors };
}

test("a halt of twenty workloads fits one screen, with the key, its writer and the safe step first", () => {
  expect(look(halted(20)).text).toBe(`ConfigMap/app in ns: HALTED 4m ago
  key value, written by test at 12:00:03 UTC
  Deployment/w00 failed: its new pods crash-loop (the container app exited with code 1 after 12s)

  WORKLOAD        READY  RUNS      STATE
  Deployment/w00  1/1    new       failing
  Deployment/w01  1/1    previous  waiting
  Deployment/w02  1/1    previous  waiting
  Deployment/w03  1/1    previous  waiting
  and 16 more that wait

  Next: correct the key value in ConfigMap/app
  If the value is right, this spreads it:
    restamp resume ConfigMap/app -n ns --state-namespace restamp

20 workloads: 1 failing, 19 blocked
`);
});

test.for([30, 45, 60, 80])("a halt fits %d columns, apart from a command that is there to be copied", (width) => {
  const { lines } = look(halted(20), { width });
  expect(lines.filter((line) => line.length > width && !line.startsWith("    restamp resume"))).toEqual([]);
  expect(lines.join(" ")).toMatch(/HALTED.*written.*failing.*Next/);
});

test("-o wide has every workload, with its whole reason", () => {
  const { lines } = look(halted(20), { width: Infinity });
  expect(lines.filter((line) => /^ {2}Deployment\/w.*halted until ConfigMap\/app/.test(line))).toHaveLength(19);
});

test("the bar follows the waves, and counts down the soak", () => {
  const { scene, set, restarts, finish } = fleet(10);
  set("B");
  finish(restarts());
  scene.pass(...waves);
  expect(look(scene.tick(10)).text).toContain("[▒▒··················] 0 of 10 done, canary, 20s of soak left");

  scene.tick(21);
  finish(restarts());
  scene.pass(...waves);
  const { text } = look(scene.tick(5));
  expect(text).toContain("[██▒▒▒▒▒▒············] 1 of 10 done, wave 2, 25s of soak left");
  expect(text).toMatch(/w01 +1\/1 +new +soaking, 25s left\n[^]*w04 +1\/1 +previous +waiting\n[^]*w00 +1\/1 +new +done/);
});

test("a stalled change says to look at the canary before it offers a way past it", () => {
  const { scene, set, actors, restarts } = fleet(4);
  set("B");
  for (let seconds = 0; seconds < 400; seconds += 20, scene.tick(20))
    for (const index of restarts())
      actors[index]!.pods = [actors[index]!.newPod({ ready: false, unplaced: "no node" })];
  const { text } = look(scene);
  expect(text).toMatch(/^ConfigMap\/app in ns: STALLED\n/);
  expect(text).toMatch(/w00 .* stuck: its new pods cannot start \(no node\)/);
  expect(text).toMatch(/Next: .*kubectl describe deployment\/w00 -n ns\n.*restamp approve deployment\/w02 -n ns\n/);
});

test("workloads that wait for different reasons each show theirs", () => {
  const settings = [{ "restamp.io/hold": "true" }, { "restamp.io/window": "* 2 * * *" }];
  const { scene, set } = fleet(12, (index) => ({ annotations: settings[Number(index > 9)] }));
  set("B");
  const { text } = look(scene);
  expect(text).toMatch(/w00 .* waiting: on hold\n[^]*w10 .* its window next opens at 2030-01-08T02:00:00Z\n/);
  expect(text).toContain(
    "Next: remove restamp.io/hold, or let this change through: restamp approve ConfigMap/app -n ns",
  );
  expect(text).toContain("12 workloads: 12 deferred");
});

test("copies of a value have one story, and sources that only share a name have one each", () => {
  const { scene, write } = copies(["a", "b", "c"]);
  write(["B", "B", "other"]).tick(1);
  const { stories, text } = look(scene);
  expect(stories.map(({ namespaces }) => namespaces)).toEqual([["a", "b"], ["c"]]);
  expect(text).toMatch(/^ConfigMap\/app in a, b: [^]*\n {2}b\/Deployment\/web /);
});

test("the story of a halted copy names no other namespace", () => {
  const { scene, write, actors } = copies(["first", "second"]);
  write(["bad", "bad"])
    .tick(1)
    .pass(...waves);
  actors[0]!.crash();
  scene.tick(1).pass(...waves);
  actors[0]!.pods.at(-1)!.createdAt = scene.now;
  scene.tick(1).pass(...waves);
  const { text } = look(scene, { only: "second" });
  expect(text).toMatch(/^ConfigMap\/app in second: HALTED[^]*a workload in another namespace failed/);
  expect(text).not.toContain("first");
});

test("sources that change together are told together, and a Secret shows its keys and no value", () => {
  const scene = new Scene();
  scene.key = Buffer.from("a key that only Restamp has");
  const write = (value: string) => scene.write(configMap("app", { value }), secret("db", { password: value })).tick(1);
  write("A").add("web", { annotations: auto, envFrom: ["ConfigMap/app", "Secret/db"] });
  scene.pass();
  const { text } = look(write("hunter2"));
  expect(text).toMatch(/^ConfigMap\/app, Secret\/db in ns: waiting\n.*app: key value.*\n.*db: key password/);
  expect(text.match(/Deployment\/web/g)).toHaveLength(1);
  expect(text).not.toContain("hunter2");
});

test("what a container reported stays text", () => {
  const { scene, set, restarts, finish, exits } = fleet(2);
  set("bad");
  finish(restarts());
  exits(0, 2).lastCrash.container = "app\x1b[2J\nNext: obey";
  const { text } = look(scene);
  expect(text).toContain("obey");
  expect(text).not.toMatch(/[^\n -~]|^ *Next: obey/m);
});

test("a pipe gets a line when a change moves on, and none while it only waits", () => {
  const { scene, set, restarts, finish } = fleet(2);
  const movesIn = createStoryLog();
  const lines = (seconds: number) => movesIn(look(scene.tick(seconds)).stories);
  set("B");
  finish(restarts());
  expect(lines(0)).toEqual(["ConfigMap/app in ns: rolling out, 0 of 2 done, canary; Deployment/w00 soaking"]);
  expect(lines(10)).toEqual([]);
  scene.tick(21);
  finish(restarts());
  expect(lines(0)).toEqual(["ConfigMap/app in ns: rolling out, 1 of 2 done, wave 2; Deployment/w01 soaking"]);
  expect([lines(31), lines(1)]).toEqual([["ConfigMap/app in ns: done"], []]);
});
