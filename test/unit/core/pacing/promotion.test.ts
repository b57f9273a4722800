import { describe, expect, test } from "vitest";
import { haltChanges } from "../../../../src/core/history/entries.ts";
import { toPod } from "../../../../src/core/kinds/pods.ts";
import { reportsOf } from "../../../../src/core/pacing/halts.ts";
import { configMap, secret } from "../../../support/objects.ts";
import { Scene } from "../../../support/scene.ts";
import { auto, fleet, waves } from "./fleet.ts";

const down = { replicas: 1, updatedReplicas: 1, availableReplicas: 0 };
const crash = (scene, count, ranFor = 12_000) => ({ container: "app", exitCode: 1, at: scene.now, ranFor, count });

/** One Deployment `web` in each namespace, each with a copy of the source. */
function copies(namespaces: Record<string, object>, kind = "ConfigMap") {
  const scene = new Scene();
  scene.key = Buffer.from("a key that only Restamp has");
  const build = kind === "Secret" ? secret : configMap;
  const write = (value: string, ...where: string[]) => {
    const some = where.length > 0 ? where : Object.keys(namespaces);
    return scene.write(...some.map((namespace) => build("app", { value }, { namespace } as any))).tick(1);
  };
  write("A");
  const actors = Object.entries(namespaces).map(([namespace, { annotations = {}, ...options }]: [string, any]) =>
    scene.add(`${namespace}/web`, { annotations: { ...auto, ...annotations }, envFrom: [`${kind}/app`], ...options }),
  );
  scene.pass();
  return { scene, write, actors, outcomes: () => scene.outcomes(...waves) };
}

