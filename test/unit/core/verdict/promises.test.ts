import { describe, expect, test } from "vitest";
import { roomForCopies } from "../../../../src/core/stamp/copies.ts";
import { configMap, secret } from "../../../support/objects.ts";
import { app, auto } from "../../../support/scenario.ts";
import { Scene } from "../../../support/scene.ts";

const byLabel = { "reloader.stakater.com/search-by-label": "board" };
const board = (index, data = { a: "1" }, make = configMap) => make(`b${index}`, data, { labels: { board: "1" } });
const boards = (make = configMap) => Array.from({ length: 60 }, (_, index) => board(index, undefined, make));
const ownedBy = (kind, name) => [{ apiVersion: "example.com/v1", kind, name, uid: name, controller: true }];

function adopted(options, sources, prepare?) {
  const scene = new Scene().write(...sources).tick(1);
  scene.installedAt = scene.now;
  const web = scene.add("web", { annotations: auto, ...options });
  web.pods[0].starts.set("app", scene.now);
  prepare?.(scene, web);
  expect(scene.tick(1).outcomes()).toEqual(["adopted"]);
  return { scene, web };
}

function deploy(scene, web) {
  scene.tick(1);
  web.object.spec.template.spec.containers[0].image = `app:${scene.now}`;
  web.finishRollout();
  return scene;
}

describe("a Secret's key", () => {
  const password = {
    container: { env: [{ name: "P", valueFrom: { secretKeyRef: { name: "db", key: "password" } } }] },
  };
  const whole = { envFrom: ["Secret/db"] };
  const db = (values, annotations = {}) =>
    secret("db", { user: "me", password: "1", spare: "", ...values }, { annotations });

  test.for([
    ["that is the one in use", password, false],
    ["among others in use", whole, false],
    ["in a Secret that was created again", whole, true],
  ] as const)("%s blocks the restart when it is emptied, until that is allowed", ([, options, isRecreated]) => {
    const { scene } = adopted(options, [db({})]);
    if (isRecreated) scene.delete("Secret/db");
    expect(scene.write(db({ password: "" })).pass()).toMatchObject([
      { outcome: "blocked", reason: expect.stringMatching(/\(key password\) has been emptied.*allow-empty/) },
    ]);
    expect(scene.write(db({ password: "" }, { "restamp.io/allow-empty": "true" })).outcomes()).toEqual(["restarted"]);
  });

  test("blocks a rule with 60 members if it was all that a member had, and not if that member is new", () => {
    const outcomeFor = (index) =>
      adopted({ annotations: byLabel }, boards(secret))
        .scene.write(board(index, { a: "" }, secret))
        .outcomes()[0];
    expect([outcomeFor(3), outcomeFor(60)]).toEqual(["blocked", "restarted"]);
  });

  test("that is filled again as it was restarts nothing", () => {
    const { scene } = adopted(password, [db({})]);
    scene.write(db({ password: "" })).pass();
    expect(scene.write(db({})).outcomes()).toEqual(["restamped"]);
  });

  test.for([
    ["is not in use", password, { user: "" }],
    ["is new", whole, { extra: "" }],
    ["was empty before", whole, {}],
  ] as const)("that %s may be empty", ([, options, values]) => {
    const { scene } = adopted(options, [db({})]);
    expect(scene.write(db({ ...values, password: "2" })).outcomes()).toEqual(["restarted"]);
  });
});

describe("a rule with 60 members", () => {
  test.for([
    ["an edit", (scene) => scene.write(board(3, { a: "2" })), "restamped"],
    ["a new member", (scene) => scene.write(board(60)), "restamped"],
    [
      "an edit, and a deletion that may be later",
      (scene) => scene.write(board(3, { a: "2" })).delete("ConfigMap/b4"),
      "restarted",
    ],
    ["a key that may have gone later", (scene) => scene.write(board(3, { b: "2" } as any)), "restarted"],
  ] as const)("and a deploy after %s", ([, change, outcome]) => {
    const { scene, web } = adopted({ annotations: byLabel }, boards());
    change(scene);
    expect(deploy(scene, web).outcomes()).toEqual([outcome]);
  });
});

test.for([
  ["one source", { envFrom: ["ConfigMap/b0"] }, [board(0)]],
  ["a member of a large rule", { annotations: byLabel }, boards()],
] as const)(
  "an exclude list on the pod template leaves out %s, and restarts nothing by that",
  ([, options, sources]) => {
    const { scene, web } = adopted(options, sources);
    web.object.spec.template.metadata.annotations = { "configmaps.exclude.reloader.stakater.com/reload": "b0" };
    expect(scene.read(web).warnings).toEqual([]);
    expect(scene.outcomes()).toEqual(["restamped"]);
    expect(scene.write(board(0, { a: "2" })).outcomes()).toEqual(["current"]);
  },
);

