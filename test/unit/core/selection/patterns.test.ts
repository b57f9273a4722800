import fc from "fast-check";
import { expect, test } from "vitest";
import { parsePatterns } from "../../../../src/core/selection/patterns.ts";
import { runs } from "../../../support/property-runs.ts";
import { attempt, garbage, soupOf } from "../../../support/random-text.ts";

const names = fc.array(soupOf([..."ab1-."], 4), { minLength: 20, maxLength: 20 });

/** The syntax in which RE2 and JavaScript agree. */
const { pattern } = fc.letrec<Record<"pattern" | "atom", string>>((tie) => ({
  atom: fc.oneof(
    { maxDepth: 2 },
    fc.constantFrom("a", "b", "1", "-", ".", "\\.", "\\d", "[ab]", "[^a]"),
    tie("pattern").map((inner) => `(${inner})`),
  ),
  pattern: fc
    .array(fc.tuple(tie("atom"), fc.constantFrom("", "", "", "*", "+", "?", "{2}", "|")), {
      minLength: 1,
      maxLength: 3,
    })
    .map((parts) => parts.flat().join("")),
}));

test("a list selects the names that one of its items matches between ^ and $", () => {
  const lists = fc.array(pattern, { minLength: 1, maxLength: 3 });
  const property = fc.property(lists, fc.constantFrom(",", ", ", " ,,"), names, (items, comma, some) => {
    const patterns = parsePatterns(items.join(comma));
    expect(some.filter((name) => patterns.some(({ matches }) => matches(name)))).toEqual(
      some.filter((name) => items.some((item) => new RegExp(`^${item}$`).test(name))),
    );
  });
  fc.assert(property, runs(400));
});

test("any text is refused in one line, or gives patterns of which a literal one matches only itself", () => {
  const texts = fc.oneof(
    soupOf([..."ab-.*+?|()[]{}\\^$,\n", "(?i)", "(?=", "\\1", "{999}", "\\Q", "[:alpha:]"]),
    garbage,
  );
  const property = fc.property(texts, names, (list, some) => {
    for (const { text, literal, matches } of attempt(parsePatterns, list) ?? []) {
      const matched = new Set([text, ...some].filter(matches));
      if (literal) expect([...matched]).toEqual([text]);
    }
  });
  fc.assert(property, runs(1000));
});

test("a pattern that would keep a backtracking engine busy for ever gets its answer", () => {
  const [nested] = parsePatterns("(a+)+(a*)*b");
  expect([nested!.matches("a".repeat(253)), nested!.matches(`${"a".repeat(252)}b`)]).toEqual([false, true]);
});
