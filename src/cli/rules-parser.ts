import { closest } from "fastest-levenshtein";
import * as v from "valibot";
import { isMap, isNode, isScalar, LineCounter, parseAllDocuments, type Document } from "yaml";
import { rollout } from "../core/kinds/argo.ts";
import { builtInKinds } from "../core/kinds/table.ts";
import type { Check } from "../core/model/check.ts";
import { own, type Strings } from "../core/model/objects.ts";
import type { CentralRules, SelectionPolicy } from "../core/model/policy.ts";
import { parseSelector } from "../core/model/selector.ts";
import { namedSourceKinds, sourceKindNames } from "../core/model/source.ts";
import { isKindCalled } from "../core/model/workload-ref.ts";
import { type CentralRule, centralRulesOf, type RuleLists } from "../core/selection/central-rules.ts";
import { checkFields, parseCheck } from "../core/selection/checks.ts";
import { sourceKeys, waveKeys, workloadKeys } from "../core/selection/keys.ts";
import { mistakeInPattern } from "../core/selection/mistakes.ts";
import { parseWholePattern } from "../core/selection/patterns.ts";
import { matchFields, rulesSchema, type WrittenRules } from "../core/selection/rules-schema.ts";
import { readRules } from "../core/selection/rules.ts";
import { readSettings } from "../core/selection/settings.ts";
import { readSourceSettings } from "../core/selection/source-settings.ts";
import { messageOf, ParseError, quote } from "../util/errors.ts";

type Path = (string | number)[];

/** It is published with the install's settings, which share a ConfigMap with the halts. */
export const largestRulesFile = 200 * 1024;

const topKeys = ["workloads", "sources", "checks"];

/** Parses the file of `--config`. A ParseError names the file and the line. */
export function parseRulesFile(text: string, file: string, policy: SelectionPolicy): CentralRules {
  const { value, lineOf } = parseYaml(text.replace(/\r\n?/g, "\n"), file);
  const at = <T>(path: Path, parse: () => T): T => {
    try {
      return parse();
    } catch (error) {
      throw error instanceof ParseError ? new ParseError(`${file}:${lineOf(path)}: ${error.message}`) : error;
    }
  };

  const { issues, output } = v.safeParse(rulesSchema(policy.keys), value ?? {});
  // A misspelt key is also reported as a missing one, and the spelling is the cause.
  const issue = issues?.find(({ expected }) => expected === "never") ?? issues?.[0];
  if (issue) {
    const path = (issue.path ?? []).map(({ key }) => key as string | number);
    throw new ParseError(`${file}:${lineOf(path)}: ${describeIssue(issue, path, policy)}`);
  }

  const warnings: string[] = [];
  const warn = (path: Path, message: string | undefined): void => {
    if (message) warnings.push(`${file}:${lineOf(path)}: ${message}`);
  };
  const checks: Check[] = [];
  for (const [index, written] of ((output as WrittenRules).checks ?? []).entries())
    checks.push(parseCheck(written, checks, (path, parse) => at(["checks", index, ...path], parse)));
  const withChecks = {
    ...policy,
    central: centralRulesOf({ workloads: [], sources: [] }, checks, policy.keys, "", []),
  };

  const compile = (list: keyof RuleLists): CentralRule[] =>
    ((output as WrittenRules)[list] ?? []).map(({ match = {}, annotations: written }, index) => {
      const place = (...path: Path): string => `${list}[${index}] at ${file}:${lineOf([list, index, ...path])}`;
      const each = <T>(field: "namespaces" | "kinds" | "names", parse: (text: string) => T): T[] | undefined =>
        match[field] === undefined
          ? undefined
          : [match[field]].flat().map((item, n) => at([list, index, "match", field, n], () => parse(item)));
      const annotations = Object.fromEntries(Object.entries(written).map(([key, given]) => [key, String(given)]));
      for (const [key, given] of Object.entries(annotations)) {
        at([list, index, "annotations", key], () => checkAnnotation(list, { [key]: given }, withChecks));
        if (!policy.wave && Object.values<string>(waveKeys).includes(key))
          warn([list, index, "annotations", key], `${key} does nothing without --wave`);
      }
      for (const field of ["namespaces", "names"] as const) {
        for (const [n, item] of [match[field] ?? []].flat().entries())
          warn([list, index, "match", field, n], mistakeInPattern(item));
      }
      return {
        namespaces: each("namespaces", parseWholePattern),
        kinds: each("kinds", (word) => kindName(word, list, policy)),
        names: each("names", parseWholePattern),
        selector: at([list, index, "match", "selector"], () => (match.selector ? parseSelector(match.selector) : [])),
        annotations,
        origin: place(),
        origins: Object.fromEntries(Object.keys(annotations).map((key) => [key, place("annotations", key)])),
      };
    });
  const lists = { workloads: compile("workloads"), sources: compile("sources") };
  if (lists.workloads.length + lists.sources.length + checks.length === 0) warnings.push(`${file} has no rules`);
  return centralRulesOf(lists, checks, policy.keys, text, warnings);
}

