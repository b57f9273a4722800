import { resolve } from "node:path";
import { Linter } from "eslint";
import typescript from "typescript-eslint";
import { expect, test } from "vitest";
import { importRules } from "../../scripts/lint/import-rules.ts";

function brokenRules(file: string, code: string) {
  const config = {
    files: ["**/*.ts"],
    languageOptions: { parser: typescript.parser },
    plugins: { imports: { rules: importRules } },
    rules: { "imports/layers": 2, "imports/no-cycle": 2 },
  };
  return new Linter().verify(code, config as any, resolve("src", file)).map(({ ruleId }) => ruleId);
}

test.for([
  ["kube/new.ts", 'import { second } from "../util/duration.ts";', []],
  ["core/model/new.ts", 'import type { Gate } from "../pacing/pace.ts";', ["imports/layers"]],
  ["kube/new.ts", 'await import("../cli/main.ts");', ["imports/layers"]],
  ["core/pacing/hold.ts", 'import type { Gate } from "./pace.ts";', ["imports/no-cycle"]],
] as const)("in %s, `%s` breaks %j", ([file, code, rules]) => {
  expect(brokenRules(file, code)).toEqual(rules);
});
