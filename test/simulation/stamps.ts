import fc from "fast-check";

const hash = "0123456789abcdef".repeat(2);

/** A stamp with every field that there is. */
export function fullStamp(now: number) {
  const [at, sources] = [now - 5000, () => ({ ids: ["ConfigMap/app"] })];
  return {
    v: 2,
    hash,
    count: 3,
    recordedAt: at,
    template: "template",
    rules: ["ConfigMap/rule"],
    sources: {
      "ConfigMap/app": { digest: "d", keysInUse: "u", keyMarks: "aaaa", memberOf: ["rule"] },
      "Secret/y": { digest: "d", key: "k", sealed: true, stableDigest: "t", object: "o", version: "1", values: "a:b" },
      "Secret/x": "absent",
    },
    groups: { "Secret/rule": { digest: "d" } },
    stalePods: { type: "suspected", createdUntil: at, lastSecond: ["pod"], since: at, sources: sources() },
    rollout: { type: "failed", at, strategy: "annotations", sources: sources(), wasHealthy: true, failure: "deadline" },
    pending: {
      type: "committed",
      restart: { type: "changed", since: at, changedAt: at, sources: sources() },
      commit: { hash, count: 4, at },
    },
    good: { hash, until: at },
    restarts: [at],
  };
}

function pathsIn(value: unknown): string[][] {
  if (typeof value !== "object") return [];
  return Object.entries(value!).flatMap(([key, child]) => [[key], ...pathsIn(child).map((path) => [key, ...path])]);
}

const oddValues = [
  ...[undefined, undefined, undefined, null, false, "", [], {}, 0, 1, -1, 0.5, 999_999_999, 2 ** 53, 1e300],
  ...["constructor", "__proto__", "evict", "git", "webhook", "Pod/x", "ConfigMap/*", "\n\u001b[2J", "界".repeat(64)],
  Array(64).fill(`ConfigMap/${"x".repeat(200)}`),
  Array.from({ length: 64 }, (_, index) => `a/${index}`),
  Array(80).fill("界".repeat(64)),
  JSON.parse('{"__proto__": {"digest": "d"}}'),
  { "constructor/x": "absent" },
];

/** The full stamp with a few of its fields dropped, or replaced by what a tenant might try. */
export function damagedStamps(now: number): fc.Arbitrary<string> {
  const damage = fc.tuple(fc.constantFrom(...pathsIn(fullStamp(now))), fc.constantFrom(...oddValues));
  return fc.array(fc.noBias(damage), { maxLength: 2 }).map((damages) => {
    const stamp = structuredClone(fullStamp(now));
    // The deepest first, so that its parent is still there.
    for (const [path, value] of damages.toSorted(([a], [b]) => b.length - a.length)) {
      path.slice(0, -1).reduce((parent: any, key) => parent[key], stamp)[path.at(-1)!] = value;
    }
    return JSON.stringify(stamp);
  });
}
