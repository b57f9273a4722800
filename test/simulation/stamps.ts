import fc from "fast-check";

const hash = "0123456789abcdef".repeat(2);

/** A stamp with every field that there is. */
export function fullStamp(now: number) {
  const [at, sources] = [now - 5000, ["ConfigMap/app"]];
  return {
    v: 1,
    hash,
    count: 3,
    at,
    template: "template",
    rules: ["ConfigMap/rule"],
    sources: {
      "ConfigMap/app": { digest: "d", twin: "t", use: "u", keys: "aaaa", in: ["rule"] },
      "Secret/x": "absent",
    },
    groups: { "Secret/rule": { digest: "d" } },
    old: { until: at, only: ["pod"], since: at, sources, suspected: true },
    rollout: { at, via: "annotations", sources, healthy: true, failed: "deadline" },
    owed: { since: at, from: at, sources, sent: { hash, count: 4, at } },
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
