import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { editText } from "../../../../src/repo/manifests/edit.ts";
import { decode } from "../../../../src/repo/manifests/files.ts";
import { postRendererEdit } from "../../../../src/repo/manifests/patch.ts";
import { withValue } from "../../../../src/repo/manifests/tree.ts";

const path = ["meta", "notes", "k"];
const set = (text, value = "123") => editText(text, "f.yaml", [{ offset: 0, path, value }]);

const cases = {
  "after the last key": [
    "meta:\n  notes:\n    a: b # why\n  # next\n  z: 1\n",
    'meta:\n  notes:\n    a: b # why\n    k: "123"\n  # next\n  z: 1\n',
  ],
  "in a missing map, at the file's indentation": [
    "meta:\n    a: b\n",
    'meta:\n    a: b\n    notes:\n        k: "123"\n',
  ],
  "under an empty key": ["meta:\n  notes:\n  z: 1\n", 'meta:\n  notes:\n    k: "123"\n  z: 1\n'],
  "under an empty key with comments": [
    "meta:\n  notes:  # none\n    # a: b\nz: 1\n",
    'meta:\n  notes:  # none\n    k: "123"\n    # a: b\nz: 1\n',
  ],
  "after an empty key": ["meta:\n  a:\n\n# c\nz: 1\n", 'meta:\n  a:\n  notes:\n    k: "123"\n\n# c\nz: 1\n'],
  "in place of null": ["meta:\n  notes: ~ # none\n", 'meta:\n  notes: # none\n    k: "123"\n'],
  "in place of {}": ["meta:\n  notes: {}\n", 'meta:\n  notes:\n    k: "123"\n'],
  "over an old value, in its quotes": [
    "meta:\n  notes:\n    k:   'old' # c\n",
    "meta:\n  notes:\n    k:   '123' # c\n",
  ],
  "over an empty value": ["meta:\n  notes:\n    k: # c\n", 'meta:\n  notes:\n    k: "123" # c\n'],
  "after a block scalar that keeps its blank lines": [
    "meta:\n  notes:\n    a: |+\n      x\n\nz: 1\n",
    'meta:\n  notes:\n    a: |+\n      x\n\n    k: "123"\nz: 1\n',
  ],
  "with no final line end": ["meta:\n  notes:\n    a: b", 'meta:\n  notes:\n    a: b\n    k: "123"'],
  "before a block scalar that ends the file": [
    "meta:\n  notes:\n    a: |\n      x",
    'meta:\n  notes:\n    k: "123"\n    a: |\n      x',
  ],
  "in flow style": ["meta: { notes: { a: b } }\n", 'meta: { notes: { "k": "123", a: b } }\n'],
  "in compact JSON": ['{"meta":{"notes":null}}', '{"meta":{"notes":{"k":"123"}}}'],
  "in indented JSON": [
    '{\n\t"meta": {\n\t\t"a": 1\n\t}\n}\n',
    '{\n\t"meta": {\n\t\t"notes": {\n\t\t\t"k": "123"\n\t\t},\n\t\t"a": 1\n\t}\n}\n',
  ],
  "in the last of two equal keys": [
    "meta:\n  notes: {a: b}\n  notes:\n    c: d\n",
    'meta:\n  notes: {a: b}\n  notes:\n    c: d\n    k: "123"\n',
  ],
  "beside an alias, not in its anchor": [
    "top: &n\n  a: b\nmeta:\n  notes: *n # c\n",
    'top: &n\n  a: b\nmeta:\n  notes:\n    <<: *n # c\n    k: "123"\n',
  ],
  "beside an anchor that others use": [
    "meta:\n  notes: &n\n    a: b\nother: *n\n",
    'meta:\n  notes:\n   <<: &n\n    a: b\n   k: "123"\nother: *n\n',
  ],
  "beside an alias in flow style": [
    "top: &n {a: b}\nmeta: {notes: *n}\n",
    'top: &n {a: b}\nmeta: {notes: {<<: *n, "k":"123"}}\n',
  ],
  "inside an anchor that nothing uses": [
    "meta:\n  notes: &n\n    a: b\n",
    'meta:\n  notes: &n\n    a: b\n    k: "123"\n',
  ],
  "leaving other documents alone": [
    "meta: {}\n...\n---\n---\nmeta:   {}\n",
    'meta:\n  notes:\n    k: "123"\n...\n---\n---\nmeta:   {}\n',
  ],
};

describe.each(["\n", "\r\n", "\r"])("with %j for a line end", (lineEnd) => {
  test.each(Object.entries(cases))("writes %s, and only once", (_, texts) => {
    const [before, after] = texts.map((text) => text.replaceAll("\n", lineEnd));
    expect(set(before)).toBe(after);
    expect(set(after)).toBe(after);
  });
});

