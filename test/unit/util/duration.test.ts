import fc from "fast-check";
import { expect, test } from "vitest";
import { formatDuration, parseDuration } from "../../../src/util/duration.ts";
import { runs } from "../../support/property-runs.ts";
import { attempt, garbage, soupOf } from "../../support/random-text.ts";

const nanoseconds = { ns: 1, us: 1e3, µs: 1e3, μs: 1e3, ms: 1e6, s: 1e9, m: 6e10, h: 3.6e12 };

/** Reads as Go's `time.ParseDuration` is documented to, one term at a time, but takes no minus sign. */
function byHand(text: string): number | undefined {
  let rest = text.startsWith("+") ? text.slice(1) : text;
  if (rest === "0") return 0;
  let total = 0;
  do {
    const [term, amount, unit] = /^([\d.]*)([^\d.]*)/.exec(rest)!;
    if (amount === "" || Number.isNaN(Number(amount)) || !Object.hasOwn(nanoseconds, unit!)) return undefined;
    total += Number(amount) * nanoseconds[unit as keyof typeof nanoseconds];
    rest = rest.slice(term.length);
  } while (rest !== "");
  return total > 2 ** 63 ? undefined : total / 1e6;
}

const amount = fc.oneof(fc.nat(100).map(String), soupOf(["0", "1", "5", "999", "."], 4));
const terms = fc.array(fc.tuple(amount, fc.constantFrom(...Object.keys(nanoseconds))), { minLength: 1, maxLength: 4 });
const nearMisses = soupOf([..."015.+- dnumshe", "ms", "9999999"]);

test("a duration is accepted when Go would accept it, and is the sum of its terms", () => {
  const texts = fc.oneof(
    terms.map((each) => each.flat().join("")),
    nearMisses,
    garbage,
  );
  const property = fc.property(texts, (text) => {
    const [actual, expected] = [attempt(parseDuration, text), byHand(text)];
    if (expected) expect(actual! / expected).toBeCloseTo(1, 9);
    else expect(actual).toBe(expected);
  });
  fc.assert(property, runs(3000));
});

test("a printed duration reads back, short by less than its smaller unit", () => {
  const property = fc.property(fc.nat(86_400_000 - 1), (ms) => {
    const unit = ms < 1000 ? 1 : ms < 3_600_000 ? 1000 : 60_000;
    expect(parseDuration(formatDuration(ms))).toBe(ms - (ms % unit));
  });
  fc.assert(property, runs(500));
});
