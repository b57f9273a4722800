import { RE2JS } from "re2js";
import { messageOf, ParseError, quote } from "../../util/errors.ts";
import { typedList, unique } from "../../util/lists.ts";

export interface NamePattern {
  text: string;
  /** The pattern matches only its own text, so the source can be fetched by name. */
  literal: boolean;
  matches: (name: string) => boolean;
}

// RE2 takes time in proportion to the size of its program. These limits keep one tenant from slowing every pass.
const mostPatterns = 500;
const longestPattern = 500;
const largestProgram = 10_000;
/** A class of Unicode characters is one instruction, and takes milliseconds to compile. No name needs one. */
const mostUnicode = 10;

/** Reloader's pattern list. Like Reloader it adds no group, so `a|b` means "starts with a, or ends with b". */
export function parsePatterns(list: string, split = typedList): NamePattern[] {
  const texts = unique(split(list));
  if (texts.length > mostPatterns) throw new ParseError(`it has more than ${mostPatterns} patterns`);
  if ((list.match(/\\[pP]|\\x\{|[^\s!-~]/g)?.length ?? 0) > mostUnicode) {
    throw new ParseError("its patterns are too complex; names have only a-z, 0-9, - and .");
  }

  let programSize = 0;
  return texts.map((text) => {
    if (text.length > longestPattern) throw new ParseError(`${quote(text)} is over ${longestPattern} characters long`);
    if (/^[a-z0-9-]+$/.test(text)) return exactName(text);
    const regex = compile(text);
    programSize += regex.programSize();
    if (programSize > largestProgram) throw new ParseError("its patterns are too complex; use smaller repeat counts");
    return { text, literal: false, matches: (name) => regex.matcher(name).find() };
  });
}

/** One pattern, all of which must match the whole name. */
export function parseWholePattern(text: string): NamePattern {
  // The group would hide a stray bracket, and the message should quote what was written.
  if (text.length <= longestPattern) compile(text.startsWith("*") ? `(${text})` : text, text);
  const [pattern] = parsePatterns(text, () => [/^[a-z0-9-]+$/.test(text) ? text : `(?:${text})`]);
  return pattern!;
}

export function exactName(text: string): NamePattern {
  return { text, literal: true, matches: (name) => name === text };
}

function compile(text: string, written = text): RE2JS {
  try {
    return RE2JS.compile(`^${text}$`);
  } catch (error) {
    const cause = messageOf(error).replace(/^error parsing regexp: |: `.*$/gs, "");
    throw new ParseError(`${quote(written)} is not an RE2 pattern such as app-.* (${cause})`);
  }
}