test.each([
  ["a: &m\n  notes: {x: y}\nmeta: *m\n", "f.yaml:3: notes.k is shared through a YAML anchor"],
  ["meta:\n  notes:\n    k: &v old\nother: *v\n", "f.yaml:3: the value is shared"],
  ["meta:\n  notes: [a]\n", "f.yaml:2: expected a map to hold k"],
])("refuses %j", (text, message) => {
  expect(() => set(text)).toThrow(message);
});

test("YAML that only Kubernetes accepts is edited too", () => {
  const before = `args: [\n"a",\n]\nmeta:\n  notes:\n    a: 'x\n\n    '# why\n`;
  expect(set(before)).toBe(`${before}    k: "123"\n`);
});

test("any document, in any style, gains the one value and keeps its lines", () => {
  const text = fc.string({ unit: fc.constantFrom("a", " ", "\n", "#", ":", "'", "é") }).map((rest) => `x${rest}`);
  const leaf = fc.oneof(text, fc.constant(null), fc.array(text, { maxLength: 2 }), fc.record({ y: text }));
  const some = (inner) => fc.record({ a: leaf, ...inner, z: leaf }, { requiredKeys: ["a"], noNullPrototype: true });
  const style = fc.record({
    indent: fc.integer({ min: 2, max: 5 }),
    nullStr: fc.constantFrom("", "~"),
    collectionStyle: fc.constantFrom("block", "flow"),
  });
  fc.assert(
    fc.property(some({ meta: some({ notes: some({}) }) }), style, (value, options) => {
      const quoting = options.collectionStyle === "flow" ? { defaultStringType: "QUOTE_DOUBLE" } : {};
      const before = stringify(value, { ...options, ...quoting });
      const after = set(before);
      expect(parse(after)).toEqual(withValue(parse(before), path, "123"));
      const kept = new Set(after.split("\n"));
      const lost = before.split("\n").filter((line) => !kept.has(line));
      expect(lost.length).toBeLessThanOrEqual(options.collectionStyle === "flow" ? 1 : 0);
    }),
    { numRuns: 300, seed: 1 },
  );
});

test.each([
  ["UTF-8", (text) => Buffer.from(text)],
  ["UTF-8 with a mark", (text) => Buffer.from(`\uFEFF${text}`)],
  ["UTF-16 from PowerShell", (text) => Buffer.from(`\uFEFF${text}`, "utf16le")],
  ["big-endian UTF-16", (text) => Buffer.from(`\uFEFF${text}`, "utf16le").swap16()],
])("%s is read, and an edit is written in it", (_, save) => {
  const { text, encode } = decode(save("a: é\n"), "f.yaml");
  expect(text).toBe("a: é\n");
  expect(encode("a: è\n")).toEqual(save("a: è\n"));
});

test.each([
  ["Windows-1252", Buffer.from("a: é\n", "latin1")],
  ["UTF-16 of odd length", Buffer.concat([Buffer.from("\uFEFFa: b\n", "utf16le"), Buffer.from("\n")])],
])("%s passes through unedited, and an edit is refused", (_, bytes) => {
  const { text, encode } = decode(bytes, "f.yaml");
  expect(encode(text)).toEqual(bytes);
  expect(() => encode(`${text}b: 1\n`)).toThrow(/^f\.yaml: neither UTF-8 nor UTF-16/);
});

describe("a HelmRelease's post-renderers", () => {
  const workload = { apiVersion: "apps/v1", kind: "Deployment", name: "web" };
  const patch = (text, value) => {
    const edit = postRendererEdit(parse(text), workload, {
      templatePath: ["spec", "template"],
      key: "restamp.io/git-restart",
      value,
    });
    return editText(text, "f.yaml", [{ offset: 0, ...edit }]);
  };

  test.each([
    ["none", "spec:\n  values: {}\n", 0],
    ["an empty list", "spec:\n  postRenderers: []\n", 0],
    ["the user's own", "spec:\n  postRenderers:\n  - kustomize:\n      images: []\n  values: {}\n", 1],
    ["JSON", '{"spec": {"postRenderers": [{"kustomize": {}}]}}', 1],
  ])("gain one patch after %s, which the next token reuses", (_, text, index) => {
    const first = patch(text, "1a-1");
    const second = patch(first, "2b-2");
    expect(second).toBe(first.replace("1a-1", "2b-2"));
    const [added, ...more] = parse(second).spec.postRenderers.slice(index);
    expect(more).toEqual([]);
    expect(added.kustomize.patches[0].target).toEqual({ kind: "Deployment", name: "web" });
    expect(parse(added.kustomize.patches[0].patch).spec.template.metadata.annotations).toEqual({
      "restamp.io/git-restart": "2b-2",
    });
  });
});
