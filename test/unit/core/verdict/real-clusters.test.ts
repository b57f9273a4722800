import { describe, expect, test } from "vitest";
import { defaultKeys } from "../../../../src/core/selection/keys.ts";
import { readSourceSettings } from "../../../../src/core/selection/source-settings.ts";
import { configMap, secret } from "../../../support/objects.ts";
import { app, auto } from "../../../support/scenario.ts";
import { Scene } from "../../../support/scene.ts";

const named = "configmap.reloader.stakater.com/reload";
const byLabel = { "reloader.stakater.com/search-by-label": "dashboard" };

function adopted(options, ...sources) {
  const scene = new Scene().write(...sources).tick(1);
  scene.installedAt = scene.now;
  const web = scene.add("web", { annotations: auto, ...options });
  expect(scene.tick(1).outcomes()).toEqual(["adopted"]);
  return { scene, web };
}

const mounting = (volume, ...mounts) => ({
  pod: { volumes: [{ name: "v", ...volume }] },
  container: { volumeMounts: mounts.map((mount) => ({ name: "v", mountPath: "/etc/app", ...mount })) },
});

describe("write times", () => {
  test("that lie before the recorded content prove nothing", () => {
    const { scene, web } = adopted({ envFrom: ["ConfigMap/app"] }, app("good"));
    const managedFields = [
      { manager: "old", time: new Date(scene.now).toISOString(), fieldsV1: { "f:data": { "f:value": {} } } },
    ];
    expect(scene.write(app("bad")).outcomes()).toEqual(["restarted"]);
    scene.tick(1);
    web.finishRollout();
    expect(scene.write(configMap("app", { value: "good" }, { managedFields } as any)).outcomes()).toEqual([
      "restarted",
    ]);
  });

  test("do not restart for a source that stops being ignored, unless its data changed meanwhile", () => {
    const marked = (value, ignore) =>
      configMap("app", { value }, { annotations: { "reloader.stakater.com/ignore": ignore } });
    const { scene } = adopted({ envFrom: ["ConfigMap/app"] }, marked("A", "true"));
    expect(scene.write(marked("A", "false")).outcomes()).toEqual(["restamped"]);
    expect(scene.write(marked("A", "true")).outcomes()).toEqual(["restamped"]);
    expect(scene.write(marked("B", "false")).outcomes()).toEqual(["restarted"]);
  });
});

test.for(["in the same pass", "later"])("a generated name that is pruned %s gives no second rollout", (when) => {
  const { scene, web } = adopted(
    { annotations: { [named]: "c-.*" }, envFrom: ["ConfigMap/c-h1"] },
    configMap("c-h1", { a: "1" }),
  );
  scene.write(configMap("c-h2", { a: "2" })).tick(1);
  web.object.spec.template.spec.containers[0].envFrom = [{ configMapRef: { name: "c-h2" } }];
  web.finishRollout();
  if (when === "later") expect(scene.outcomes()).toEqual(["restamped"]);
  expect(scene.delete("ConfigMap/c-h1").outcomes()).toEqual(["restamped"]);
});

