import { describe, expect, test } from "vitest";
import { configMap, secret } from "../../../support/objects.ts";
import { Scene } from "../../../support/scene.ts";

const auto = { "reloader.stakater.com/auto": "true" };
const [first, second] = ["the first key of this install", "the key that replaces the first"].map((text) =>
  Buffer.from(text),
);

function adopted(key: Buffer | undefined, annotations = {}) {
  const scene = new Scene();
  scene.key = key;
  const write = (password: string, metadata = {}) => scene.write(secret("db", { password }, metadata)).tick(2);
  write("old")
    .write(configMap("app", { a: "1" }))
    .tick(2);
  const web = scene.add("web", { annotations: { ...auto, ...annotations }, envFrom: ["Secret/db", "ConfigMap/app"] });
  scene.tick(2).pass();
  /** As the Lease would tell it: the last pass with the old key was just now. */
  const replaceKey = (next: Buffer | undefined) => {
    scene.facts = { earlierKeyUsedAt: scene.now, keySince: scene.tick(60).now };
    scene.key = next;
  };
  return { scene, web, write, replaceKey };
}

/** Every digest and hash in the stamp and the token that depends on the Secret. */
function digestsOf(web): string[] {
  const { hash, sources, pending, stalePods, good } = web.stamp;
  const { digest, values } = sources["Secret/db"];
  const token = web.object.spec.template.metadata.annotations?.["restamp.io/restart"];
  return [hash, digest, values, pending?.to, stalePods?.hash, good?.hash, token].filter(Boolean);
}

describe("nothing that is stored can be made from a guess and the Secret's UID", () => {
  /** A guesser knows all that the install does, the right value included, except for its key. */
  function play(key: Buffer | undefined) {
    const { scene, web, write } = adopted(key);
    write("new").pass("--canary=1", "--soak=30s");
    const found = digestsOf(web);
    web.crash();
    scene.pass();
    const { halts, promotions } = scene.state;
    return [
      ...found,
      ...halts.flatMap(({ values }) => values.map(({ version }) => version)),
      ...promotions.map(({ version }) => version),
    ];
  }

  test("in the stamp, the token, the halt or the promotion", () => {
    const stored = play(first);
    expect(stored.length).toBeGreaterThan(6);
    for (const key of [undefined, second]) expect(play(key).filter((digest) => stored.includes(digest))).toEqual([]);
  });

  test("once there is a key, not even of the old value behind a restart that waits", () => {
    const { scene, web, write } = adopted(undefined, { "restamp.io/hold": "true" });
    write("new").pass();
    const guessable = digestsOf(web);
    scene.key = first;
    expect(scene.pass()).toMatchObject([{ outcome: "deferred", wrote: true }]);
    expect(digestsOf(web).filter((digest) => guessable.includes(digest))).toEqual([]);
    expect(scene.pass()).toMatchObject([{ wrote: false, awaits: { changes: [{ changed: ["password"] }] } }]);
    expect(write("old").outcomes()).toEqual(["restamped"]);
  });
});

describe.for([
  ["replaced", second],
  ["lost for good", undefined],
] as const)("a key that is %s", ([, next]) => {
  test("restarts nothing, and later changes are found as before", () => {
    const { scene, write, replaceKey } = adopted(first);
    replaceKey(next);
    expect([scene.outcomes(), scene.outcomes()]).toEqual([["restamped"], ["current"]]);
    expect(write("new").outcomes()).toEqual(["restarted"]);
  });

  test("hides no change that was made at the same time", () => {
    const { write, replaceKey } = adopted(first);
    replaceKey(next);
    expect(write("new", { labels: { chart: "2" } }).outcomes()).toEqual(["restarted"]);
  });

  test("loses no restart that was waiting", () => {
    const { scene, web, write, replaceKey } = adopted(first, { "restamp.io/hold": "true" });
    write("new").pass();
    replaceKey(next);
    expect(scene.outcomes()).toEqual(["deferred"]);
    web.annotate({ "restamp.io/hold": undefined });
    expect(scene.outcomes()).toEqual(["restarted"]);
  });
});

test("a write that passes under the old key found harmless is only reported under the new one", () => {
  const { scene, web, replaceKey } = adopted(first);
  web.object.spec.template.spec.containers[0] = {
    name: "app",
    env: [{ name: "P", valueFrom: { secretKeyRef: { name: "db", key: "password" } } }],
  };
  scene.pass();
  expect(
    scene
      .write(secret("db", { password: "old", unused: "1" }))
      .tick(5)
      .outcomes(),
  ).toEqual(["current"]);
  scene.installedAt = scene.now - 600_000;
  replaceKey(second);
  expect(scene.pass()).toMatchObject([{ outcome: "stale", cause: "suspected" }]);
});

test("a halt on a Secret outlasts the key, also with the workload that failed gone", () => {
  const { scene, write, replaceKey } = adopted(first);
  scene.add("other", { annotations: auto, envFrom: ["Secret/db"] });
  scene.pass();
  write("bad").pass("--canary=1");
  const failed = scene.actors.findIndex(({ stamp }) => stamp.rollout);
  scene.actors[failed]!.crash();
  scene.pass();
  scene.actors.splice(failed, 1);
  replaceKey(second);
  expect([scene.outcomes(), scene.outcomes()]).toEqual([["blocked"], ["blocked"]]);
  expect(write("good").outcomes()).toEqual(["restarted"]);
});

test("a reader without the key says what it cannot compare, and what it can", () => {
  const { scene } = adopted(first);
  scene.key = undefined;
  scene.facts = { keyError: "it is forbidden" };
  const reason = "Secret/db cannot be compared without Restamp's key: it is forbidden";
  expect(scene.pass()).toMatchObject([{ outcome: "blocked", reason, wrote: false }]);
  expect(scene.write(configMap("app", { a: "2" })).pass()[0]!.reason).toBe(`ConfigMap/app changed; ${reason}`);
});
