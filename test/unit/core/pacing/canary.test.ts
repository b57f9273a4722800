import { describe, expect, test } from "vitest";
import { parseCommandLine } from "../../../../src/cli/parse.ts";
import { policyOf } from "../../../../src/cli/policy.ts";
import { configMap, secret } from "../../../support/objects.ts";
import { policyFrom, Scene } from "../../../support/scene.ts";

import { auto, fleet, waves } from "./fleet.ts";

function waveSizes({ scene, restarts, finish }: ReturnType<typeof fleet>, ...args: string[]): number[] {
  const sizes: number[] = [];
  for (let wave = restarts(...args); wave.length > 0; wave = restarts(...args)) {
    sizes.push(wave.length);
    finish(wave);
    scene.tick(29);
    expect(restarts(...args)).toEqual([]);
    scene.tick(1);
  }
  return sizes;
}

describe("the flags", () => {
  test.for([
    [["reconcile"], { count: 1 }, 30_000],
    [["run"], { count: 1 }, 30_000],
    [["status"], { count: 1 }, 30_000],
    [["reconcile", "--canary", "10%", "--soak", "1m"], { percent: 10 }, 60_000],
    [["reconcile", "--canary", "0"], undefined, 30_000],
    [["reconcile", "--canary", "0", "--soak", "0s"], undefined, 0],
  ] as const)("%j give the canary %j and the soak %i", ([args, canary, soak]) => {
    const { options } = parseCommandLine([...args], { env: {}, stdout: {} } as any)!;
    expect(policyOf(options as any)).toMatchObject({ canary, soak });
  });

  test.for(["-1", "101%", "1.5", "many"])("--canary=%s is refused", (text) => {
    expect(() => policyFrom(`--canary=${text}`)).toThrow(/--canary: .* neither a count nor a percentage/);
  });
});

describe("waves", () => {
  test.for([
    [
      ["--max-rollouts", "0"],
      [1, 3, 9, 27, 10],
    ],
    [
      ["--max-rollouts", "0", "--canary", "10%"],
      [5, 15, 30],
    ],
  ] as const)("of 50 workloads under %j are %j, a soak apart", ([args, sizes]) => {
    const some = fleet(50);
    some.set("B");
    expect(waveSizes(some, ...args)).toEqual(sizes);
  });

  test("stay within the budget, in which a soaking workload has no place", () => {
    const { scene, set, restarts, finish } = fleet(5);
    const budget = ["--max-rollouts", "2"];
    set("B");
    finish(restarts(...budget));
    scene.tick(30);
    expect(restarts(...budget)).toEqual([1, 2]);
    finish([1, 2]);
    expect(restarts(...budget)).toEqual([3]);
  });

  test("need no soak for an urgent source", () => {
    const { set, restarts, finish } = fleet(5);
    set("B", { annotations: { "restamp.io/urgent": "true" } });
    finish(restarts());
    expect(restarts()).toEqual([1, 2, 3]);
  });

  test("do not delay the only consumer of a key", () => {
    const uses = (key) => ({
      envFrom: [],
      container: { env: [{ name: "X", valueFrom: { configMapKeyRef: { name: "app", key } } }] },
    });
    const { change, restarts } = fleet(2, (index) => uses(["value", "other"][index]));
    change({ value: "B", other: "2" });
    expect(restarts()).toEqual([0, 1]);
  });

  test("span the copies of a Secret in other namespaces, and name none of their workloads", () => {
    const scene = new Scene();
    const write = (password) =>
      scene.write(...["x", "y"].map((namespace) => secret("db", { password }, { namespace } as any))).tick(1);
    write("1");
    for (const path of ["x/web", "y/web"]) scene.add(path, { annotations: auto, envFrom: ["Secret/db"] });
    scene.pass();
    expect(write("2").pass(...waves)[1]!.reason).toBe(
      "Secret/db changed; waiting for 1 workload in other namespaces to prove it",
    );
  });
});