describe("what the pod can see", () => {
  const items = [
    { key: "a", path: "conf/a.ini" },
    { key: "b", path: "b.ini" },
  ];
  test.for([
    ["one key", { configMap: { name: "app" } }, [{ subPath: "a" }], "restamped"],
    ["a folder of items", { configMap: { name: "app", items } }, [{ subPath: "conf/" }], "restamped"],
    ["a projected key", { projected: { sources: [{ configMap: { name: "app" } }] } }, [{ subPath: "a" }], "restamped"],
    ["a key, beside the whole volume", { configMap: { name: "app" } }, [{ subPath: "a" }, {}], "restarted"],
    ["an expression", { configMap: { name: "app" } }, [{ subPathExpr: "$(NAME)" }], "restarted"],
  ] as const)("a subPath to %s", ([, volume, mounts, afterOtherKey]) => {
    const { scene } = adopted(mounting(volume, ...mounts), configMap("app", { a: "1", b: "1" }));
    expect(scene.write(configMap("app", { a: "1", b: "2" })).outcomes()).toEqual([afterOtherKey]);
    expect(scene.write(configMap("app", { a: "2", b: "2" })).outcomes()).toEqual(["restarted"]);
  });

  test("a volume that the template does not mount counts once an injected container does", () => {
    const { scene, web } = adopted(mounting({ secret: { secretName: "tls" } }), secret("tls", { crt: "1" }));
    expect(scene.write(secret("tls", { crt: "2" })).outcomes()).toEqual(["restamped"]);
    web.pods = [web.newPod({ volumes: ["v"] })];
    expect(scene.write(secret("tls", { crt: "3" })).outcomes()).toEqual(["restarted"]);
  });

  test.for([1, 60])("an annotation that counts as content, among %i members", (count) => {
    const board = (name, annotations = {}) => configMap(name, { a: "1" }, { labels: { dashboard: "1" }, annotations });
    const { scene } = adopted(
      { annotations: byLabel },
      ...Array.from({ length: count }, (_, index) => board(`b${index}`)),
    );
    expect(scene.write(board("b0", { folder: "x" })).outcomes()).toEqual(["current"]);
    expect(scene.write(board("b0", { folder: "x", "k8s-sidecar-target-directory": "/a" })).outcomes()).toEqual([
      "restarted",
    ]);
    expect(scene.outcomes("--content-annotations", "folder")).not.toEqual(["restarted"]);
  });

  test("a Secret whose values are all blanked is blocked until someone insists", () => {
    const { scene } = adopted({ envFrom: ["Secret/tls"] }, secret("tls", { crt: "1", key: "1" }));
    const blank = (annotations = {}) => secret("tls", { crt: "", key: "" }, { annotations });
    expect(scene.write(blank()).pass()).toMatchObject([
      { outcome: "blocked", reason: expect.stringContaining("restamp.io/allow-empty") },
    ]);
    expect(scene.write(blank({ "restamp.io/allow-empty": "true" })).outcomes()).toEqual(["restarted"]);
  });
});

test("two installs with different flags stop writing, and each still restarts for its own sources", () => {
  const { scene } = adopted(
    { annotations: { [named]: "extra" }, envFrom: ["ConfigMap/app"] },
    app("A"),
    configMap("extra", { a: "1" }),
  );
  const turns = () => [[], ["--auto-reload-all"]].map((flags) => scene.tick(1).pass(...flags)[0]);
  turns();
  expect([...turns(), ...turns()].map(({ wrote }) => wrote)).toEqual([false, false, false, false]);
  expect(turns()[0].reason).toContain("other selection flags");
  scene.write(app("B"));
  expect(turns().map(({ outcome }) => outcome)).toEqual(["current", "restarted"]);
});

