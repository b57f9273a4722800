import { existsSync, readFileSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import type { Rule } from "eslint";
import ts from "typescript";

// The usual plugins leave out type-only imports, and those tie files together just as much for a reader.

/** A folder may import only from itself and from those before it. */
const layers = [
  "util",
  ...["model", "kinds", "selection", "stamp", "verdict", "pacing", "pins", "history"].map((folder) => `core/${folder}`),
  "kube",
  "repo",
  "state",
  "observe",
  "strategies",
  "pass",
  "operator",
  "report",
  "offline",
  "telemetry",
  "runner",
  "cli",
  "restamp.ts",
];

interface Import {
  target: string;
  position: number;
}

const importsOnDisk = new Map<string, Import[]>();

export const importRules: Record<string, Rule.RuleModule> = {
  layers: checkImports((file, target) => {
    const [from, to] = [layerOf(file), layerOf(target)];
    if (from < 0) return "This folder is not among the layers in scripts/lint/import-rules.ts";
    return to > from ? `${layers[from]} may not import from ${layers[to]}, which is a later layer` : undefined;
  }),
  "no-cycle": checkImports((file, target) => {
    const path = pathBetween(target, file, new Set());
    return path && `This import closes a cycle: ${path.map((each) => relative(dirname(file), each)).join(" → ")}`;
  }),
};

function checkImports(faultOf: (file: string, target: string) => string | undefined): Rule.RuleModule {
  return {
    create: (context) => ({
      Program() {
        const { filename, sourceCode } = context;
        for (const { target, position } of importsIn(filename, sourceCode.text)) {
          const message = faultOf(filename, target);
          if (message) context.report({ loc: sourceCode.getLocFromIndex(position), message });
        }
      },
    }),
  };
}

function importsIn(file: string, text: string): Import[] {
  return ts
    .preProcessFile(text)
    .importedFiles.filter(({ fileName }) => /^\..*\.ts$/.test(fileName))
    .map(({ fileName, pos }) => ({ target: resolve(dirname(file), fileName), position: pos }));
}

function layerOf(file: string): number {
  const path = relative(resolve(import.meta.dirname, "../../src"), file).replaceAll("\\", "/");
  return layers.findIndex((layer) => path === layer || path.startsWith(`${layer}/`));
}

function pathBetween(from: string, to: string, seen: Set<string>): string[] | undefined {
  if (from === to) return [to];
  if (seen.has(from) || !existsSync(from)) return undefined;
  seen.add(from);
  if (!importsOnDisk.has(from)) importsOnDisk.set(from, importsIn(from, readFileSync(from, "utf8")));
  for (const { target } of importsOnDisk.get(from)!) {
    const rest = pathBetween(target, to, seen);
    if (rest) return [from, ...rest];
  }
  return undefined;
}