describe("the canary", () => {
  test("has spare replicas, unless another is named", () => {
    const { set, actors, restarts } = fleet(3, (index) => ({ replicas: index === 1 ? 2 : 1 }));
    actors[1]!.object.status = { replicas: 2, updatedReplicas: 2, availableReplicas: 2 };
    set("B");
    expect(restarts()).toEqual([1]);

    const named = fleet(3, (index) => ({ annotations: index === 2 ? { "restamp.io/canary": "true" } : {} }));
    named.set("B");
    expect(named.restarts()).toEqual([2]);
  });

  test("is an excluded workload only when there is no other", () => {
    const excluded = { annotations: { "restamp.io/canary": "false" } };
    const [some, all] = [fleet(2, (index) => (index === 0 ? excluded : {})), fleet(2, () => excluded)];
    for (const { set } of [some, all]) set("B");
    expect([some.restarts("--canary", "2"), all.restarts()]).toEqual([[1], [0]]);
  });

  test.for([
    ["paused", (actor) => (actor.object.spec.paused = true)],
    ["held", (actor) => actor.annotate({ "restamp.io/hold": "true" })],
    ["broken", (actor) => actor.crash()],
    ["scaled to zero", (actor) => ((actor.object.spec.replicas = 0), (actor.pods = []))],
  ] as const)("is not a workload that is %s, and such a one holds nobody up", ([, spoil]) => {
    const { scene, set, actors, restarts, finish } = fleet(5);
    spoil(actors[0]!);
    set("B");
    expect(restarts()).toEqual([1]);
    finish([1]);
    scene.tick(30);
    expect(restarts()).toEqual(expect.arrayContaining([2, 3, 4]));
  });

  test.for([
    ["has no node", (actor) => actor.pods.push(actor.newPod({ ready: false, unplaced: "Unschedulable" }))],
    [
      "is refused by a quota",
      (actor) => (actor.object.status.conditions = [{ type: "ReplicaFailure", status: "True" }]),
    ],
  ] as const)("whose new pod %s lets one other try after a while, and halts nothing at its deadline", ([, block]) => {
    const { scene, set, actors, restarts } = fleet(3);
    set("B");
    restarts();
    block(actors[0]!);
    scene.tick(119);
    expect(restarts()).toEqual([]);
    scene.tick(1);
    expect(restarts()).toEqual([1]);
    block(actors[1]!);
    expect(scene.tick(3600).pass(...waves)[2]).toMatchObject({
      cause: "stalled",
      reason: expect.stringContaining("restamp approve Deployment/w02 -n ns"),
    });
    (actors[0]!.object.status.conditions ??= []).push({ reason: "ProgressDeadlineExceeded" });
    expect(scene.pass(...waves)[0]!.reason).toContain("not the config's fault");
    expect(scene.state.halts).toEqual([]);
  });
});

describe("a crash", () => {
  test.for([12, 45])(
    "every %i seconds halts the rest when it comes again, and a Ready pod does not lift that",
    (seconds) => {
      const { scene, set, restarts, finish, exits } = fleet(8);
      set("bad");
      finish(restarts());
      scene.tick(seconds - 1);
      restarts();
      scene.tick(1);
      exits(0, 1, seconds * 1000);
      expect(scene.outcomes(...waves).at(-1)).toBe("deferred");
      scene.tick(seconds);
      exits(0, 2, seconds * 1000);
      expect(scene.outcomes(...waves).at(-1)).toBe("blocked");
      expect(scene.tick(50).pass()).toMatchObject({
        0: { failing: { how: expect.stringContaining(`after ${seconds}s`) } },
        7: { outcome: "blocked" },
      });
    },
  );

  test("loop that ends by itself lets the others go on, after a fresh soak", () => {
    const { scene, set, restarts, finish, exits } = fleet(5);
    set("B");
    finish(restarts());
    exits(0, 2);
    expect(scene.outcomes(...waves)[1]).toBe("blocked");
    expect(scene.tick(60).outcomes(...waves)[1]).toBe("deferred");
    scene.tick(30);
    expect(restarts()).toEqual([1, 2, 3]);
  });

  test("is corrected on the broken workload first, however often that takes", () => {
    const { scene, set, restarts, finish, exits } = fleet(3);
    for (let attempt = 0; attempt < 7; attempt++) {
      set(`bad ${attempt}`);
      // By now it is flapping, so a value has to stand for a minute.
      if (attempt >= 5) {
        expect(restarts("--canary", "3")).toEqual([]);
        scene.tick(61);
        exits(0, 2);
      }
      expect(restarts("--canary", attempt === 0 ? "1" : "3")).toEqual([0]);
      finish([0]);
      exits(0, 2);
      expect(scene.outcomes(...waves).slice(1)).toEqual(["blocked", "blocked"]);
    }
  });

  test("stays halted through a change to another key, until the workload that failed runs with it", () => {
    const { scene, change, set, restarts, finish, exits } = fleet(2);
    set("needs other");
    finish(restarts());
    exits(0, 2);
    scene.pass(...waves);
    expect(change({ value: "needs other", other: "2" }).outcomes()).toEqual(["restarted", "blocked"]);
    finish([0]);
    expect(scene.tick(29).outcomes()).toEqual(["current", "blocked"]);
    expect(scene.tick(1).outcomes()).toEqual(["current", "restarted"]);
  });

  test("needs no second restart after a rollback and a revert, if the old pod never left", () => {
    const { scene, set, actors, restarts } = fleet(2);
    set("bad");
    restarts();
    actors[0]!.crash();
    scene.pass(...waves);
    actors[0]!.pods.pop();
    actors[0]!.setToken(undefined);
    actors[0]!.object.status.updatedReplicas = 1;
    expect(scene.pass(...waves)[0]!.reason).toContain("a rollback does not restore ConfigMap/app");
    expect(set("A").outcomes(...waves)).toEqual(["restamped", "restamped"]);
    expect(scene.outcomes(...waves)).toEqual(["current", "current"]);
  });
});

