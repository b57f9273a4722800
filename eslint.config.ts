import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";
import { importRules } from "./scripts/lint/import-rules.ts";

const pureLibraries = ["node:crypto", "object-hash", "re2js", "fastest-levenshtein", "valibot", "croner"];
const pureUtilities = ["cycles", "duration", "errors", "extend", "hash", "lists", "scalars", "text"];
/** The benchmark and the demo are built on the tests' harness. */
const testCode = ["test/**", "scripts/bench/**", "scripts/demo/**"];
const why = "This folder decides; it does no I/O and reads no clock. Take the value as an argument.";

export default defineConfig(
  { ignores: ["dist"] },
  js.configs.recommended,
  typescript.configs.recommended,
  { rules: { "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }] } },
  {
    files: ["src/**", "scripts/**", "integrations/**/*.ts"],
    ignores: testCode,
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }],
    },
  },
  {
    files: ["src/**"],
    plugins: { imports: { rules: importRules } },
    rules: { "imports/layers": "error", "imports/no-cycle": "error" },
  },
  {
    files: ["src/core/**"],
    rules: {
      "no-restricted-imports": [
        "error",
        {
          patterns: [
            { regex: `^(?!\\.|(${pureLibraries.join("|")})$)`, message: why },
            { regex: `/util/(?!(${pureUtilities.join("|")})\\.ts$)`, message: why },
          ],
        },
      ],
      "no-restricted-globals": [
        "error",
        ...["process", "console", "fetch", "performance", "setTimeout", "setInterval"].map((name) => ({
          name,
          message: why,
        })),
      ],
      "no-restricted-syntax": [
        "error",
        ...[
          "MemberExpression[object.name='Date'][property.name='now']",
          "MemberExpression[object.name='Math'][property.name='random']",
          "NewExpression[callee.name='Date'][arguments.length=0]",
          "AwaitExpression",
          "ImportExpression",
        ].map((selector) => ({ selector, message: why })),
      ],
    },
  },
  { files: testCode, rules: { "@typescript-eslint/no-explicit-any": "off" } },
);
