import { shortHash } from "../../util/hash.ts";
import type { Check } from "../model/check.ts";
import type { CentralAnnotations, Strings } from "../model/objects.ts";
import type { AnnotationKeys, CentralRules, RuleTarget } from "../model/policy.ts";
import { type Selector, selects } from "../model/selector.ts";
import { selectingKeys } from "./keys.ts";
import type { NamePattern } from "./patterns.ts";

/** One entry of the rules file. A condition that is left out matches everything. */
export interface CentralRule {
  namespaces?: NamePattern[];
  kinds?: string[];
  names?: NamePattern[];
  selector?: Selector;
  annotations: Strings;
  /** Such as `workloads[0] at rules.yaml:3`. */
  origin: string;
  /** The same for each annotation, with its own line. */
  origins: Strings;
}

export interface RuleLists {
  workloads: CentralRule[];
  sources: CentralRule[];
}

export function matchesRule({ namespaces, kinds, names, selector }: CentralRule, target: RuleTarget): boolean {
  const fits = (patterns: NamePattern[] | undefined, name: string): boolean =>
    patterns?.some((pattern) => pattern.matches(name)) ?? true;
  return (
    (kinds?.includes(target.kind) ?? true) &&
    selects(selector ?? [], target.labels) &&
    fits(namespaces, target.namespace) &&
    fits(names, target.name)
  );
}

export function centralRulesOf(
  lists: RuleLists,
  checks: Check[],
  keys: AnnotationKeys,
  text: string,
  warnings: string[],
): CentralRules {
  const optsIn = new Set(selectingKeys(keys));
  const merge = (rules: CentralRule[], target: RuleTarget, runsToCompletion = false): CentralAnnotations => {
    const merged: CentralAnnotations = { annotations: {}, origins: {} };
    for (const rule of rules.filter((each) => matchesRule(each, target))) {
      for (const [key, value] of Object.entries(rule.annotations)) {
        // Opting a Job in makes it run again, which a rule for a whole namespace cannot be taken to ask for.
        if (runsToCompletion && !rule.kinds && optsIn.has(key)) continue;
        merged.annotations[key] = value;
        merged.origins[key] = rule.origins[key]!;
      }
    }
    return merged;
  };
  return {
    text,
    warnings,
    checks,
    // Comments and layout are left out, so that editing them is no change of rules.
    id: shortHash(JSON.stringify(lists, (key, value: unknown) => (key.startsWith("origin") ? undefined : value))),
    forWorkload: (target, runsToCompletion) => merge(lists.workloads, target, runsToCompletion),
    forSource: (target) => merge(lists.sources, target),
    unmatched: (list, targets) =>
      lists[list].filter((rule) => !targets.some((each) => matchesRule(rule, each))).map(({ origin }) => origin),
  };
}