describe("the brakes", () => {
  test("rollouts that were crash-looping before the change leave the budget to the others", () => {
    const scene = new Scene().write(app("A")).tick(1);
    const [a, b] = ["a", "b", "c"].map((name) => scene.add(name, { annotations: auto, envFrom: ["ConfigMap/app"] }));
    for (const actor of [a, b]) actor.crash();
    scene.pass();
    expect(scene.write(app("B")).outcomes("--max-rollouts", "2")).toEqual(["restarted", "restarted", "restarted"]);
  });

  test("and to an urgent restart that comes while they crash on", () => {
    const password = (value) => secret("db", { value }, { annotations: { "restamp.io/urgent": "true" } });
    const scene = new Scene().write(app("A"), password("1")).tick(1);
    const crashing = ["a", "b"].map((name) => scene.add(name, { annotations: auto, envFrom: ["ConfigMap/app"] }));
    scene.add("c", { annotations: auto, envFrom: ["Secret/db"] });
    for (const actor of crashing) actor.crash();
    scene.pass();
    scene.write(app("B")).pass("--max-rollouts", "2");
    for (const actor of crashing) actor.crash();
    expect(scene.write(password("2")).pass("--max-rollouts", "2")).toMatchObject([
      { rollout: "rolling" },
      { rollout: "rolling" },
      { outcome: "restarted" },
    ]);
  });

  test.for([
    ["a value that stands for a minute", "fixed", 61],
    ["the last good value", "A", 0],
  ] as const)("a source that is rewritten while its pods crash is held back, but not %s", ([, fix, wait]) => {
    const { scene, web } = adopted({ envFrom: ["ConfigMap/app"] }, app("A"));
    const pass = () => scene.outcomes("--cooldown", "10m")[0];
    const outcomes = Array.from({ length: 12 }, (_, index) => {
      scene.tick(5).write(app(`bad ${index}`));
      const outcome = pass();
      scene.tick(1);
      if (outcome === "restarted") web.crash();
      pass();
      return outcome;
    });
    expect(outcomes.filter((outcome) => outcome === "restarted")).toHaveLength(2);
    scene.write(app(fix)).tick(wait);
    expect(pass()).toBe("restarted");
  });

  test("an urgent source is never held as flapping", () => {
    const password = (value) => secret("db", { value }, { annotations: { "restamp.io/urgent": "true" } });
    const { scene, web } = adopted({ envFrom: ["Secret/db"] }, password("0"));
    for (let minute = 1; minute <= 8; minute++) {
      expect(
        scene
          .tick(59)
          .write(password(`${minute}`))
          .outcomes(),
      ).toEqual(["restarted"]);
      web.finishRollout();
    }
  });
});

describe("what people type", () => {
  const read = (options) => {
    const scene = new Scene().write(app("A"), configMap("b", {}));
    const web = scene.add("web", { envFrom: ["ConfigMap/app", "ConfigMap/b"], ...options });
    return { used: scene.used(web), warnings: scene.read(web).warnings };
  };

  test.for(["app\nb\n", "app b", "app;b", "- app\n- b", "'app', \"b\"", '["app", "b"]', "[app, b]", "app,\r\n\tb"])(
    "the list %j",
    (list) => {
      expect(read({ annotations: { [named]: list } })).toEqual({
        used: ["ConfigMap/app", "ConfigMap/b"],
        warnings: [],
      });
      expect(read({ annotations: { ...auto, "configmaps.exclude.reloader.stakater.com/reload": list } }).used).toEqual(
        [],
      );
    },
  );

  test.for([
    [{ annotations: { [named]: "My_App" } }, "did you mean my-app?"],
    [
      { annotations: { ...auto, "configmaps.exclude.reloader.stakater.com/reload": "configmap/app" } },
      "did you mean app?",
    ],
    [{ labels: auto }, "among the labels"],
    [
      { annotations: { "reloader.stakater.com/search": "true" }, templateAnnotations: auto },
      "search on the workload hides reloader.stakater.com/auto",
    ],
    [{ annotations: { "reloader.stakater.io/auto": "true" } }, "did you mean reloader.stakater.com/auto?"],
    [{ annotations: { "deployment.reloader.stakater.com/pause-period": "1m" } }, "has not opted in"],
    [{ annotations: { "wave.pusher.com/update-on-config-change": "true" } }, "without --wave"],
  ])("%j is warned about", ([options, warning]) => {
    expect(read(options).warnings).toEqual([expect.stringContaining(warning)]);
  });

  test('ignore: "yes" does not ignore, as in Reloader, and is warned about', () => {
    expect(readSourceSettings({ "reloader.stakater.com/ignore": "yes" }, defaultKeys)).toMatchObject({
      ignored: false,
      mistakes: [expect.stringContaining('"yes" is not "true" or "false"')],
    });
  });
});
