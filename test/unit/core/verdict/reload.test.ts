import { describe, expect, test } from "vitest";
import { decodeStamp, encodeStamp, stampIn } from "../../../../src/core/stamp/codec.ts";
import { transition } from "../../../../src/core/verdict/transition.ts";
import { configMap } from "../../../support/objects.ts";
import { auto } from "../../../support/scenario.ts";
import { policyFrom, Scene } from "../../../support/scene.ts";

const allow = ["--allow-reload", "signal,http"];
const signal = { "restamp.io/strategy": "signal" };
const http = { "restamp.io/strategy": "http", "restamp.io/reload-url": ":9090/-/reload" };
const mount = { name: "v", mountPath: "/config" };
const volumes = [{ name: "v", configMap: { name: "app" } }];
const data = (value, other = "1") => configMap("app", { value, other });
const variable = (key) => ({ env: [{ name: "V", valueFrom: { configMapKeyRef: { name: "app", key } } }] });

function adopted(annotations, { container = {}, pod = {} } = {}) {
  const scene = new Scene().write(data("A")).tick(1);
  const web = scene.add("web", {
    annotations: { ...auto, ...annotations },
    container: { volumeMounts: [mount], ...container },
    pod: { volumes, ...pod },
  });
  web.pods.push(web.newPod());
  scene.tick(1).pass(...allow);
  const mark = (pod, step) => (pod.reload = { count: web.stamp.count, step, at: scene.now });
  return { scene, web, mark, pass: () => scene.pass(...allow)[0] };
}

describe("a change", () => {
  test.for([
    ["to a mounted file", signal, {}],
    ["beside a variable from another key", signal, { container: variable("other") }],
    ["for a declared port", http, { container: { ports: [{ containerPort: 9090 }] } }],
  ] as const)("%s is reloaded, and the template is left alone", ([, annotations, options]) => {
    const { scene, web, pass } = adopted(annotations, options);
    scene.write(data("B"));
    expect(pass().outcome).toBe("reloaded");
    expect(web.object.spec.template.metadata.annotations).toBeUndefined();
  });

  test.for([
    ["read as variables", signal, { container: variable("value") }],
    ["mounted by subPath", signal, { container: { volumeMounts: [{ ...mount, subPath: "value" }] } }],
    ["an init container reads it", signal, { pod: { initContainers: [{ name: "init", volumeMounts: [mount] }] } }],
    ["share their process ids", signal, { pod: { hostPID: true } }],
    ["no container called db", { ...signal, "restamp.io/signal": "db:HUP" }, {}],
    ["no container declares the port 9090", http, {}],
    ["the node's network", http, { container: { ports: [{ containerPort: 9090 }] }, pod: { hostNetwork: true } }],
  ] as const)("restarts it where the reason is: %s", ([why, annotations, options]) => {
    const { scene, pass } = adopted(annotations, options);
    scene.write(data("B"));
    expect(pass()).toMatchObject({ outcome: "restarted", reason: expect.stringContaining(why) });
  });

  test("restarts it until --allow-reload names the strategy, or leaves it stale if it asks for that", () => {
    expect(adopted(signal).scene.write(data("B")).pass()).toMatchObject([
      { outcome: "restarted", reason: expect.stringContaining("--allow-reload") },
    ]);
    const { scene } = adopted({ ...signal, "restamp.io/reload-fallback": "stale" });
    scene.write(data("B"));
    for (const round of [1, 2])
      expect(scene.tick(round).pass()).toMatchObject([{ outcome: "stale", cause: "not-reloaded" }]);
  });
});

describe("a reload", () => {
  test("goes on with the pod where it stopped, waits at a freeze, and is reported once every pod has it", () => {
    const { scene, web, mark, pass } = adopted(signal);
    const [first, second] = web.pods;
    scene.write(data("B"));
    pass();
    mark(first, "sent");
    expect(pass()).toMatchObject({ outcome: "current", cause: "reloading", evicts: first.name });
    mark(first, "done");
    scene.state = { ...scene.state, freezes: [{ reason: "x", at: 0 }] };
    expect(pass()).toMatchObject({ outcome: "deferred", evicts: undefined });
    scene.state = { ...scene.state, freezes: [] };
    expect(pass().evicts).toBe(second.name);
    mark(second, "done");
    expect([pass().outcome, pass().outcome]).toEqual(["reloaded", "current"]);
  });

  test("that makes a pod unready stops there, and no restart brings the same config", () => {
    const { scene, web, mark, pass } = adopted(signal, { container: variable("other") });
    scene.write(data("bad"));
    pass();
    mark(web.pods[0], "sent");
    Object.assign(web.pods[0], { ready: false, readyChangedAt: scene.tick(1).now });
    expect(pass()).toMatchObject({
      outcome: "stale",
      evicts: undefined,
      failing: { how: expect.stringContaining("unready") },
    });
    expect(scene.tick(600).state.halts).toMatchObject([{ source: "ConfigMap/app", keys: ["value"] }]);

    scene.write(data("bad", "2"));
    expect(pass().outcome).toBe("blocked");
    scene.write(data("good", "2"));
    expect(pass().outcome).toBe("restarted");
  });
});

test.for([
  ["restamp.io/signal", "SIGKILL"],
  ["restamp.io/signal", "HUP; reboot"],
  ["restamp.io/reload-url", "http://example.com:80/"],
  ["restamp.io/reload-url", "https://example/reload"],
  ["restamp.io/reload-url", ":80/../../secrets"],
  ["restamp.io/reload-url", ":80/%2e%2e/x"],
  ["restamp.io/reload-url", ""],
])("%s: %j is invalid", ([key, value]) => {
  expect(adopted({ ...http, [key]: value }).pass()).toMatchObject({
    outcome: "invalid",
    reason: expect.stringContaining(key),
  });
});

/** Adds an event to the stamp, as a strategy does between passes. */
function amend({ scene, web }, event) {
  const stamp = stampIn(decodeStamp(JSON.stringify(web.stamp), { now: scene.now, policy: policyFrom(...allow) }));
  web.annotate({ "restamp.io/stamp": encodeStamp(transition(stamp, event)) });
}

test("that an endpoint has accepted a reload outlives the pods, and later changes", () => {
  const { scene, web, pass } = adopted(signal);
  amend({ scene, web }, { type: "reload-accepted", endpoint: "e" });
  web.finishRollout();
  scene.write(data("B"));
  expect(pass().outcome).toBe("reloaded");
  expect(web.stamp.provenEndpoint).toBe("e");
});

test("a rejected reload is tried again once its halt is lifted, and halts again if it is rejected again", () => {
  const { scene, web, mark, pass } = adopted(signal);
  scene.write(data("B"));
  pass();
  const rejectAndResume = () => {
    amend({ scene, web }, { type: "rollout-failed", failure: "deadline", detail: "the pod rejected the reload" });
    scene.tick(5);
    for (const row of [pass(), pass()]) expect(row).toMatchObject({ cause: "rollout-failed", evicts: undefined });
    const standing = scene.state.halts.filter(({ liftedAt }) => !liftedAt);
    expect(standing).toHaveLength(1);
    standing[0].liftedAt = scene.tick(5).now;
    scene.tick(1);
    expect(pass()).toMatchObject({ cause: "reloading", rollout: "rolling", evicts: expect.any(String) });
  };
  rejectAndResume();
  rejectAndResume();
  for (const pod of web.pods) mark(pod, "done");
  expect(pass()).toMatchObject({ outcome: "reloaded", failing: undefined });
});
