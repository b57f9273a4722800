import fc from "fast-check";
import { ParseError } from "../../src/util/errors.ts";

/** Text strung together from these pieces, which comes far closer to a grammar than random characters do. */
export function soupOf(pieces: string[], maxLength = 8): fc.Arbitrary<string> {
  return fc.string({ unit: fc.constantFrom(...pieces), maxLength });
}

/** One of these texts, with a piece put in or a character taken out. */
export function slipsIn(texts: fc.Arbitrary<string>, pieces: string[]): fc.Arbitrary<string> {
  return fc.tuple(texts, fc.nat(), fc.constantFrom("", ...pieces)).map(([text, place, piece]) => {
    const at = place % (text.length + 1);
    return text.slice(0, at) + piece + text.slice(piece ? at : at + 1);
  });
}

export const garbage = fc.oneof(
  fc.string(),
  fc.string({ unit: "binary" }),
  fc.string({ minLength: 600, maxLength: 700 }),
);

/** `undefined` if the parser refuses the text, which it must do with a ParseError of one short line. */
export function attempt<T>(parse: (text: string) => T, text: string): T | undefined {
  try {
    return parse(text);
  } catch (error) {
    if (error instanceof ParseError && /^[^\n\r]{1,700}$/.test(error.message)) return undefined;
    throw error;
  }
}