describe("an eviction", () => {
  function evicting(spec = {}) {
    const some = fleet(1, () => ({ annotations: { "restamp.io/strategy": "evict" }, replicas: 2, spec }));
    const actor = some.actors[0]!;
    actor.pods.push(actor.newPod());
    some.scene.tick(1);
    some.set("B").pass();
    some.scene.tick(1);
    actor.pods[1] = actor.newPod();
    return { scene: some.scene, actor, old: actor.pods[0]!.name };
  }

  test("waits until the last replacement has been ready for minReadySeconds", () => {
    const { scene, old } = evicting({ minReadySeconds: 10 });
    expect([scene.tick(10).pass()[0]!.evicts, scene.tick(1).pass()[0]!.evicts]).toEqual([undefined, old]);
  });

  test("waits for a window that has closed", () => {
    const { scene, old } = evicting();
    expect(scene.pass("--window", "* 3 * * *")[0]).toMatchObject({
      outcome: "deferred",
      cause: "window",
      evicts: undefined,
    });
    expect(scene.tick(15 * 3600).pass("--window", "* 3 * * *")[0]!.evicts).toBe(old);
  });

  test("waits for a scale-up, and ends when a drain has replaced the last old pod", () => {
    const { scene, actor } = evicting();
    actor.object.spec.replicas = 3;
    expect(scene.pass()[0]!.evicts).toBeUndefined();
    actor.pods = [actor.newPod(), actor.pods[1]!, actor.newPod()];
    expect(scene.pass()[0]).toMatchObject({ outcome: "current", rollout: undefined, evicts: undefined });
  });
});

describe("an immutable ConfigMap that is replaced", () => {
  function replaced(spec = {}) {
    const scene = new Scene();
    const write = (value) => scene.write({ ...configMap("app", { value }), immutable: true }).tick(1);
    write("A");
    const actor = scene.add("web", { annotations: auto, envFrom: ["ConfigMap/app"], spec });
    const startOn = (node) => (
      scene.tick(1),
      actor.finishRollout(),
      Object.assign(actor.pods[0]!, { node, starts: new Map([["app", scene.now]]) }),
      scene.pass()[0]!
    );
    startOn("n1");
    scene.delete("ConfigMap/app");
    expect(write("B").outcomes()).toEqual(["restarted"]);
    return { scene, startOn };
  }

  test("leaves a surge pod on the same node stale, until it is scaled to zero and back", () => {
    const { scene, startOn } = replaced();
    expect(startOn("n1")).toMatchObject({
      outcome: "stale",
      reason: expect.stringContaining("kubectl -n ns scale deployment/web --replicas=0"),
    });
    expect(scene.tick(60).pass()).toMatchObject([{ outcome: "stale", wrote: false }]);
    expect(startOn("n1").outcome).toBe("current");
  });

  test("reaches a pod on another node, and one that does not overlap with the old pod", () => {
    expect(replaced().startOn("n2").outcome).toBe("current");
    expect(replaced({ strategy: { type: "Recreate" } }).startOn("n1").outcome).toBe("current");
  });
});