test.for([
  ["untouched", "1", "restamped"],
  ["edited", "2", "restarted"],
])("a Secret that is %s when it is marked as a match", ([, value, outcome]) => {
  const options = { annotations: { "reloader.stakater.com/search": "true" }, envFrom: ["Secret/db"] };
  const { scene } = adopted(options, [secret("db", { value: "1" })]);
  const marked = secret("db", { value }, { annotations: { "reloader.stakater.com/match": "true" } });
  expect(scene.write(marked).outcomes()).toEqual([outcome]);
});

describe("a namespace that is restored without Restamp's key", () => {
  const db = (value, metadata = {}) => secret("db", { value }, metadata);
  function restored(options, sources, asRestored = sources) {
    const { scene, web } = adopted(options, sources, (scene) => (scene.key = Buffer.alloc(32, 1)));
    for (const { kind, metadata } of sources) scene.delete(`${kind}/${metadata.name}`);
    scene.key = Buffer.alloc(32, 2);
    scene.write(...asRestored);
    web.object.metadata.creationTimestamp = new Date(scene.now).toISOString();
    web.finishRollout();
    return scene.tick(1);
  }

  test.for([
    ["pods from the Secret's own second", { envFrom: ["Secret/db"] }, [db("1")], undefined],
    ["no managedFields", { envFrom: ["Secret/db"] }, [db("1")], [db("1", { managedFields: [] })]],
    ["a large rule", { annotations: byLabel }, boards(secret), undefined],
  ] as const)("restarts nothing, with %s", ([, options, sources, asRestored]) => {
    const scene = restored(options, sources, asRestored);
    expect(scene.outcomes()[0]).toMatch(/adopted|restamped/);
    expect(scene.outcomes()).toEqual(["current"]);
  });

  test("restarts for an edit that follows the restore", () => {
    expect(
      restored({ envFrom: ["Secret/db"] }, [db("1")])
        .write(db("2"))
        .outcomes(),
    ).toEqual(["restarted"]);
  });
});

describe("a stamp that others erase", () => {
  const putBack = (web) => {
    web.annotate({ "restamp.io/stamp": undefined });
    web.setToken(undefined);
    web.object.status.updatedReplicas = 1;
  };
  const owned = (scene, web) => (web.object.metadata.ownerReferences = ownedBy("Shop", "main"));

  test("gives one attempt, and then the remedy with no further write", () => {
    const { scene, web } = adopted({ envFrom: ["ConfigMap/app"] }, [app("A")], owned);
    putBack(web);
    expect(scene.pass()).toMatchObject([{ outcome: "current", wrote: false }]);
    expect(scene.write(app("B")).outcomes()).toEqual(["restarted"]);
    for (let pass = 0; pass < 3; pass++) {
      putBack(web);
      expect(scene.tick(60).pass()).toMatchObject([
        { outcome: "stale", wrote: false, reason: expect.stringMatching(/by Shop\/main.*strategy: evict/) },
      ]);
    }
  });

  test("gives no second attempt where the state has no copy", () => {
    const { scene, web } = adopted({ envFrom: ["ConfigMap/app"] }, [app("A")], owned);
    expect(scene.write(app("B")).tick(1).outcomes()).toEqual(["restarted"]);
    putBack(web);
    scene.facts = { lastPassAt: scene.now };
    scene.state.stampCopies = [];
    expect(scene.tick(60).outcomes()).toEqual(["stale"]);
  });

  test("is copied for a workload with no owner once it has gone missing, and for a day if that was all", () => {
    const { scene, web } = adopted({ envFrom: ["ConfigMap/app"] }, [configMap("app", { a: "1", b: "1" })]);
    expect(scene.state.stampCopies).toEqual([]);
    scene.facts = { lastPassAt: scene.now };
    putBack(web);
    scene.tick(1).pass();
    expect(scene.state.stampCopies).toHaveLength(1);
    scene.tick(25 * 3600).pass();
    expect(scene.state.stampCopies).toEqual([]);

    putBack(web);
    scene.pass();
    putBack(web);
    expect(scene.write(configMap("app", { a: "1" })).pass()).toMatchObject([
      { outcome: "restarted", reason: "ConfigMap/app changed" },
    ]);
  });

  test("has bounded room, which one namespace cannot take from another, and goes with its workload", () => {
    const data = Object.fromEntries(
      Array.from({ length: 200 }, (_, index) => [`a-key-with-a-long-name-${index}`, "1"]),
    );
    const scene = new Scene().write(configMap("app", data), configMap("app", data, { namespace: "quiet" } as any));
    for (const path of [...Array.from({ length: 20 }, (_, index) => `w${index}`), "quiet/web"])
      owned(scene, scene.add(path, { annotations: auto, envFrom: ["ConfigMap/app"] }));
    scene.tick(1).pass();
    const namespaces = () => scene.state.stampCopies.map(({ namespace }) => namespace);
    expect(namespaces().length).toBeLessThan(21);
    expect(JSON.stringify(scene.state.stampCopies).length).toBeLessThanOrEqual(roomForCopies + 1);
    expect(namespaces()).toContain("quiet");

    scene.actors.pop();
    scene.passOver("ns");
    expect(namespaces()).toContain("quiet");
    scene.pass();
    expect(namespaces()).not.toContain("quiet");
  });
});