describe("bad config does not spread", () => {
  test("while new pods wait for a node: two workloads of twelve at most, however long it takes", () => {
    const { scene, set, actors, restarts } = fleet(12, () => ({ spec: { strategy: { type: "Recreate" } } }));
    set("bad");
    const restarted: number[] = [];
    for (let seconds = 0; seconds < 1800; seconds += 20, scene.tick(20)) {
      for (const index of restarts()) {
        restarted.push(seconds);
        actors[index]!.pods = [actors[index]!.newPod({ ready: false, unplaced: "Unschedulable" })];
        actors[index]!.object.status = down;
      }
    }
    expect(restarted).toEqual([0, 120]);
  });

  test("to workloads that serve, though each has had a container restart lately", () => {
    const { scene, set, actors, restarts, finish, exits } = fleet(6);
    scene.tick(3600);
    actors.forEach((_, index) => exits(index, 1, 3_600_000));
    scene.tick(10);
    set("bad");
    expect(restarts()).toEqual([0]);
    finish([0]);
    exits(0, 2);
    expect(scene.outcomes(...waves).slice(1)).toEqual(Array(5).fill("blocked"));
  });

  test("while another key of the source is rewritten all the time", () => {
    const { scene, change, actors, restarts } = fleet(6);
    const restarted = new Set<number>();
    for (let write = 0; write < 600; write++) {
      change({ value: "bad", other: `${write}` });
      for (const index of restarts()) {
        restarted.add(index);
        actors[index]!.pods.push(actors[index]!.newPod({ ready: false, crashLooping: true }));
      }
    }
    expect([...restarted]).toEqual([0]);
    expect(scene.state.halts.flatMap(({ keys }) => keys)).toContain("value");
  });

  test("when a second bad value settles for the others before it does for the one that failed", () => {
    const { scene, set, restarts, finish, exits } = fleet(4);
    const settle = ["--settle", "3s"];
    set("bad").tick(5);
    restarts(...settle);
    scene.tick(5);
    finish(restarts(...settle));
    exits(0, 2);
    scene.tick(35).pass(...waves, ...settle);
    set("worse");
    expect(restarts(...settle)).toEqual([]);
    scene.tick(4);
    expect(restarts(...settle)).toEqual([0]);
  });

  test("to a workload with more sources than its stamp can name", () => {
    const names = Array.from({ length: 300 }, (_, index) => `many-${index}`);
    const { scene, set, restarts, finish, exits } = fleet(1);
    scene.write(...names.map((name) => configMap(name, { a: "1" }))).tick(5);
    const big = scene.add("z", { annotations: auto, envFrom: ["app", ...names].map((name) => `ConfigMap/${name}`) });
    scene.pass();
    expect(Object.keys(big.stamp.sources)).toEqual([]);
    set("bad");
    expect(restarts()).toEqual([0]);
    finish([0]);
    exits(0, 2);
    expect(scene.outcomes(...waves)[1]).toBe("blocked");
  });

  test("after an edit of another key, in a source with too many keys to tell which changed", () => {
    const { scene, change, actors, restarts, finish, exits } = fleet(3);
    const keys = Object.fromEntries(Array.from({ length: 257 }, (_, index) => [`key-${index}`, "1"]));
    change(keys);
    finish(scene.outcomes().map((_, index) => index));
    scene.pass();
    change({ ...keys, "key-1": "bad" });
    finish(restarts());
    exits(0, 2);
    scene.pass(...waves);
    const [failed] = scene.actors.splice(0, 1);
    expect(change({ ...keys, "key-1": "bad", "key-2": "2" }).outcomes(...waves)).toEqual(["blocked", "blocked"]);

    // Only the workload that failed can show that the right key was corrected.
    scene.actors.unshift(failed!);
    change(keys);
    expect(restarts()).toEqual([0]);
    actors[0]!.finishRollout();
    expect(scene.tick(31).outcomes(...waves)).not.toContain("blocked");
    expect(reportsOf(scene.state.halts)).toEqual([]);
  });

  test("past the halts that the state has room for, since a freeze then takes over", () => {
    const scene = new Scene();
    const names = Array.from({ length: 500 }, (_, index) => `app-${index}`.padEnd(200, "x"));
    const write = (value: string) => scene.write(...names.map((name) => configMap(name, { value }))).tick(1);
    write("A");
    const actors = names.map((name) => scene.add(name, { annotations: auto, envFrom: [`ConfigMap/${name}`] }));
    scene.pass();
    write("bad").pass("--max-rollouts=0");
    actors.slice(0, 250).forEach((actor) => actor.crash());
    scene.pass();
    expect(scene.state).toMatchObject({ halts: { length: 250 }, freezes: [] });

    actors.slice(250).forEach((actor) => actor.crash());
    scene.pass();
    expect(scene.state.freezes).toMatchObject([{ reason: expect.stringContaining("no room for more halts") }]);
    scene.state = { ...scene.state, freezes: [] };
    scene.pass();
    expect(scene.state.freezes).toEqual([]);
  });

  test("through hooks that each see one namespace", () => {
    const { scene, write, actors } = copies({ a: {}, b: {}, c: {} });
    const hook = (namespace: string) => scene.passOver(namespace, ...waves)[0]!;
    write("B");
    expect(["a", "b", "c"].map((namespace) => hook(namespace).outcome)).toEqual(["restarted", "deferred", "deferred"]);
    actors[0]!.finishRollout();
    scene.tick(30);
    expect(hook("b").reason).toContain("1 workload in other namespaces");
    hook("a");
    expect(["b", "c"].map((namespace) => hook(namespace).outcome)).toEqual(["restarted", "restarted"]);
  });

  test("beside a deploy that brought it first, which counts as the canary", () => {
    const { scene, set, actors, restarts } = fleet(5);
    set("B");
    actors[4]!.object.spec.template.spec.containers[0].image = "app:2";
    actors[4]!.finishRollout();
    expect(restarts()).toEqual([]);
    scene.tick(30);
    expect(restarts()).toEqual([0, 1, 2]);
  });

  test("when a deploy replaces the canary's pods before their verdict, and that deploy is not blamed", () => {
    const { scene, set, actors, restarts, finish, exits } = fleet(3);
    set("bad");
    finish(restarts());
    actors[0]!.object.spec.template.spec.containers[0].image = "app:2";
    finish([0]);
    expect(restarts()).toEqual([]);
    scene.tick(24);
    exits(0, 2);
    expect(scene.tick(10).outcomes(...waves)).toEqual(["current", "deferred", "deferred"]);
    scene.tick(20);
    expect(restarts()).toEqual([1, 2]);
  });

  test("beside a container that has read it by chance, in a workload whose stamp cannot name its sources", () => {
    const names = Array.from({ length: 300 }, (_, index) => `many-${index}`);
    const { scene, set, restarts } = fleet(1, () => ({ annotations: { "restamp.io/canary": "true" } }));
    scene.write(...names.map((name) => configMap(name, { a: "1" }))).tick(5);
    const big = scene.add("z", { annotations: auto, envFrom: ["app", ...names].map((name) => `ConfigMap/${name}`) });
    scene.pass();
    set("bad");
    big.pods[0]!.restartedAt = scene.now;
    expect(restarts()).toEqual([1]);
  });

  test("to all the workloads at once of which a drain has replaced one pod", () => {
    const { set, actors, restarts } = fleet(6, () => ({ replicas: 2 }));
    set("bad");
    for (const actor of actors.slice(3)) actor.pods.push(actor.newPod());
    expect(restarts()).toEqual([3]);
  });
});

