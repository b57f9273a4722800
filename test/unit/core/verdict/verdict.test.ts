import { describe, expect, test } from "vitest";
import { configMap, secret } from "../../../support/objects.ts";
import { Scene } from "../../../support/scene.ts";

const auto = { "reloader.stakater.com/auto": "true" };
const byLabel = "reloader.stakater.com/search-by-label";
const named = "configmap.reloader.stakater.com/reload";
const exclude = "configmaps.exclude.reloader.stakater.com/reload";
const ignore = { "reloader.stakater.com/ignore": "true" };
const labels = { plugins: "web" };
const keyRef = (key: string, optional = false) => ({
  name: key,
  valueFrom: { configMapKeyRef: { name: "app", key, optional } },
});
const optionalApp = { container: { envFrom: [{ configMapRef: { name: "app", optional: true } }] } };

/** A workload that started after its sources were written, and that a first pass has stamped. */
function adopted(options: object, ...sources: any[]) {
  const scene = new Scene().write(...sources).tick(1);
  scene.key = Buffer.from("a key of enough bytes");
  const web = scene.add("web", options);
  expect(scene.outcomes()).toEqual(["adopted"]);
  return { scene, web };
}

describe("per source, stamp against now", () => {
  test("the same digest is nothing, whatever became of the metadata or of a key that is not in use", () => {
    const { scene } = adopted(
      { annotations: auto, container: { env: [keyRef("a")] } },
      configMap("app", { a: "1", b: "1" }),
    );
    scene.write(configMap("app", { a: "1", b: "2", c: "3" }, { labels, annotations: { note: "new" } }));
    expect(scene.pass()).toMatchObject([{ outcome: "current", wrote: false }]);
  });

  test.for([
    ["a value", configMap("app", { a: "2" })],
    ["a new key", configMap("app", { a: "1", b: "" })],
    ["a renamed key", configMap("app", { b: "1" })],
    ["binaryData", { ...configMap("app", { a: "1" }), binaryData: { b: "AA==" } }],
  ] as const)("another digest is a change: %s", ([, edited]) => {
    const { scene } = adopted({ annotations: auto, envFrom: ["ConfigMap/app"] }, configMap("app", { a: "1" }));
    expect(scene.write(edited).pass()).toMatchObject([{ outcome: "restarted", changed: ["ConfigMap/app"] }]);
  });

  test("an optional key that appears is a change", () => {
    const { scene } = adopted(
      { annotations: auto, container: { env: [keyRef("b", true)] } },
      configMap("app", { a: "1" }),
    );
    expect(scene.write(configMap("app", { a: "1", b: "" })).outcomes()).toEqual(["restarted"]);
  });

  test("joining a label rule is a change even for a source that was in use, and whatever the flags", () => {
    const options = { annotations: { ...auto, [byLabel]: "plugins=web" }, envFrom: ["ConfigMap/app"] };
    const { scene } = adopted(options, configMap("app", { a: "1" }));
    scene.write(configMap("app", { a: "1" }, { labels }));
    expect(scene.pass("--reload-on-create=false")).toMatchObject([{ reason: "ConfigMap/app joined its label rule" }]);
  });

  describe.for([
    ["an optional", { annotations: auto, ...optionalApp }],
    ["a named", { annotations: { [named]: "app" } }],
    ["a pattern-matched", { annotations: { [named]: "ap+" } }],
  ] as const)("%s source", ([, options]) => {
    const app = configMap("app", { a: "1" });
    test("that appears is a change, unless --reload-on-create=false", () => {
      expect(adopted(options).scene.write(app).pass()).toMatchObject([{ reason: "ConfigMap/app appeared" }]);
      expect(adopted(options).scene.write(app).outcomes("--reload-on-create=false")).toEqual(["restamped"]);
    });
    test("that vanishes is a change, unless --reload-on-delete=false", () => {
      const deleted = () => adopted(options, app).scene.delete("ConfigMap/app");
      expect(deleted().pass()).toMatchObject([{ outcome: "restarted", reason: "ConfigMap/app was deleted" }]);
      expect(deleted().outcomes("--reload-on-delete=false")).toEqual(["restamped"]);
    });
  });

  const plugin = (annotations = {}) => configMap("plugin", { a: "1" }, { labels, annotations });
  test.for([
    ["ignore", ({ scene }) => scene.write(plugin(ignore)), ({ scene }) => scene.write(plugin())],
    [
      "an exclude list",
      ({ web }) => web.annotate({ [exclude]: "plugin" }),
      ({ web }) => web.annotate({ [exclude]: "" }),
    ],
    ["an edit", ({ web }) => web.annotate({ [byLabel]: "other" }), ({ web }) => web.annotate({ [byLabel]: "plugins" })],
  ] as const)("dropping out through %s is nothing, and coming back restarts nothing", ([how, dropOut, comeBack]) => {
    const cast = adopted({ annotations: { [byLabel]: "plugins=web" } }, plugin());
    dropOut(cast);
    expect(cast.scene.outcomes()).toEqual(["restamped"]);
    expect(cast.web.stamp.sources["ConfigMap/plugin"]?.digest).toBeUndefined();

    comeBack(cast);
    // The stamp knows what an ignored or excluded source held, so the age of the pods does not matter.
    if (how === "an edit") cast.web.finishRollout();
    expect(cast.scene.outcomes()).toEqual([how === "an edit" ? "adopted" : "restamped"]);
    expect(cast.scene.pass()).toMatchObject([{ outcome: "current", wrote: false }]);
  });

  test("other keys in use are first sight", () => {
    const options = { annotations: auto, container: { env: [keyRef("a")] } };
    const { scene, web } = adopted(options, configMap("app", { a: "1", b: "2" }));
    web.annotate({ [named]: "app" });
    expect(scene.outcomes()).toEqual(["adopted"]);
  });

  test("a Secret recreated with the same bytes is the same", () => {
    const db = secret("db", { password: "1" });
    const { scene } = adopted({ annotations: auto, envFrom: ["Secret/db"] }, db);
    expect(scene.delete("Secret/db").write(db).outcomes()).toEqual(["restamped"]);
  });
});

