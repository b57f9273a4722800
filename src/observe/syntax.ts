import { createContext, Script } from "node:vm";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { printParseErrorCode, visit } from "jsonc-parser";
import { parse as parseToml, TomlError } from "smol-toml";
import { isAlias, isMap, isScalar, LineCounter, type Node, parseAllDocuments, visit as visitYaml } from "yaml";
import type { Format, Syntax } from "../core/model/inspection.ts";
import { ManifestError, parseDocuments } from "../repo/manifests/syntax.ts";
import { formatDuration, second } from "../util/duration.ts";
import { codeOf } from "../util/errors.ts";

/** In KiB. A parser's memory grows in step with the text, and that for YAML or TOML by some hundred times its size. */
const largest: Record<Format, number> = { JSON: 1024, YAML: 256, TOML: 256 };

const valid: Syntax = { type: "valid" };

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
  YAML: syntaxOfYaml,
  TOML: (text) => (parseToml(text, { integersAsBigInt: "asNeeded" }), valid),
};

/** Nothing is built, so tags are the application's business and aliases cost nothing. */
function syntaxOfYaml(text: string): Syntax {
  const lineCounter = new LineCounter();
  const flaws: [offset: number, cause: string][] = [];
  // The library's own check for repeated keys takes quadratic time.
  for (const document of parseAllDocuments(text, {
    schema: "failsafe",
    uniqueKeys: false,
    prettyErrors: false,
    lineCounter,
  })) {
    if (document.errors.some(({ code }) => code === "RESOURCE_EXHAUSTION")) throw new RangeError();
    if (document.errors.length > 0 && isReadByGo(text)) return valid;
    for (const { pos, code } of document.errors) flaws.push([pos[0], code.toLowerCase().replaceAll("_", " ")]);
    const anchors = new Set<string | undefined>();
    const note = ({ range }: Node, cause: string): number => flaws.push([range![0], cause]);
    visitYaml(document, {
      Node(_, node) {
        if (isAlias(node) && !anchors.has(node.source)) note(node, "unknown alias");
        anchors.add(node.anchor);
        const names = new Set<unknown>();
        for (const { key } of isMap(node) ? node.items : []) {
          if (!isScalar(key) || key.value === "<<") continue;
          if (names.has(key.value)) note(key, "repeated key");
          names.add(key.value);
        }
      },
    });
  }
  return flaws[0] ? { type: "invalid", line: lineCounter.linePos(flaws[0][0]).line, cause: flaws[0][1] } : valid;
}

/** Common parsers accept some text that the specification refuses, such as a list whose lines are not indented. */
function isReadByGo(text: string): boolean {
  try {
    return Boolean(parseDocuments(text, ""));
  } catch (error) {
    if (error instanceof ManifestError) return false;
    throw error;
  }
}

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