describe("sound config is not halted", () => {
  test("by an app that always exits once at its start", () => {
    const { scene, set, actors, restarts, finish, exits } = fleet(4);
    actors.forEach((_, index) => exits(index, 1, 1000));
    scene.tick(600);
    set("B");
    finish(restarts());
    exits(0, 1, 1000);
    scene.tick(10);
    // A further exit is still only one more than the old pods had.
    exits(0, 2, 1000);
    expect(scene.tick(29).outcomes(...waves)[1]).toBe("deferred");
    scene.tick(1);
    expect(restarts()).toEqual([1, 2, 3]);
  });

  test("by one exit, which starts the soak again", () => {
    const { scene, set, restarts, finish, exits } = fleet(4);
    set("B");
    finish(restarts());
    scene.tick(10).pass(...waves);
    exits(0, 1, 10_000);
    expect(scene.tick(29).pass(...waves)).toMatchObject([
      { rollout: "soaking", failing: undefined },
      { cause: "canary" },
      {},
      {},
    ]);
    scene.tick(1);
    expect(restarts()).toEqual([1, 2, 3]);
  });

  test.for([
    ["twice, beside one that runs on", 2, 150_000, 0, 0],
    ["again and again after a while, beside one that runs on", 4, 40_000, 0, 0],
    ["again and again at its start, beside one that runs on", 4, 1000, 0, 1],
    ["twice, beside one that has exited too", 2, 40_000, 1, 1],
  ] as const)("by chance alone: a pod that exits %s", ([, count, ranFor, othersExits, halts]) => {
    const { scene, set, actors, restarts, finish, exits } = fleet(1);
    set("B");
    finish(restarts());
    actors[0]!.pods.push(actors[0]!.newPod());
    scene.tick(200).pass(...waves);
    exits(0, count, ranFor);
    if (othersExits > 0) actors[0]!.pods[1]!.lastCrash = crash(scene, othersExits, ranFor);
    scene.pass(...waves);
    expect(scene.state.halts).toHaveLength(halts);
  });

  test("by a pod that cannot mount its disk, and the row names the volume", () => {
    const { scene, set, actors, restarts } = fleet(2);
    set("B");
    restarts();
    const pod = {
      metadata: { name: "new", uid: "new", creationTimestamp: new Date(scene.now).toISOString() },
      spec: {
        volumes: [
          { name: "data", persistentVolumeClaim: { claimName: "disk" } },
          { name: "app", configMap: {} },
        ],
      },
      status: { containerStatuses: [{ name: "app", state: { waiting: { reason: "ContainerCreating" } } }] },
    };
    actors[0]!.pods.push(toPod(pod, []));
    actors[0]!.object.status.conditions = [{ reason: "ProgressDeadlineExceeded" }];
    expect(scene.tick(601).pass(...waves)[0]!.reason).toContain("check the volume data (PersistentVolumeClaim/disk)");
    expect(scene.state.halts).toEqual([]);
  });

  test("for the server of a client that failed, once a person lets it go first", () => {
    const { scene, set, actors, restarts, finish, exits } = fleet(3);
    set("new password");
    finish(restarts());
    exits(0, 2);
    const server = scene.pass(...waves)[2]!;
    expect(server.reason).toMatch(/restamp approve Deployment\/w02 -n ns.*restamp.io\/after/);
    const approval = { ...server.awaits, uid: actors[2]!.object.metadata.uid, freezes: [], passes: ["halt", "wave"] };
    scene.state = { ...scene.state, approvals: [approval as any] };
    expect(restarts()).toEqual([2]);
  });

  test("or held up by a canary that also uses a source which is rewritten all the time", () => {
    const { scene, set, actors, restarts } = fleet(4, (index) => ({
      annotations: index === 0 ? { "restamp.io/canary": "true", "configmap.reloader.stakater.com/reload": "busy" } : {},
    }));
    set("B");
    const [began, restarted] = [scene.now, new Set<number>()];
    for (let write = 0; restarted.size < 4 && write < 200; write++) {
      scene.write(configMap("busy", { tick: `${write}` }));
      for (const index of restarts()) {
        restarted.add(index);
        scene.tick(1);
        actors[index]!.finishRollout();
      }
    }
    expect(scene.now - began).toBeLessThan(40_000);
  });

  test("and a key that never stops changing still lets every consumer have its turn", () => {
    const { scene, change, actors, restarts } = fleet(8);
    const restarted = new Set<number>();
    for (let write = 0; write < 300; write++) {
      change({ value: "B", other: `${write}` });
      for (const index of restarts()) {
        restarted.add(index);
        scene.tick(1);
        actors[index]!.finishRollout();
      }
    }
    expect(restarted.size).toBe(8);
  });
});

