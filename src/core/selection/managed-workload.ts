import { ParseError } from "../../util/errors.ts";
import { templateOf, toWorkload } from "../kinds/workload.ts";
import type { KubeObject, Strings } from "../model/objects.ts";
import type { SelectionPolicy } from "../model/policy.ts";
import type { Reference } from "../model/source.ts";
import type { Kind, Workload } from "../model/workload.ts";
import type { Annotated } from "./annotations.ts";
import { byLabelSwitch, writtenKeys } from "./keys.ts";
import { findMistakes, findSwitchedOff, isInOurDomains, workloadKeys } from "./mistakes.ts";
import { referencesOf } from "./references.ts";
import { readRules, type Rules } from "./rules.ts";
import { readSettings, type Settings } from "./settings.ts";

/** What a workload's annotations ask for. */
interface ParsedAnnotations {
  rules: Rules;
  settings: Settings;
  /** Why they are invalid. The text names the annotation. */
  invalid?: string;
}

/** A workload that opted in, or tried to. */
export interface ManagedWorkload extends Workload, ParsedAnnotations {
  references: Reference[];
}

export interface ParseResult {
  /** Absent when the workload did not opt in. */
  managed?: ManagedWorkload;
  warnings: string[];
}

export type WorkloadParser = (kind: Kind, object: KubeObject) => ParseResult;

/** The parser reads each distinct set of annotations once, and the workloads that have it share the result. */
export function workloadParser(policy: SelectionPolicy): WorkloadParser {
  const known = new Map<string, { parsed?: ParsedAnnotations; warnings: string[] }>();
  const renamed = new Set([...workloadKeys(policy.keys), policy.keys.match, policy.keys.ignore]);
  const relevant = (annotations: Strings | undefined): Strings =>
    Object.fromEntries(
      Object.entries(annotations ?? {}).filter(
        ([key]) => renamed.has(key) || (isInOurDomains(key) && !writtenKeys.includes(key)),
      ),
    );

  return (kind, object) => {
    if (kind.isLeftAlone?.(object)) return { warnings: [] };
    const { annotations, labels } = object.metadata;
    const template = templateOf(kind, object);
    const places = { metadata: relevant(annotations), template: relevant(template.metadata?.annotations) };

    const signature = JSON.stringify([kind.name, places, labels?.[byLabelSwitch]]);
    if (!known.has(signature)) {
      known.set(signature, {
        parsed: parseAnnotations(
          places,
          labels ?? {},
          kind.runsToCompletion ? { ...policy, autoReloadAll: false } : policy,
        ),
        warnings: [...findMistakes(places, policy.keys), ...findSwitchedOff(places, policy)],
      });
    }
    const { parsed, warnings } = known.get(signature)!;
    if (!parsed) return { warnings };
    const { rules, settings, invalid } = parsed;
    const references = referencesOf(template.spec);
    return { managed: Object.assign(toWorkload(kind, object), { references, rules, settings, invalid }), warnings };
  };
}

function parseAnnotations(places: Annotated, labels: Strings, policy: SelectionPolicy): ParsedAnnotations | undefined {
  try {
    const rules = readRules(places, labels, policy);
    return rules.all.length > 0 ? { rules, settings: readSettings(places, policy) } : undefined;
  } catch (error) {
    if (!(error instanceof ParseError)) throw error;
    return { rules: { all: [], excluded: new Set() }, settings: {}, invalid: error.message };
  }
}
