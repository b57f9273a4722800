import { isDeepStrictEqual } from "node:util";
import { isFields } from "../../core/model/objects.ts";
import type { Manifest } from "../manifests/manifest.ts";
import { dig, type Fields } from "../manifests/tree.ts";
import { keyOf } from "./graph.ts";

// A chart that makes a password at random, or keeps one with `lookup`, renders differently each time when there is no
// cluster. Rendering the old revision twice shows which values those are, so that they are not taken for changes.

/** Whether two renders differ in a ConfigMap or a Secret that both have. */
export function sourcesDiffer(before: Manifest[], after: Manifest[]): boolean {
  const old = new Map(before.map((manifest) => [keyOf(manifest), manifest.object]));
  return after.some((manifest) => {
    const earlier = old.get(keyOf(manifest));
    return /^(ConfigMap|Secret)$/.test(manifest.kind) && earlier && !isDeepStrictEqual(earlier, manifest.object);
  });
}

/** The new objects, with the old value wherever the two renders of the old revision disagree and nothing else changed. */
export function withoutVolatileChanges(before: Manifest[], beforeAgain: Manifest[], after: Manifest[]): Manifest[] {
  const [first, second] = [before, beforeAgain].map((all) => new Map(all.map((each) => [keyOf(each), each.object])));
  return after.map((manifest) => {
    const [a, b] = [first!.get(keyOf(manifest)), second!.get(keyOf(manifest))];
    if (!a || !b || isDeepStrictEqual(a, b)) return manifest;
    const volatileKeys: string[] = [];

    const settle = (one: unknown, two: unknown, now: unknown, path: string[]): unknown => {
      const inner = (item: unknown, key: string | number): unknown =>
        settle(dig(one, key), dig(two, key), item, [...path, String(key)]);
      if (isDeepStrictEqual(one, two)) return now;
      if (Array.isArray(now)) return now.map(inner);
      if (isFields(now)) return Object.fromEntries(Object.entries(now).map(([key, item]) => [key, inner(item, key)]));
      const isBase64 = path[0] === (manifest.kind === "Secret" ? "data" : "binaryData");
      const lines = [one, two, now].map((value) =>
        Buffer.from(String(value), isBase64 ? "base64" : "utf8")
          .toString()
          .split("\n"),
      );
      if (stableLinesChanged(lines[0]!, lines[1]!, lines[2]!)) return now;
      if (path.length === 2 && /^(data|stringData|binaryData)$/.test(path[0]!)) volatileKeys.push(path[1]!);
      return one;
    };
    return { ...manifest, object: settle(a, b, manifest.object, []) as Fields, volatileKeys };
  });
}

/** A config file may have a random password on one line and a real change on another. */
function stableLinesChanged(one: string[], two: string[], now: string[]): boolean {
  // Two random certificates can share a line by chance, and differ in length.
  if (one.length !== two.length || one.some((line) => line.includes("-----BEGIN "))) return false;
  return now.length !== one.length || one.some((line, index) => line === two[index] && line !== now[index]);
}
