import fc from "fast-check";
import { FAILSAFE_SCHEMA } from "js-yaml";
import { expect, test } from "vitest";
import { parseAsYaml11, parseOrdinary, parseQuickly } from "../../../../src/repo/manifests/quick-parser.ts";
import { limits, lineCounter, parseLocated } from "../../../../src/repo/manifests/syntax.ts";
import { runs } from "../../../support/property-runs.ts";

const manifests = `# A comment first.
---
apiVersion: v1
kind: ConfigMap
metadata: { name: a, labels: { "app": 'it''s' } }
data:
  literal: |
    one
      two

  folded: >-
    one
    two

     three
  quoted: "one\\tand\\u00e9
    two\\
    three"
  plain: one # two
  long: one
    two
--- # Another.

apiVersion: apps/v1
kind: Deployment
spec:
  args: [--a, "b",
    c]
  containers:
  - name: a
    ports:
      - - 80
        - 443
    script: |+
      echo "*" && ! true

...
---
`;

/** The values and the lines that a parser gives, or else its error. */
function outcome(parse, text) {
  try {
    const documents = parse(text, "file").filter(({ value }) => value !== null);
    return documents.map(({ value, offsetOf }) => [
      value,
      lineCounter(text)(offsetOf(value.items ? ["items", 0] : [])),
    ]);
  } catch (error) {
    return error.message;
  }
}

test.each([
  ["YAML", manifests],
  ["YAML saved on Windows", manifests.replaceAll("\n", "\r\n")],
  ["YAML with no last line end", "a: |\n  one"],
  ["JSON", JSON.stringify({ kind: "Secret", data: { a: "\n", b: [1, null] } }, null, 2)],
  ["numbers", "a: [1, -0, 010, 0o10, 0x1F, 0b1, 1_000, 1:30, 1., .5, 1e3, .inf, .NaN, 12345678901234567890]"],
  ["words", "a: [yes, off, True, tRUE, null, ~, NULL, 2026-01-31, =]\nb:\n1: 2\n__proto__: {}"],
])("%s needs no syntax tree, and has the same values and lines", (_, text) => {
  expect(parseOrdinary(text, FAILSAFE_SCHEMA)).toBeDefined();
  expect(outcome(parseQuickly, text)).toEqual(outcome(parseLocated, text));
});

test.each([
  ["a directive", "%YAML 1.1\n---\na: yes"],
  ["a tab in the indentation", "a: |\n  one\n\t\nb: 1"],
  ["content after ---", "--- a: 1"],
  ["content after ...", "a: 1\n... ---\nb: 2"],
  ["a key that starts with ---", "---a: 1"],
  ["a byte order mark", "\uFEFF  a: 1\n  b: 2"],
  ["a merge key", "<<: { a: 1 }"],
  ["an empty item", "a:\n- -\n- b"],
  ["an escaped line end before an empty line", 'a: "one\\\n\n  two"'],
  ["a block scalar that states its indentation", "a: |2\n   one\n   \nb: 1"],
  ["spaces alone on the last line", "a: |+\n  one\n  "],
  ["an unclosed quote", 'a: "one\n"b: 2'],
  ["a missing key", "a: { : b }"],
  ["a template", "a: {{ name }}"],
  ["a repeated key", "a: 1\na: 2"],
  ["a tag", "a: !Ref b\nc: !!int '1'"],
  ["a list", "kind: List\nitems:\n- a: 1"],
  ["an alias inside its own anchor", "a: &a [*a]"],
  ["too many aliases", `a: &a 1\nb: [${"*a,".repeat(limits.aliasesPerDocument + 1)}]`],
  ["deep nesting", `a: ${"[".repeat(limits.depth - 1)}${"]".repeat(limits.depth - 1)}`],
  ["nesting past the limit", `a: ${"[".repeat(5000)}${"]".repeat(5000)}`],
])("%s is read as it is everywhere else", (_, text) => {
  expect(outcome(parseQuickly, text)).toEqual(outcome(parseLocated, text));
});

test("a typo gives the same value or the same error as everywhere else", () => {
  const typo = fc.record({
    at: fc.noBias(fc.nat(manifests.length)),
    removed: fc.nat(2),
    typed: fc.constantFrom("", "  ", "\r\n", "- ", "---", ..." \t\n\"'[]},|>\\&*%@`\u00a0a0"),
  });
  let ordinary = 0;
  const property = fc.property(typo, ({ at, removed, typed }) => {
    const text = manifests.slice(0, at) + typed + manifests.slice(at + removed);
    if (parseOrdinary(text, FAILSAFE_SCHEMA)) ordinary++;
    expect(outcome(parseQuickly, text)).toEqual(outcome(parseLocated, text));
  });
  fc.assert(property, runs(500));
  expect(ordinary).toBeGreaterThan(100);
});

test.each(["", "&anchor "])("in YAML 1.1 only an unquoted word is a boolean, with %j before the list", (anchor) => {
  const [{ value }] = parseAsYaml11(`a: ${anchor}[on, Off, YES, n, "off", oN, 2026-01-31]`, "file");
  expect(value).toEqual({ a: [true, false, true, false, "off", "oN", "2026-01-31"] });
});

test("a line of 12 MB does not overflow the search for what is unusual", () => {
  expect(parseOrdinary(`a: |\n  ${"- ".repeat(6e6)}b\n`, FAILSAFE_SCHEMA)?.length).toBe(1);
});