function parseYaml(text: string, file: string): { value: unknown; lineOf: (path: Path) => number } {
  if (text.length > largestRulesFile)
    throw new ParseError(`${file} is over the limit of ${largestRulesFile / 1024} KiB`);
  const lines = new LineCounter();
  const lineAt = (offset: number): number => lines.linePos(offset).line;
  // With this schema every value is text, as in an annotation, so `true` and a name such as `010` need no quotes.
  const documents = parseAllDocuments(text, {
    lineCounter: lines,
    schema: "failsafe",
    merge: true,
    prettyErrors: false,
  });
  const [error] = documents.flatMap(({ errors }) => errors);
  if (error) throw new ParseError(`${file}:${lineAt(error.pos[0])}: ${error.message}`);
  const [document, second] = documents.filter(({ contents }) => contents && !(isScalar(contents) && !contents.value));
  if (second) throw new ParseError(`${file}:${lineAt(second.range[0])}: the rules must be in one YAML document`);
  try {
    // A key with nothing under it is a list or a match whose entries were all commented out.
    const value: unknown = document?.toJS({
      reviver: (key, each) => (each === "" && topKeys.includes(String(key)) ? undefined : each),
    });
    return { value, lineOf: (path) => lineAt(document ? offsetOf(document, path) : 0) };
  } catch (cause) {
    throw new ParseError(`${file}: ${messageOf(cause)}`);
  }
}

/** Where the path's last key or item is written, or else the nearest thing above it. */
function offsetOf(document: Document, path: Path): number {
  if (path.length === 0) return document.contents?.range?.[0] ?? 0;
  const parent = document.getIn(path.slice(0, -1), true);
  const node = isMap(parent)
    ? parent.items.find(({ key }) => isScalar(key) && key.value === path.at(-1))?.key
    : document.getIn(path, true);
  return (isNode(node) ? node.range?.[0] : undefined) ?? offsetOf(document, path.slice(0, -1));
}

function describeIssue(
  { expected, input, message }: v.BaseIssue<unknown>,
  path: Path,
  policy: SelectionPolicy,
): string {
  const [key, parent] = [String(path.at(-1) ?? "the file"), path.at(-2)];
  if (expected !== "never") {
    const subject = typeof path.at(-1) === "number" ? `each entry of ${parent}` : key;
    return input === undefined
      ? `the ${path[0] === "checks" ? "check" : "rule"} has no ${key}`
      : `${subject} must be ${message}`;
  }
  if (parent === "annotations") {
    const lists = { workloads: workloadKeys(policy.keys), sources: sourceKeys(policy.keys) };
    const [here, other] =
      path[0] === "sources" ? (["sources", "workloads"] as const) : (["workloads", "sources"] as const);
    if (lists[other].includes(key)) return `${key} belongs in a rule under ${other}`;
    return `unknown annotation ${quote(key)}; did you mean ${closest(key, lists[here])}?`;
  }
  if (parent === undefined && key === "rules")
    return 'the key "rules" belongs in Helm\'s values; this file starts with what is under it, workloads or sources';
  const known =
    parent === undefined
      ? topKeys
      : path[0] === "checks"
        ? Object.keys(own(checkFields, String(parent)) ?? checkFields.checks)
        : parent === "match"
          ? Object.keys(matchFields)
          : ["match", "annotations"];
  return `unknown key ${quote(key)}; did you mean ${closest(key, known)}?`;
}

function kindName(word: string, list: keyof RuleLists, policy: SelectionPolicy): string {
  // One file serves commands with different flags, so it may name a kind that this command leaves out.
  const kinds = list === "sources" ? namedSourceKinds : [...builtInKinds, rollout, ...policy.kinds];
  const found = kinds.find((kind) => isKindCalled(kind, word));
  if (found) return found.name;
  const names = kinds.map(({ name }) => name);
  throw new ParseError(`unknown kind ${quote(word)}; did you mean ${closest(word, names)}?`);
}

function checkAnnotation(list: keyof RuleLists, annotation: Strings, policy: SelectionPolicy): void {
  if (list === "sources") {
    const [mistake] = readSourceSettings(annotation, policy.keys).mistakes ?? [];
    if (mistake) throw new ParseError(mistake);
  } else {
    const places = { metadata: annotation, template: {} };
    readRules(places, {}, { ...policy, wave: true, sourceKinds: sourceKindNames });
    readSettings(places, { ...policy, kinds: [...builtInKinds, rollout, ...policy.kinds] });
  }
}
