import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { contentsOf } from "../../../../src/repo/git/contents.ts";
import { Mounts } from "../../../../src/repo/gitops/mounts.ts";
import { disk } from "../../../../src/repo/manifests/file-system.ts";
import { runs } from "../../../support/property-runs.ts";
import { contents, folder } from "../manifests/folder.ts";

const path = (...steps: string[]) =>
  fc.array(fc.constantFrom(...steps), { minLength: 1, maxLength: 3 }).map((each) => each.join("/"));

test("a path leads where it does on a real disk, unless that is outside the revision", () => {
  const entries = fc.array(fc.tuple(path("a", "b", "c"), fc.option(path("a", "b", "c", "..", "."), { freq: 2 })));
  const paths = fc.array(path("a", "b", "c"), { minLength: 20, maxLength: 20 });
  const property = fc.property(entries, paths, (entries, paths) => {
    // Links that climb out find something there.
    const real = join(folder({ a: "private", "b/a": "private", "c/a": "private" }), "checkout");
    mkdirSync(real);
    const made: string[] = [];
    for (const [name, link] of entries) {
      if (made.some((other) => `${name}/`.startsWith(`${other}/`) || other.startsWith(`${name}/`))) continue;
      made.push(name);
      mkdirSync(dirname(join(real, name)), { recursive: true });
      if (link === null) writeFileSync(join(real, name), name);
      else symlinkSync(link, join(real, name));
    }
    const files = new Mounts();
    files.mount("/revision", contentsOf(real));

    for (const name of [...made, ...paths]) {
      const found = disk.realPath(join(real, name));
      const inside = found?.startsWith(real) ? relative(real, found) : undefined;
      const mounted = join("/revision", name);
      expect(files.realPath(mounted)).toBe(inside === undefined ? undefined : join("/revision", inside));
      expect(files.locate(mounted)).toBe(inside && disk.typeOf(found!) === "file" ? found : undefined);
    }
  });
  fc.assert(property, runs(150));
});

test("a copy holds what links lead to, leaves out those that lead outside, and keeps broken ones broken", () => {
  const top = folder({ "shared.yaml": "shared", "private.yaml": "private" });
  const files = new Mounts();
  const { removedLinks } = files.mount(
    "/revision",
    new Map(
      Object.entries({
        "shared.yaml": { file: join(top, "shared.yaml") },
        "chart/values.yaml": { link: "../shared.yaml" },
        "chart/private.yaml": { link: join(top, "private.yaml") },
        "chart/private.yaml/hidden": { file: join(top, "private.yaml") },
        "chart/circle": { link: "." },
        "chart/nowhere": { link: "gone" },
      }),
    ),
  );
  const copy = folder();
  files.copy("/revision/chart", copy);
  expect([contents(copy), removedLinks]).toEqual([{ "values.yaml": "shared" }, ["chart/private.yaml"]]);
  expect(disk.entries(copy).map(({ name }) => [name, disk.typeOf(join(copy, name))])).toEqual([
    ["circle", undefined],
    ["nowhere", undefined],
    ["values.yaml", "file"],
  ]);
});
