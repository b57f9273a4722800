import { isDeepStrictEqual } from "node:util";
import { isFields } from "../../core/model/objects.ts";
import { keyOf, type Manifest } from "../manifests/manifest.ts";
import { dig, type Fields } from "../manifests/tree.ts";

// A chart that makes a password at random, or keeps one with `lookup`, renders differently each time when there is no
// cluster. Rendering each revision twice shows which values those are, so that they are not taken for changes.

/** Whether two renders differ in a ConfigMap or a Secret that both have. */
export function sourcesDiffer(before: Manifest[], after: Manifest[]): boolean {
  const old = new Map(before.map((manifest) => [keyOf(manifest), manifest.object]));
  return after.some((manifest) => {
    const earlier = old.get(keyOf(manifest));
    return /^(ConfigMap|Secret)$/.test(manifest.kind) && earlier && !isDeepStrictEqual(earlier, manifest.object);
  });
}

type Twice<T> = [T, T];

/** The new objects, with the old value wherever both revisions make one at random and nothing around it changed. */
export function withoutVolatileChanges(before: Twice<Manifest[]>, [after, afterAgain]: Twice<Manifest[]>): Manifest[] {
  const others = [...before, afterAgain].map((all) => new Map(all.map((each) => [keyOf(each), each.object])));
  return after.map((manifest) => {
    const [a, b, c] = others.map((objects) => objects.get(keyOf(manifest)));
    if (!a || !b || isDeepStrictEqual(a, b)) return manifest;
    const volatileKeys: string[] = [];

    const settle = (now: unknown, path: string[]): unknown => {
      const [one, two, nowAgain] = [a, b, c].map((object) => dig(object, ...path));
      if (isDeepStrictEqual(one, two) || isDeepStrictEqual(now, nowAgain)) return now;
      if (Array.isArray(now)) return now.map((item, index) => settle(item, [...path, String(index)]));
      if (isFields(now))
        return Object.fromEntries(Object.entries(now).map(([key, item]) => [key, settle(item, [...path, key])]));
      const isBase64 = path[0] === (manifest.kind === "Secret" ? "data" : "binaryData");
      const lines = [one, two, now].map((value) =>
        Buffer.from(String(value), isBase64 ? "base64" : "utf8")
          .toString()
          .split("\n"),
      );
      if (stableTextChanged(lines[0]!, lines[1]!, lines[2]!)) return now;
      if (path.length === 2 && /^(data|stringData|binaryData)$/.test(path[0]!)) volatileKeys.push(path[1]!);
      return one;
    };
    return { ...manifest, object: settle(manifest.object, []) as Fields, volatileKeys };
  });
}

/** A config file may have a random password and a real change, even on one line, as in a database's URL. */
function stableTextChanged(one: string[], two: string[], now: string[]): boolean {
  // Two random certificates can share a line by chance, and differ in length.
  if (one.length !== two.length || one.some((line) => line.includes("-----BEGIN "))) return false;
  return now.length !== one.length || one.some((line, index) => lineChanged(line, two[index]!, now[index]!));
}

function lineChanged(one: string, two: string, now: string): boolean {
  if (one === two) return one !== now;
  const words = [one, two, now].map((line): string[] => line.match(/[A-Za-z\d]+/g) ?? []);
  return [words, words.map((each) => each.toReversed())].some(([a, b, c]) => {
    const stable = a!.findIndex((word, index) => word !== b![index]);
    // Two random values can start or end with the same short word by chance.
    const shared = a!.slice(0, Math.max(stable, 0));
    return shared.join("").length >= 3 && shared.some((word, index) => word !== c![index]);
  });
}
