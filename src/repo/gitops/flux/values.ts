import { isFields } from "../../../core/model/objects.ts";
import type { Manifest } from "../../manifests/manifest.ts";
import { isCiphertext } from "../../manifests/objects.ts";
import { documentIn } from "../../manifests/syntax.ts";
import { dig, type Fields, fieldsAt, listAt, textAt } from "../../manifests/tree.ts";
import type { BuildContext, Gap } from "../build.ts";
import { placeholder, referencedData, versionOf } from "./references.ts";

/** One entry of `valuesFrom`: a values file, or one value for a `targetPath`. */
type Step = { text: string } | { path: string; flag: string };

/** A HelmRelease's values, as files and flags for Helm. */
export function valuesOf(
  by: Manifest,
  context: BuildContext,
): { values: { text: string }[]; flags: string[]; gaps: Gap[] } {
  const [steps, gaps]: [Step[], Gap[]] = [[], []];
  for (const reference of listAt(by.object, "spec", "valuesFrom")) {
    const { id, source, data } = referencedData(by, reference, context);
    const value = data?.get(textAt(reference, "valuesKey") ?? "values.yaml");
    const path = textAt(reference, "targetPath");
    if (value !== undefined && !isCiphertext(value)) {
      steps.push(path ? setting(path, value, dig(reference, "literal") === true) : { text: value });
    } else if (value !== undefined && path) {
      steps.push(setting(path, placeholder(value), true));
    } else if (value !== undefined || (source && !data) || dig(reference, "optional") !== true) {
      const version = JSON.stringify(value ?? versionOf(source) ?? id);
      steps.push(path ? setting(path, placeholder(version), true) : { text: `# ${placeholder(version)}` });
      gaps.push({
        reason: `it was rendered without its values in ${id}, which cannot be read from the repository`,
        version: path && version,
      });
    }
  }
  const inline = fieldsAt(by.object, "spec", "values");
  const values = [...steps.filter((step) => "text" in step), { text: JSON.stringify(inline) }];
  return { values, flags: winningFlags(steps, structuredClone(inline)), gaps };
}

function setting(path: string, value: string, isLiteral: boolean): Step {
  if (isLiteral) return { path, flag: `--set-string=${path}=${value.replace(/[\\,[\]{}]/g, "\\$&")}` };
  const isQuoted = /^(".*"|'.*')$/s.test(value);
  return { path, flag: isQuoted ? `--set-string=${path}=${value.slice(1, -1)}` : `--set=${path}=${value}` };
}

/**
 * For Helm a flag beats every file, and for Flux a later reference beats a `targetPath`. So Flux's merges are played
 * through with a marker for each flag, and only the flags whose markers remain are passed. As in Flux, the merges
 * share their maps with `inline`, which is how a nested `targetPath` overrides it though it is merged last.
 */
function winningFlags(steps: Step[], inline: Fields): string[] {
  const marked: { keys: string[]; marker: symbol; flag: string }[] = [];
  let result: Fields = {};
  for (const step of steps) {
    if ("text" in step) result = merged(result, fieldsAt(documentIn(step.text)?.value));
    else {
      const keys = (step.path.match(/(\\.|[^.[\]])+/g) ?? []).map((key) => key.replace(/\\(.)/g, "$1"));
      const marker = Symbol();
      result = merged(result, inline);
      setIn(result, keys, marker);
      marked.push({ keys, marker, flag: step.flag });
    }
  }
  result = merged(result, inline);
  return marked.filter(({ keys, marker }) => dig(result, ...keys) === marker).map(({ flag }) => flag);
}

function setIn(fields: Fields, [key = "", ...rest]: string[], value: unknown): void {
  if (rest.length === 0) return void (fields[key] = value);
  const inner = Object.hasOwn(fields, key) ? fields[key] : undefined;
  setIn(typeof inner === "object" && inner !== null ? (inner as Fields) : (fields[key] = {}), rest, value);
}

/** Maps are merged, and anything else in `over` replaces, lists included. */
export function merged(under: Fields, over: Fields): Fields {
  const entries = Object.entries(over).map(([key, value]): [string, unknown] => {
    const old = dig(under, key);
    return [key, isFields(old) && isFields(value) ? merged(old, value) : value];
  });
  return { ...under, ...Object.fromEntries(entries) };
}