describe("per workload", () => {
  const whole = { annotations: auto, envFrom: ["ConfigMap/app"] };

  test("a missing required key blocks, even in a source that no rule selects", () => {
    const options = { annotations: { "secret.reloader.stakater.com/auto": "true" }, container: { env: [keyRef("a")] } };
    const { scene } = adopted(options, configMap("app", { a: "1" }));
    expect(scene.write(configMap("app", {})).pass()).toMatchObject([
      { outcome: "blocked", wrote: false, reason: "its pods require key a of ConfigMap/app, which is missing" },
    ]);
  });

  test.for([
    ["a value changed", "restamped", configMap("app", { a: "2", b: "1" })],
    ["a key was added", "restamped", configMap("app", { a: "1", b: "1", c: "1" })],
    ["a key was lost", "restarted", configMap("app", { a: "2" })],
    ["it has no managedFields", "restarted", configMap("app", { a: "2", b: "1" }, { managedFields: [] } as any)],
  ] as const)("with a pod newer than the write, when %s: %s", ([, outcome, edited]) => {
    const { scene, web } = adopted(whole, configMap("app", { a: "1", b: "1" }));
    scene.write(edited).tick(1);
    web.finishRollout();
    expect(scene.outcomes()).toEqual([outcome]);
  });

  test.for([
    ["plugins=web", "restamped"],
    ["plugins=web,!retired", "restarted"],
  ])("with a pod newer than a source's joining %s: %s", ([selector, outcome]) => {
    const { scene, web } = adopted({ annotations: { [byLabel]: selector } });
    scene.write(configMap("plugin", { a: "1" }, { labels })).tick(1);
    web.finishRollout();
    expect(scene.outcomes()).toEqual([outcome]);
  });

  test("a pod from the very second of the write proves nothing by itself", () => {
    const { scene, web } = adopted(whole, configMap("app", { a: "1" }));
    scene.write(configMap("app", { a: "2" }));
    web.finishRollout();
    expect(scene.outcomes()).toEqual(["restarted"]);
  });

  test("a deploy that has no pod yet defers the restart, for a minute at most", () => {
    const { scene, web } = adopted(whole, configMap("app", { a: "1" }));
    web.object.spec.template.spec.containers[0].image = "app:2";
    expect(scene.write(configMap("app", { a: "2" })).outcomes()).toEqual(["deferred"]);
    expect(scene.tick(59).pass()).toMatchObject([{ outcome: "deferred", wrote: false }]);
    expect(scene.tick(1).outcomes()).toEqual(["restarted"]);
  });

  test.for([
    [false, "restamped"],
    [true, "restarted"],
  ] as const)(
    "config that returns while a restart is pending, with a pod started meanwhile %s: %s",
    ([started, outcome]) => {
      const { scene, web } = adopted(
        { ...whole, annotations: { ...auto, "restamp.io/hold": "true" } },
        configMap("app", { a: "1" }),
      );
      expect(scene.write(configMap("app", { a: "2" })).outcomes()).toEqual(["deferred"]);
      if (started) web.pods.push(web.newPod());
      web.annotate({ "restamp.io/hold": undefined });
      expect(scene.write(configMap("app", { a: "1" })).outcomes()).toEqual([outcome]);
    },
  );

  test.for([
    ["after the install, and recent", -10, 3599, "restarted"],
    ["after the install, but over an hour ago", -10, 3600, "stale"],
    ["before the install", 10, 20, "stale"],
  ] as const)("at first sight, a write that is newer than the pod and %s", ([, installed, elapsed, outcome]) => {
    const scene = new Scene().write(configMap("app", { a: "1" }));
    scene.add("web", whole);
    scene.write(configMap("app", { a: "2" }));
    scene.installedAt = scene.now + installed * 1000;
    expect(scene.tick(elapsed).outcomes()).toEqual([outcome]);
  });

  test("a restart from first sight that is deferred stays pending past the window", () => {
    const scene = new Scene().write(configMap("app", { a: "1" }));
    const web = scene.add("web", { ...whole, annotations: { ...auto, "restamp.io/hold": "true" } });
    scene.installedAt = scene.now;
    expect(scene.write(configMap("app", { a: "2" })).outcomes()).toEqual(["deferred"]);
    expect(scene.tick(7200).pass()).toMatchObject([{ outcome: "deferred", wrote: false }]);
    web.annotate({ "restamp.io/hold": undefined });
    expect(scene.outcomes()).toEqual(["restarted"]);
  });

  test.for([
    ["of a newer version is left alone", (stamp) => JSON.stringify({ ...stamp, v: 3 }), "blocked"],
    ["that is unreadable counts as none", () => "{", "adopted"],
    [
      "from the future counts as none",
      (stamp) => JSON.stringify({ ...stamp, recordedAt: stamp.recordedAt + 3_600_000 }),
      "adopted",
    ],
  ] as const)("a stamp %s", ([, spoil, outcome]) => {
    const { scene, web } = adopted(whole, configMap("app", { a: "1" }));
    web.annotate({ "restamp.io/stamp": spoil(web.stamp) });
    expect(scene.pass()).toMatchObject([{ outcome, wrote: outcome !== "blocked" }]);
  });
});

