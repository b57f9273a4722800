import { createContext, Script } from "node:vm";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { FAILSAFE_SCHEMA, loadAll, Type, YAMLException } from "js-yaml";
import { printParseErrorCode, visit } from "jsonc-parser";
import { parse as parseToml, TomlError } from "smol-toml";
import type { Format, Syntax } from "../core/model/inspection.ts";
import { formatDuration, second } from "../util/duration.ts";
import { codeOf } from "../util/errors.ts";

/** In KiB. A parser's memory grows in step with the text, and TOML's by up to 230 times its size. */
const largest: Record<Format, number> = { JSON: 1024, YAML: 1024, TOML: 256 };

const valid: Syntax = { type: "valid" };

let merges = 0;
/** Any tag is the application's business. Nothing is merged, so aliases cost nothing, and `<<` may be repeated. */
const schema = FAILSAFE_SCHEMA.extend({
  explicit: (["scalar", "sequence", "mapping"] as const).map((kind) => new Type("", { kind, multi: true })),
  implicit: [new Type("!<<", { kind: "scalar", resolve: (text) => text === "<<", construct: () => `<<${merges++}` })],
});

const parsers: Record<Format, (text: string) => Syntax> = {
  JSON(text) {
    let syntax: Syntax = valid;
    visit(text, {
      onError(code, _offset, _length, line) {
        if (syntax !== valid) return;
        const cause = printParseErrorCode(code).replace(/\B[A-Z]/g, " $&");
        syntax = { type: "invalid", line: line + 1, cause: cause.toLowerCase() };
      },
    });
    return syntax;
  },
  // The library that edits manifests keeps every token, and takes many times the time and memory of this one.
  YAML: (text) => (loadAll(text, () => undefined, { schema }), valid),
  TOML: (text) => (parseToml(text, { integersAsBigInt: "asNeeded" }), valid),
};

/** Only a script can be interrupted while it computes. */
const [call, context] = [new Script("work()"), createContext()];

export function syntaxOf(format: Format, value: string | Uint8Array, timeout = 2 * second): Syntax {
  const bytes = Buffer.from(value);
  if (bytes.length > largest[format] * 1024) return { type: "unchecked", why: `it has over ${largest[format]} KiB` };
  context.work = () => parsers[format](legacyHookDecode(bytes));
  try {
    return call.runInContext(context, { timeout }) as Syntax;
  } catch (error) {
    if (codeOf(error) === "ERR_SCRIPT_EXECUTION_TIMEOUT")
      return { type: "unchecked", why: `parsing it takes more than ${formatDuration(timeout)}` };
    if (error instanceof YAMLException) return invalid((error.mark?.line ?? 0) + 1, error.reason);
    if (error instanceof TomlError) return invalid(error.line, error.message.replace("Invalid TOML document: ", ""));
    if (error instanceof RangeError) return { type: "unchecked", why: "it is nested too deeply" };
    throw error;
  } finally {
    context.work = undefined;
  }
}

/** Where a library quotes the text, it does so after a colon, a quotation mark, a tag's `!` or a line break. */
function invalid(line: number, message: string): Syntax {
  return { type: "invalid", line, cause: message.split(/[:"!\n]/, 1)[0]!.trim() };
}