describe("the order", () => {
  test("puts a workload with a probe before a worker with more replicas and none", () => {
    const { set, actors, restarts } = fleet(2, (index) =>
      index === 0 ? { replicas: 3 } : { container: { readinessProbe: {} } },
    );
    actors[0]!.object.status = { replicas: 3, updatedReplicas: 3, availableReplicas: 3 };
    set("B");
    expect(restarts()).toEqual([1]);
  });

  test("begins in the namespace whose copy was written first, and else in the smallest", () => {
    const together = copies({ production: { replicas: 3 }, staging: {} });
    together.actors[0]!.object.status = { replicas: 3, updatedReplicas: 3, availableReplicas: 3 };
    together.write("B");
    expect(together.outcomes()).toEqual(["deferred", "restarted"]);

    const apart = copies({ a: {}, b: {} });
    apart.write("B", "b");
    apart.write("B", "a");
    expect(apart.outcomes()).toEqual(["deferred", "restarted"]);
  });

  test("starts a stage when every consumer of the lower ones is proven, each after its own soak", () => {
    const annotations = [{ "restamp.io/stage": "1" }, { "restamp.io/soak": "5m" }, {}, { "restamp.io/stage": "-1" }];
    const { scene, set, restarts, finish } = fleet(4, (index) => ({ annotations: annotations[index] }));
    set("B");
    expect(restarts("--canary", "3")).toEqual([3]);
    finish([3]);
    scene.tick(30);
    expect(restarts()).toEqual([1, 2]);
    finish([1, 2]);
    expect(scene.tick(299).pass(...waves)[0]!.reason).toContain("waiting for stage 0 to prove it: Deployment/w01");
    scene.tick(1);
    expect(restarts()).toEqual([0]);
  });

  test("keeps to the stages across hooks", () => {
    const { scene, write, actors } = copies({
      production: { annotations: { "restamp.io/stage": "1" } },
      staging: { annotations: { "restamp.io/hold": "true" } },
    });
    write("B").passOver("staging", ...waves);
    expect(scene.passOver("production", ...waves)[0]!.cause).toBe("stage");
    actors[1]!.annotate({ "restamp.io/hold": undefined });
    scene.passOver("staging", ...waves);
    actors[1]!.finishRollout();
    scene.tick(30).passOver("staging", ...waves);
    expect(scene.passOver("production", ...waves)[0]!.outcome).toBe("restarted");
  });

  test("advances one wave with each of some passes that are an hour apart", () => {
    const { scene, set, restarts, finish } = fleet(45);
    set("B");
    const sizes = Array.from({ length: 5 }, () => {
      const wave = restarts("--max-rollouts=0");
      finish(wave);
      scene.tick(3600);
      return wave.length;
    });
    expect(sizes).toEqual([1, 3, 9, 27, 5]);
  });
});