describe("a rule with many members", () => {
  const members = (count: number) =>
    Array.from({ length: count }, (_, index) => configMap(`plugin-${index}`, { a: "1" }, { labels }));
  const options = { annotations: { [byLabel]: "plugins=web" } };

  test("lists 50, and past that keeps one digest for all", () => {
    expect(Object.keys(adopted(options, ...members(50)).web.stamp.sources)).toHaveLength(50);
    const { scene, web } = adopted(options, ...members(51));
    expect([web.stamp.sources, Object.keys(web.stamp.groups).length]).toEqual([{}, 1]);
    expect(scene.pass()).toMatchObject([{ outcome: "current", wrote: false }]);
  });

  test("restarts for an edit that is later than its pods", () => {
    const { scene, web } = adopted(options, ...members(51));
    web.finishRollout();
    scene.write(configMap("plugin-7", { a: "2" }, { labels })).tick(1);
    expect(scene.pass()).toMatchObject([{ outcome: "restarted", changed: ["ConfigMap/*"] }]);
  });

  test("does not set two installs with different views fighting", () => {
    const { scene } = adopted(
      options,
      ...members(51),
      configMap("team", { a: "1" }, { labels: { ...labels, team: "a" } }),
    );
    scene.pass("--resource-label-selector", "team=a");
    for (const args of [[], ["--resource-label-selector", "team=a"]]) {
      expect(scene.pass(...args)).toMatchObject([{ outcome: "current", wrote: false }]);
    }
  });
});