describe("a workload whose owner is managed too", () => {
  function family() {
    const scene = new Scene().write(app("A"), configMap("own", { a: "1" })).tick(1);
    const parent = scene.add("parent", { annotations: auto, envFrom: ["ConfigMap/app"] });
    const child = scene.add("child", { annotations: auto, envFrom: ["ConfigMap/app", "ConfigMap/own"] });
    child.object.metadata.ownerReferences = ownedBy("Deployment", "parent");
    scene.tick(1).pass();
    return { scene, parent, child };
  }

  test("gets a change through the owner's restart alone", () => {
    const { scene, parent, child } = family();
    expect(scene.write(app("B")).pass()).toMatchObject([
      { outcome: "restarted" },
      { outcome: "deferred", cause: "owner" },
    ]);
    scene.tick(1);
    parent.finishRollout();
    for (let pass = 0; pass < 2; pass++) expect(scene.tick(1).outcomes()).toEqual(["current", "deferred"]);
    child.setToken(parent.object.spec.template.metadata.annotations["restamp.io/restart"]);
    child.finishRollout();
    expect(scene.outcomes()).toEqual(["current", "restamped"]);
  });

  test("is restarted itself if that never reaches it, or the change is to a source of its own", () => {
    const { scene } = family();
    scene.write(app("B")).pass();
    expect(scene.tick(3600).outcomes()[1]).toBe("restarted");
    expect(
      family()
        .scene.write(configMap("own", { a: "2" }))
        .outcomes(),
    ).toEqual(["current", "restarted"]);
  });
});

describe("a kubelet's copy of an immutable source", () => {
  const startPod = (scene, web) => {
    scene.tick(2);
    web.finishRollout();
    Object.assign(web.pods[0], { node: "n1", starts: new Map([["app", scene.now]]), revision: "r" });
    web.revisions = [{ name: "r", number: 1, scaled: 1, template: scene.read(web).workload.template }];
    return scene.tick(1);
  };
  const setUp = (source) => adopted({ envFrom: ["ConfigMap/app"] }, [source], startPod);

  test("is known of a source that turned immutable, whatever replaces it", () => {
    const { scene, web } = setUp(app("A"));
    scene.write({ ...app("A"), immutable: true }).pass();
    expect(scene.delete("ConfigMap/app").write(app("B")).outcomes()).toEqual(["restarted"]);
    expect(startPod(scene, web).pass()).toMatchObject([{ outcome: "stale", cause: "cached" }]);

    expect(startPod(scene, web).pass(), "the pod was deleted").toMatchObject([
      { outcome: "stale", cause: "suspected" },
    ]);
    startPod(scene, web);
    web.revisions[0].scaled = 3;
    expect(scene.outcomes(), "it was scaled to zero and back").toEqual(["current"]);
  });

  test("does not reach a pod that is pinned to a version", () => {
    const { scene, web } = setUp({ ...app("A"), immutable: true });
    scene.delete("ConfigMap/app").write(app("B")).pass();
    startPod(scene, web);
    web.pods[0].versions = { "ConfigMap/app": "app-version" };
    expect(scene.outcomes()).toEqual(["current"]);
  });

  test.for([
    [true, "stale"],
    [false, "current"],
  ])(
    "is suspected of a source that was created again only if a pod started since the last pass: %s",
    ([started, outcome]) => {
      const { scene, web } = setUp(app("A"));
      if (started) startPod(scene, web);
      expect(scene.delete("ConfigMap/app").write(app("B")).outcomes()).toEqual(["restarted"]);
      expect(startPod(scene, web).outcomes()).toEqual([outcome]);
    },
  );
});