describe("going back and rotating are fast", () => {
  test("a value that the workloads lately ran needs no canary and no soak, and one from long ago does", () => {
    for (const [minutes, expected] of [
      [10, 5],
      [90, 1],
    ]) {
      const { scene, set, restarts, finish } = fleet(5);
      set("ready and wrong");
      for (let wave = restarts(); wave.length > 0; wave = restarts()) {
        finish(wave);
        scene.tick(30);
      }
      scene.tick(minutes! * 60).pass(...waves);
      set("A");
      expect(restarts()).toHaveLength(expected!);
    }
  });

  test("workloads that are down go as soon as the canary is ready", () => {
    const { scene, set, actors, restarts, finish } = fleet(8);
    set("new password");
    for (const actor of actors) {
      Object.assign(actor.pods[0]!, { ready: false, failsProbes: true, readyChangedAt: scene.now });
      actor.object.status = down;
    }
    expect(restarts()).toEqual([0]);
    expect(restarts()).toEqual([]);
    finish([0]);
    expect(restarts()).toHaveLength(7);
  });

  test("one that has been down since before the change has nothing to lose, and holds nobody up", () => {
    const { scene, set, actors, restarts, finish } = fleet(5);
    Object.assign(actors[0]!.pods[0]!, { ready: false, failsProbes: true });
    actors[0]!.object.status = down;
    scene.tick(60);
    set("B");
    expect(restarts()).toEqual([0, 1]);
    finish([1]);
    scene.tick(30);
    expect(restarts()).toEqual([2, 3, 4]);
  });
});

describe("an outage is never quiet", () => {
  test("a workload whose pod was replaced during a halt, and crashes, is failing too", () => {
    const { scene, set, actors, restarts } = fleet(3);
    set("bad");
    restarts();
    actors[0]!.crash();
    scene.tick(5).pass(...waves);
    actors[1]!.pods = [actors[1]!.newPod({ ready: false, crashLooping: true, lastCrash: crash(scene, 2) })];
    const adopted = scene.add("new", { annotations: auto, envFrom: ["ConfigMap/app"] });
    scene.pass(...waves);
    Object.assign(adopted.pods[0]!, { ready: false, crashLooping: true });
    const rows = scene.tick(3600).pass(...waves);
    expect(rows.slice(1).map(({ failing }) => failing?.sources[0]!.id)).toEqual([
      "ConfigMap/app",
      undefined,
      "ConfigMap/app",
    ]);
  });

  test("a halt that only blocks a copy shows there with its end, and the history has the end of each", () => {
    const { scene, write, actors, outcomes } = copies({ a: {}, b: {} });
    const history: object[] = [];
    const pass = () => {
      const before = scene.state.halts;
      const rows = scene.pass(...waves);
      history.push(...haltChanges(before, scene.state.halts, scene.now).filter(({ type }) => type === "halt-ended"));
      return rows;
    };
    write("bad");
    expect(outcomes()).toEqual(["restarted", "deferred"]);
    actors[0]!.crash();
    pass();
    write("fixed", "a");
    const until = scene.now + 86_400_000;
    expect(pass()[1]!.reason).toContain(`or until ${new Date(until).toISOString().replace(".000", "")}`);
    expect(reportsOf(scene.state.halts)).toMatchObject([{ namespace: "b", source: "ConfigMap/app", until }]);
    expect(history).toMatchObject([{ namespace: "a", workload: "Deployment/web" }]);

    actors[0]!.finishRollout();
    scene.tick(86_401);
    expect(pass()[1]!.outcome).toBe("restarted");
    expect(history).toMatchObject([{ namespace: "a" }, { namespace: "b", workload: undefined }]);
  });
});

describe("a tenant who rewrites a copy of a Secret", () => {
  /** The tenant's rows after each of these guesses, while the value `secret` is being rolled out elsewhere. */
  function rowsFor(guesses: string[], isHalted: boolean) {
    const { scene, write, actors } = copies({ owner: {}, tenant: {} }, "Secret");
    write("secret", "owner").pass(...waves);
    if (isHalted) actors[0]!.crash();
    return guesses.map((guess) => {
      write(guess, "tenant");
      const { outcome, reason } = scene.pass(...waves)[1]!;
      scene.tick(1);
      actors[1]!.finishRollout();
      scene.tick(31).pass(...waves);
      return `${outcome}: ${reason}`;
    });
  }

  test.for([false, true])("sees the same for a right guess as for a wrong one (halted: %s)", (isHalted) => {
    expect(rowsFor(["one", "two", "secret", "four"], isHalted)).toEqual(
      rowsFor(["one", "two", "three", "four"], isHalted),
    );
  });

  test("still shares the waves when every copy gets one value after another", () => {
    const { scene, write, actors, outcomes } = copies({ a: {}, b: {}, c: {} }, "Secret");
    for (const value of ["bad", "worse", "worst"]) {
      write(value);
      expect(outcomes()).toEqual(["restarted", "deferred", "deferred"]);
      scene.tick(61);
      actors[0]!.crash();
      expect(outcomes().slice(1)).toEqual(["blocked", "blocked"]);
    }
  });
});
